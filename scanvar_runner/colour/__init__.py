"""Optical density, tissue detection, stains and normalisers."""
