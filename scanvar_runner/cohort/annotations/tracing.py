"""From a mask to outlines, such that filling them gives the mask again."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from scanvar_runner.cohort.overview import Geometry
from scanvar_runner.colour.regions import filled


@dataclass(frozen=True, eq=False)
class Region:
    """Rings are closed (n, 2) arrays of x and y in full level-0 pixels."""

    outer: np.ndarray
    holes: list[np.ndarray]
    area_mm2: float

    def as_one_ring(self) -> np.ndarray:
        """With a cut of no width to each hole, for formats that have no holes."""
        cuts = (ring for hole in self.holes for ring in (hole, self.outer[:1]))
        return np.concatenate([self.outer, *cuts])


def regions(mask: np.ndarray, geometry: Geometry, *, diagonal: bool = True) -> list[Region]:
    """Largest first. Pixels that touch at a corner are one region if `diagonal`."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)) if diagonal else None)
    step = np.divide(geometry.bounds_px[2:], geometry.overview_px)
    found = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        own = np.pad(labels[rows, columns] == label, 1)
        corner = np.array([columns.start, rows.start]) - 0.5
        contours = find_contours(own, 0.5, fully_connected="high" if diagonal else "low")
        rings = [(_corners(c)[:, ::-1] + corner) * step + geometry.bounds_px[:2] for c in contours]
        outer, *holes = sorted(rings, key=lambda ring: ring[:, 0].min())
        found.append(Region(outer, holes, int(own.sum()) * geometry.pixel_mm2))
    return sorted(found, key=lambda region: -region.area_mm2)


def holes(mask: np.ndarray, geometry: Geometry) -> list[Region]:
    """What the mask's regions enclose and do not cover; an island is a hole in a hole."""
    return regions(filled(mask) & ~mask, geometry, diagonal=False)


def _corners(ring: np.ndarray) -> np.ndarray:
    turns = np.diff(ring, 2, axis=0).any(axis=1)
    return ring[np.r_[True, turns, True]]
