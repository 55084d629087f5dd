"""An annotation file of any format as a mask over a scan's overview."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scanvar_runner.cohort.annotations.contents import Contents, Rule
from scanvar_runner.cohort.annotations.convention import decide
from scanvar_runner.cohort.annotations.masks import mask_contents, read_mask
from scanvar_runner.cohort.annotations.outlines import overview_grid, place
from scanvar_runner.cohort.annotations.parse import parse_outlines
from scanvar_runner.cohort.annotations.placement import chosen_origin, judge_fit, other_origin
from scanvar_runner.cohort.annotations.selection import outline_contents, select
from scanvar_runner.cohort.overview import Overview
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
