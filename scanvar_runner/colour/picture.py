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
