"""An image, with what colour methods must know of it."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: np.ndarray  # (height, width, 3) uint8
    scanned: np.ndarray  # (height, width) bool; other pixels show as glass and join no statistic
    glass: np.ndarray  # three floats in 0-255


P = TypeVar("P", bound=Picture)


def paint_unscanned(rgb: np.ndarray, scanned: np.ndarray, colour: np.ndarray | int) -> None:
    """`rgb[~scanned] = colour` for a contiguous image, without NumPy's slow 2D mask."""
    rgb.reshape(-1, 3)[np.flatnonzero(~scanned)] = colour
