"""Which scans a cohort has: from a manifest, or from a folder."""
