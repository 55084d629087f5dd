"""Class balance, without which a classifier can do well by never calling the rare class."""

import numpy as np


def class_weights(labels: np.ndarray) -> np.ndarray:
    """By class number. Over the crops their mean is 1, and each class present has an equal sum."""
    counts = np.bincount(labels)
    return len(labels) / np.count_nonzero(counts) / np.maximum(counts, 1)
