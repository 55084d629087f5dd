"""A synthetic cohort, generated from a seed."""
