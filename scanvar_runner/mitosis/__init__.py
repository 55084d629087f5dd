"""Crops around known points, and the classifiers that learn from them."""
