"""An annotation file of any format as a mask over a scan's overview."""

from dataclasses import dataclass

import numpy as np

from scanvar_runner.cohort.annotations.masks import read_mask
from scanvar_runner.cohort.annotations.outlines import overview_grid, place, remarks, select
from scanvar_runner.cohort.annotations.parse import parse_outlines
from scanvar_runner.cohort.annotations.placement import chosen_origin, judge_fit, other_origin
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.errors import UserError


@dataclass(frozen=True, eq=False)
class Annotation:
    mask: np.ndarray  # the overview's shape, bool, within its scanned pixels
    groups: tuple[str, ...]  # those with areas in the file, but for exclusions
    selected: tuple[str, ...]  # those that went into the mask
    unscanned_mm2: float  # annotated area outside the scanned pixels or the image
    warnings: tuple[str, ...]


def read_annotation(
    reading: Reading,
    overview: Overview,
    labels: Labels,
    scanner: ScannerSettings,
    *,
    is_prediction: bool = False,
) -> Annotation:
    """A prediction that misses the tissue is a result, where a ground truth would be an error."""
    try:
        return _read(reading, overview, labels, scanner, is_prediction)
    except UserError as error:
        raise UserError(f"{reading.path.name}: {error}") from error


def _read(
    reading: Reading,
    overview: Overview,
    labels: Labels,
    scanner: ScannerSettings,
    is_prediction: bool,
) -> Annotation:
    geometry = overview.geometry
    drawing = parse_outlines(reading.path)
    if drawing is None:
        placements, found = read_mask(reading.path, geometry, labels, scanner, is_prediction)
        groups, selected, warnings = found.groups, found.selected, list(found.warnings)
    else:
        selection = select(drawing, labels, is_prediction)
        origin = chosen_origin(drawing.origin, scanner)
        grid, other_grid = (
            overview_grid(drawing, name, geometry, reading.annotation_mpp)
            for name in (origin, other_origin(origin))
        )
        placements = {origin: place(selection, grid)}
        if other_grid != grid:
            placements[other_origin(origin)] = place(selection, other_grid)
        groups, selected = selection.groups, selection.selected
        warnings = remarks(drawing, selection, labels, grid)

    misplacement, doubts = judge_fit(placements, overview, scanner, is_mask=drawing is None)
    if is_prediction:
        doubts = [misplacement] if misplacement else []
    elif misplacement:
        raise UserError(misplacement)
    placed = next(iter(placements.values()))
    mask = placed.mask & overview.scanned
    return Annotation(
        mask=mask,
        groups=groups,
        selected=selected,
        unscanned_mm2=float((placed.area_px - np.count_nonzero(mask)) * geometry.pixel_mm2),
        warnings=tuple(f"{reading.path.name}: {text}" for text in (*warnings, *doubts)),
    )
