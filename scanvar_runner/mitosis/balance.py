"""Class balance, without which a classifier can do well by never calling the rare class."""

import torch
from torch import Tensor


def class_weights(labels: Tensor) -> Tensor:
    """By class number. Over the crops their mean is 1, and each class present has an equal sum."""
    counts = torch.bincount(labels)
    return len(labels) / counts.count_nonzero() / counts.clamp_min(1)
