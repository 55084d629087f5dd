"""A scan at the working resolution, and how it maps to the scanner's own pixels."""

from dataclasses import dataclass

import numpy as np

from scanvar_runner.cohort.artefact_kinds import is_mark


def scaled(scale: np.ndarray | float, corner: np.ndarray | float = 0) -> np.ndarray:
    """A 3x3 map from an image's pixels to those of one that holds it, at `corner` and `scale`.

    In both, a pixel's centre is at whole numbers.
    """
    matrix = np.diag([*np.broadcast_to(scale, 2), 1.0])
    matrix[:2, 2] = corner + (np.diag(matrix)[:2] - 1) / 2
    return matrix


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
    def to_level0(self) -> np.ndarray:
        corner, size = np.reshape(self.bounds_px, (2, 2))
        return scaled(size / self.overview_px, corner)

    @property
    def pixel_mm2(self) -> float:
        return self.spacing_um[0] * self.spacing_um[1] / 1e6


@dataclass(frozen=True, eq=False)
class Overview:
    rgb: np.ndarray  # (height, width, 3) uint8; unscanned areas show as glass, and see `painted`
    scanned: np.ndarray  # (height, width) bool
    geometry: Geometry
    artefacts: np.ndarray | None = None  # (height, width) uint8: each pixel's `Artefact`, or 0
    covered: np.ndarray | None = None  # (n, 3) uint8: the recorded colours of `painted` pixels

    @property
    def painted(self) -> np.ndarray:
        """Where `rgb` shows the surroundings in place of ink or dirt. It is scanned, and scored."""
        if self.artefacts is None or self.covered is None:
            return np.zeros_like(self.scanned)
        return is_mark(self.artefacts)

    def recorded(self) -> np.ndarray:
        """A copy of `rgb` with its ink and dirt, for people to look at."""
        return uncovered(self.rgb, self.artefacts, self.covered)


def uncovered(
    rgb: np.ndarray, artefacts: np.ndarray | None, covered: np.ndarray | None
) -> np.ndarray:
    """`Overview.recorded` from stored arrays, of which older entries have only the first."""
    rgb = rgb.copy()
    if artefacts is not None and covered is not None:
        rgb.reshape(-1, 3)[np.flatnonzero(is_mark(artefacts))] = covered
    return rgb
