"""An annotation file of any format as a mask over a scan's overview."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from scanvar_runner.cohort.annotations import masks
from scanvar_runner.cohort.annotations.contents import Contents, Rule
from scanvar_runner.cohort.annotations.convention import decide
from scanvar_runner.cohort.annotations.fill import Grid
from scanvar_runner.cohort.annotations.masks import mask_contents, read_mask
from scanvar_runner.cohort.annotations.nesting import Area
from scanvar_runner.cohort.annotations.outlines import overview_grid, place
from scanvar_runner.cohort.annotations.parse import parse_outlines
from scanvar_runner.cohort.annotations.placement import chosen_origin, judge_fit, other_origin
from scanvar_runner.cohort.annotations.selection import outline_contents, select
from scanvar_runner.cohort.overview import Geometry, Overview, scaled
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.errors import UserError


@dataclass(frozen=True, eq=False)
class Annotation:
    mask: np.ndarray  # the overview's shape, bool, within its scanned pixels and not ignored
    ignored: np.ndarray  # the overview's shape, bool; none of a prediction is
    unscanned_mm2: float  # annotated area outside the scanned pixels or the image
    warnings: tuple[str, ...]


def read_contents(path: Path, labels: Labels) -> Contents:
    """What the cohort's decision needs to know of a file. `labels` are those of its role."""
    drawing = parse_outlines(path, labels.objects)
    return mask_contents(path, labels) if drawing is None else outline_contents(drawing, labels)


def read_annotation(
    reading: Reading,
    overview: Overview,
    labels: Labels,
    scanner: ScannerSettings,
    *,
    is_prediction: bool = False,
    rule: Rule | None = None,
) -> Annotation:
    """Without the `rule` of a cohort, the file is a cohort of its own."""
    try:
        rule = rule or _own_rule(reading.path, labels, is_prediction)
        return _read(
            reading, overview, labels.for_role(is_prediction), scanner, is_prediction, rule
        )
    except UserError as error:
        raise UserError(f"{reading.path.name}: {error}") from error


def masks_of_tiles(
    reading: Reading,
    geometry: Geometry,
    labels: Labels,
    scanner: ScannerSettings,
    rules: Sequence[Rule],
    tiles: np.ndarray,
    side_px: int,
) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """For each tile, the foreground and what is ignored under each rule, as bool squares.

    `tiles` are (n, 3, 3) maps from a tile's pixels to those of level 0.
    """
    if (drawing := parse_outlines(reading.path, labels.objects)) is None:
        yield from masks.masks_of_tiles(reading.path, geometry, scanner, rules, tiles, side_px)
        return
    grid = overview_grid(
        drawing, chosen_origin(drawing.origin, scanner), geometry, reading.annotation_mpp
    )
    # In a file's coordinates a pixel's corner is at whole numbers, and not its centre.
    to_file = scaled(np.array(grid.step), np.add(grid.corner, 0.5)) @ np.linalg.inv(
        geometry.to_level0
    )
    selections = [select(drawing, labels, rule, is_prediction=False) for rule in rules]
    for matrix in to_file @ tiles:
        yield [
            (_filled(own.foreground, matrix, side_px), _filled(own.ignored, matrix, side_px))
            for own in selections
        ]


def _filled(area: Area, to_file: np.ndarray, side_px: int) -> np.ndarray:
    """A tile may be turned, so the upright box around it is filled first."""
    step = np.hypot(*to_file[:2, :2].T)
    corners = to_file[:2] @ [[0, 0, side_px - 1, side_px - 1], [0, side_px - 1] * 2, [1] * 4]
    low, size = corners.min(1), np.ceil(np.ptp(corners, axis=1) / step).astype(int) + 1
    box = area.fill(Grid(tuple(low - step / 2), tuple(step), tuple(size))).view(np.uint8)
    to_box = (to_file[:2] - np.c_[np.zeros((2, 2)), low]) / step[:, None]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(box, to_box, (side_px, side_px), flags=flags).view(bool)


def _own_rule(path: Path, labels: Labels, is_prediction: bool) -> Rule:
    files = {path: read_contents(path, labels.for_role(is_prediction))}
    convention = decide({}, files, labels)[1] if is_prediction else decide(files, {}, labels)[0]
    if errors := [problem.message for problem in convention.problems if problem.is_error]:
        raise UserError(errors[0])
    return convention.rules[path]


def _read(
    reading: Reading,
    overview: Overview,
    labels: Labels,
    scanner: ScannerSettings,
    is_prediction: bool,
    rule: Rule,
) -> Annotation:
    geometry = overview.geometry
    drawing = parse_outlines(reading.path, labels.objects)
    if drawing is None:
        placements, warnings = read_mask(reading.path, geometry, rule, scanner), []
    else:
        selection = select(drawing, labels, rule, is_prediction)
        origin = chosen_origin(drawing.origin, scanner)
        grid, other_grid = (
            overview_grid(drawing, name, geometry, reading.annotation_mpp)
            for name in (origin, other_origin(origin))
        )
        placements = {origin: place(selection, grid)}
        if other_grid != grid:
            placements[other_origin(origin)] = place(selection, other_grid)
        warnings = selection.remarks

    misfit, doubts = judge_fit(placements, overview, scanner, drawing is None, is_prediction)
    if misfit and labels.misfit == "refuse":
        raise UserError(f"{misfit} To score it as it lies, set labels.misfit=warn.")
    placed = next(iter(placements.values()))
    ignored = placed.ignored & (not is_prediction)
    if ignored.any() and ignored[overview.scanned].all():
        raise UserError("labels.ignore covers all of it. Leave the scan out of the cohort.")
    scanned = placed.mask & overview.scanned
    texts = filter(None, (*warnings, misfit, *doubts))
    return Annotation(
        mask=scanned & ~ignored,
        ignored=ignored,
        unscanned_mm2=float((placed.area_px - np.count_nonzero(scanned)) * geometry.pixel_mm2),
        warnings=tuple(f"{reading.path.name}: {text}" for text in texts),
    )
