"""From a file's shapes to a mask: which of them count, and where they lie."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from scanvar_runner.cohort.annotations.fill import Grid, fill_shapes
from scanvar_runner.cohort.annotations.placement import Placed
from scanvar_runner.cohort.annotations.shapes import Drawing, Shape
from scanvar_runner.cohort.groups import distinct, is_excluded, matches
from scanvar_runner.cohort.overview import Geometry
from scanvar_runner.cohort.problems import listing
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.text import folded
from scanvar_runner.errors import UserError

MPP_TOLERANCE = 0.02
_OUTSIDE_GRID_PX = (512, 512)


@dataclass(frozen=True)
class Selection:
    groups: tuple[str, ...]
    selected: tuple[str, ...]
    kept: list[list[Shape]]  # by group, with the group's negative regions
    cut: list[list[Shape]]

    def fill(self, grid: Grid) -> np.ndarray:
        return _fill_groups(self.kept, grid) & ~_fill_groups(self.cut, grid)


def select(drawing: Drawing, labels: Labels, is_prediction: bool) -> Selection:
    by_group: dict[str | None, list[Shape]] = defaultdict(list)
    for shape in drawing.shapes:
        by_group[shape.group and folded(shape.group)].append(shape)
    kept = [by_group.pop(None)] if None in by_group else []
    cut = []
    candidates = {}
    for shapes in by_group.values():
        group = str(shapes[0].group)
        if all(shape.is_negative for shape in shapes):  # holes drawn on a layer of their own
            cut.append([replace(shape, is_negative=False) for shape in shapes])
        elif is_excluded(group, labels):
            cut.append(shapes)
        else:
            candidates[group] = shapes

    groups = tuple(candidates)
    selected = tuple(group for group in groups if matches(group, labels.include))
    if not labels.include or (is_prediction and not selected):
        if len(groups) > 1:
            raise UserError(
                f"It outlines several groups: {listing(groups)}. Name those that are foreground "
                "in labels.include, and any to cut out in labels.exclude."
            )
        selected = groups
    return Selection(groups, selected, kept + [candidates[group] for group in selected], cut)


def _fill_groups(groups: list[list[Shape]], grid: Grid) -> np.ndarray:
    simple = [shapes for shapes in groups if not any(shape.is_negative for shape in shapes)]
    mask = fill_shapes((shape for shapes in simple for shape in shapes), grid)
    for shapes in groups:
        if negative := [shape for shape in shapes if shape.is_negative]:
            positive = (shape for shape in shapes if not shape.is_negative)
            mask |= fill_shapes(positive, grid) & ~fill_shapes(negative, grid)
    return mask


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
    return Placed(selection.fill(grid), _outside_px(selection, grid))


def _outside_px(selection: Selection, grid: Grid) -> float:
    """The area beyond the grid, measured on a grid of its own on each side."""
    rings = [shape.outer for shapes in selection.kept for shape in shapes]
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
            side = selection.fill(Grid(tuple(corner), tuple(step), _OUTSIDE_GRID_PX))
            area_px += np.count_nonzero(side) * float(cell_px.prod())
    return area_px


def remarks(drawing: Drawing, selection: Selection, labels: Labels, grid: Grid) -> list[str]:
    """What the user may have meant differently from how it was read."""
    found = []
    if drawing.skipped:
        counts = ", ".join(f"{kind} × {count}" for kind, count in drawing.skipped.items())
        found.append(f"Only drawn areas count; skipped: {counts}.")
    if selection.groups and not selection.selected:
        found.append(
            f"labels.include matches none of its groups ({listing(selection.groups)}), so it "
            "counts as a slide with nothing outlined."
        )
    elif selection.cut:
        cut = _fill_groups(selection.cut, grid)
        if np.count_nonzero(cut & _fill_groups(selection.kept, grid)) < 0.5 * cut.sum():
            names = listing([str(shapes[0].group) for shapes in selection.cut])
            found.append(
                f"{names} is cut out, yet lies mostly outside the other outlines. If it is "
                "foreground, add it to labels.include."
            )
    titles = distinct(s.title for shapes in selection.kept for s in shapes if not s.is_negative)
    words = distinct(word for title in titles if (word := title.strip("0123456789 _-#")))
    is_mixed = drawing.origin != "glass_centre" and len(words) > 1
    if is_mixed or any(matches(word, labels.exclude) for word in words):
        found.append(
            f"Shapes titled {listing(words)} all count as foreground, since titles are not "
            "classes. Delete those that are not, or move them to another layer."
        )
    return found
