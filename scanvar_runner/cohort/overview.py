"""A scan at the working resolution, and how it maps to the scanner's own pixels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Geometry:
    """Pairs are (x, y). The overview covers `bounds_px` exactly."""

    level0_px: tuple[int, int]
    bounds_px: tuple[int, int, int, int]  # x, y, width and height of the scanned box at level 0
    mpp: tuple[float, float]  # of level 0
    mpp_from: str  # "manifest", "file" or "scanner"
    overview_px: tuple[int, int]
    # Hamamatsu only: the image's centre from the glass's, and the pixel size that goes with it.
    centre_offset_nm: tuple[float, float] | None = None
    file_mpp: tuple[float, float] | None = None

    @property
    def size_um(self) -> tuple[float, float]:
        return self.bounds_px[2] * self.mpp[0], self.bounds_px[3] * self.mpp[1]

    @property
    def spacing_um(self) -> tuple[float, float]:
        """The true size of an overview pixel: `overview_mpp`, but for rounding of the size."""
        return self.size_um[0] / self.overview_px[0], self.size_um[1] / self.overview_px[1]

    @property
    def pixel_mm2(self) -> float:
        return self.spacing_um[0] * self.spacing_um[1] / 1e6


@dataclass(frozen=True, eq=False)
class Overview:
    rgb: np.ndarray  # (height, width, 3) uint8; unscanned areas show as glass
    scanned: np.ndarray  # (height, width) bool
    geometry: Geometry
