"""Stored scores as tables, and as a run prints them."""
