"""Shapes within shapes: holes, and islands in them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scanvar_runner.cohort.annotations.fill import Grid, fill_shapes
from scanvar_runner.cohort.annotations.shapes import Shape

HOLE_SHARE = 0.5  # of a hole lies within the shapes that it is cut from
ISLAND_SHARE = 0.9  # of an island lies within its hole; a hand-drawn one may touch the rim
_PROBE_PX = (48, 48)

Part = tuple[list[Shape], list[Shape]]  # shapes, and those that are cut out of them


@dataclass(frozen=True)
class Area:
    parts: list[Part]

    def fill(self, grid: Grid) -> np.ndarray:
        """The union of the parts, (height, width) bool."""
        mask = np.zeros(grid.size_px[::-1], bool)
        for kept, cut in self.parts:
            mask |= fill_shapes(kept, grid) & ~fill_shapes(cut, grid)
        return mask


class Boxed:
    """Shapes with their bounding boxes, which rule out most pairs at once."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes
        self._low = np.array([shape.outer.min(axis=0) for shape in shapes]).reshape(-1, 2)
        self._high = np.array([shape.outer.max(axis=0) for shape in shapes]).reshape(-1, 2)

    def near(self, shape: Shape) -> list[Shape]:
        low, high = shape.outer.min(axis=0), shape.outer.max(axis=0)
        overlaps = ((self._low < high) & (self._high > low)).all(axis=1)
        return [self.shapes[index] for index in np.flatnonzero(overlaps).tolist()]

    def have_as_hole(self, shape: Shape) -> bool:
        """Not if it only lies around them."""
        area = area_of(shape)
        larger = [other for other in self.near(shape) if area_of(other) > HOLE_SHARE * area]
        return _share_within(shape, larger) > HOLE_SHARE


def cut_out(kept: list[Shape], cut: list[Shape]) -> list[Part]:
    """A shape drawn inside a hole is an island, and that hole takes nothing from it."""
    shapes, areas = Boxed(kept), {shape: area_of(shape) for shape in kept} if cut else {}
    around = defaultdict(list)
    for hole in cut:
        area = area_of(hole)
        smaller = (shape for shape in shapes.near(hole) if areas[shape] < 0.99 * area)
        islands = [shape for shape in smaller if _share_within(shape, [hole]) >= ISLAND_SHARE]
        # With nothing around it, it was drawn over these shapes to strike them out.
        if islands and Boxed([s for s in shapes.near(hole) if s not in islands]).have_as_hole(hole):
            for island in islands:
                around[island].append(hole)
    holes = Boxed(cut)
    return [([shape for shape in kept if shape not in around], cut)] + [
        ([island], [hole for hole in holes.near(island) if hole not in spared])
        for island, spared in around.items()
    ]


def with_holes(rings: list[Shape]) -> list[Shape]:
    """The areas that these rings bound: every second ring from the outside is a hole."""
    boxed, areas = Boxed(rings), {ring: area_of(ring) for ring in rings}
    holes: dict[Shape, list[np.ndarray]] = {}
    for ring in sorted(rings, key=lambda ring: -areas[ring]):
        larger = (other for other in boxed.near(ring) if areas[other] > areas[ring])
        around = [other for other in larger if _share_within(ring, [other]) >= ISLAND_SHARE]
        owner = min(around, key=lambda other: areas[other], default=None)
        if owner in holes:
            holes[owner].append(ring.outer)
        else:
            holes[ring] = []
    return [replace(ring, holes=tuple(own)) for ring, own in holes.items()]


def area_of(shape: Shape) -> float:
    x, y = (shape.outer - shape.outer[0]).T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def _share_within(shape: Shape, others: list[Shape]) -> float:
    low, size = shape.outer.min(axis=0), np.maximum(np.ptp(shape.outer, axis=0), 1e-6)
    grid = Grid(tuple(low), tuple(size / _PROBE_PX), _PROBE_PX)
    own = fill_shapes([shape], grid)
    return float(fill_shapes(others, grid)[own].mean()) if own.any() else 1.0
