"""Runs keyed steps, and keeps their results in a study folder."""
