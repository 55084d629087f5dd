"""Optical density, and the standard haematoxylin, eosin and DAB stain vectors."""

import numpy as np

# Ruifrok and Johnston's vectors, one stain per row, scaled as scikit-image has them.
RGB_FROM_HED = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
HED_FROM_RGB = np.linalg.inv(RGB_FROM_HED)
WHITE = np.full(3, 255.0)


def to_density(rgb: np.ndarray, white: np.ndarray = WHITE) -> np.ndarray:
    """Natural-log density, float32, of (..., 3) values in 0-255. Negative above `white`."""
    return np.log(white.astype(np.float32)) - np.log(np.maximum(rgb, 1), dtype=np.float32)


def from_density(density: np.ndarray, white: np.ndarray = WHITE) -> np.ndarray:
    """The uint8 colours that have this density."""
    light = white.astype(np.float32) * np.exp(-density, dtype=np.float32)
    return np.clip(light + 0.5, 0, 255).astype(np.uint8)
