"""Measures of how alike two masks or two images are."""

SPECK_PX = 10  # a predicted region with fewer pixels is no false object
