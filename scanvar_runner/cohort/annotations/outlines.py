"""Where a file's shapes lie on the overview."""

import numpy as np

from scanvar_runner.cohort.annotations.fill import Grid
from scanvar_runner.cohort.annotations.nesting import Area
from scanvar_runner.cohort.annotations.placement import Placed
from scanvar_runner.cohort.annotations.selection import Selection
from scanvar_runner.cohort.annotations.shapes import Drawing
from scanvar_runner.cohort.overview import Geometry
from scanvar_runner.errors import UserError

MPP_TOLERANCE = 0.02
_OUTSIDE_GRID_PX = (512, 512)


def overview_grid(
    drawing: Drawing, origin: str, geometry: Geometry, annotation_mpp: float | None
) -> Grid:
    """The overview's pixels in the drawing's coordinates."""
    mpp = np.array(geometry.mpp)
    if drawing.origin == "glass_centre":
        if geometry.centre_offset_nm is None or geometry.file_mpp is None:
            raise UserError(
                "NDPA outlines are in nanometres from the centre of the glass, which takes the "
                "scanner's own position and pixel size. Use the original .ndpi as the image."
            )
        units_per_px = 1000 * np.array(geometry.file_mpp)
        zero_px = np.array(geometry.level0_px) / 2 - geometry.centre_offset_nm / units_per_px
    else:
        stated = drawing.stated_mpp
        if stated and not annotation_mpp and abs(stated / mpp.mean() - 1) > MPP_TOLERANCE:
            raise UserError(
                f"It says it was drawn at {stated:g} µm/px, but the image has {mpp[0]:g}. Set "
                f"`annotation_mpp` to {stated:g} if so, or to {mpp[0]:g} if it was drawn on this "
                "very image."
            )
        units_per_px = mpp / annotation_mpp if annotation_mpp else np.ones(2)
        zero_px = np.array(geometry.bounds_px[:2] if origin == "bounds" else (0, 0))
    corner = (geometry.bounds_px[:2] - zero_px) * units_per_px
    step = units_per_px * geometry.bounds_px[2:] / geometry.overview_px
    return Grid(tuple(corner), tuple(step), geometry.overview_px)


def place(selection: Selection, grid: Grid) -> Placed:
    foreground, ignored = selection.foreground, selection.ignored
    return Placed(foreground.fill(grid), _outside_px(foreground, grid), ignored.fill(grid))


def _outside_px(area: Area, grid: Grid) -> float:
    """The area beyond the grid, measured on a grid of its own on each side."""
    rings = [shape.outer for kept, _ in area.parts for shape in kept]
    if not rings:
        return 0.0
    points = grid.to_px(np.concatenate(rings))
    (width, height), far = grid.size_px, np.inf
    area_px = 0.0
    for side_low, side_high in (
        ((-far, -far), (far, 0)),
        ((-far, height), (far, far)),
        ((-far, 0), (0, height)),
        ((width, 0), (far, height)),
    ):
        low = np.maximum(points.min(axis=0), side_low)
        cell_px = (np.minimum(points.max(axis=0), side_high) - low) / _OUTSIDE_GRID_PX
        if (cell_px > 1e-9).all():
            corner, step = grid.corner + low * grid.step, cell_px * grid.step
            side = area.fill(Grid(tuple(corner), tuple(step), _OUTSIDE_GRID_PX))
            area_px += np.count_nonzero(side) * float(cell_px.prod())
    return area_px
