"""Measure how much segmentation methods lose across slide scanners."""
