"""An image, with what colour methods must know of it."""

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: np.ndarray  # (height, width, 3) uint8
    scanned: np.ndarray  # (height, width) bool; other pixels show as glass and join no statistic
    glass: np.ndarray  # three floats in 0-255
    painted: np.ndarray | None = field(default=None, kw_only=True)  # bool: over ink or dirt

    @property
    def observed(self) -> np.ndarray:
        """The pixels that a colour fit may learn from."""
        return self.scanned if self.painted is None else self.scanned & ~self.painted


P = TypeVar("P", bound=Picture)


def paint_unscanned(rgb: np.ndarray, scanned: np.ndarray, colour: np.ndarray | int) -> None:
    """`rgb[~scanned] = colour` for a contiguous image, without NumPy's slow 2D mask."""
    rgb.reshape(-1, 3)[np.flatnonzero(~scanned)] = colour
