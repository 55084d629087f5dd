"""Annotation files and masks, read onto a scan's overview."""
