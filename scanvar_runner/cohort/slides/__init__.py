"""Slides and ordinary images, read as overviews."""
