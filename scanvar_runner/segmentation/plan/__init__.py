"""From an experiment and a cohort of scans to steps."""
