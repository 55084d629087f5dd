"""A cohort of scans as the steps that read, register and screen it, for any task."""
