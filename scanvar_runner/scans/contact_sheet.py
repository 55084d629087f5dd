"""A cohort as it was read, for the eye to check: slides with their outlines."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scanvar_runner.cohort.artefact_kinds import MARKS
from scanvar_runner.engine.hardware import cores
from scanvar_runner.engine.runner import Runner
from scanvar_runner.scans import inks
from scanvar_runner.scans.steps import CohortSteps, ScanSteps
from scanvar_runner.views.contact_sheet import CAPTION_PX, GAP_PX, HEADING_PX, blank_page, png
from scanvar_runner.views.ledger import Ledger

_SLIDES_PER_PAGE = 20
_CELL_PX = (320, 240)
_KEY = "Green: drawn. Orange: transferred. Blue: predicted. One scale a row."


def write_contact_sheets(data: CohortSteps, runner: Runner) -> list[Path]:
    """One PNG for every twenty slides, in place of any earlier ones."""
    rows: dict[str, dict[str, ScanSteps]] = {}
    for steps in data.scans:
        rows.setdefault(steps.scan.slide, {})[steps.scan.scanner] = steps
    slides = list(rows.values())
    pages = (slides[n : n + _SLIDES_PER_PAGE] for n in range(0, len(slides), _SLIDES_PER_PAGE))
    with ThreadPoolExecutor(min(cores(), 4)) as pool:
        drawn = pool.map(lambda own: png(_page(own, data, runner)), pages)
        files = {f"page-{number:03}.png": page for number, page in enumerate(drawn, 1)}
    (ledger := Ledger(runner.folder, "contact-sheets", "contact-sheets")).write(files, None)
    return [ledger.directory / name for name in files]


def _page(slides: Sequence[dict[str, ScanSteps]], data: CohortSteps, runner: Runner) -> Image.Image:
    scanners = data.cohort.scanners
    step_x, step_y = _CELL_PX[0] + GAP_PX, _CELL_PX[1] + CAPTION_PX + GAP_PX
    size = GAP_PX + max(len(scanners), 2) * step_x, HEADING_PX + len(slides) * step_y
    page, draw, font = blank_page(size, data.cohort, _KEY)
    _artefact_key(draw, font)
    for row, scans in enumerate(slides):
        read = {n: t for n, t in scans.items() if runner.folder.store.has(t.overview)}
        sizes_um = [steps.overview.geometry(runner).size_um for steps in read.values()]
        um_per_px = (np.array(sizes_um) / _CELL_PX).max() if read else 1.0
        for name, steps in scans.items():
            x, y = GAP_PX + scanners.index(name) * step_x, HEADING_PX + row * step_y
            caption = f"{_shortened(steps.scan.slide)} on {_shortened(name)}"
            draw.text((x, y), " ".join(caption.split()), "black", font)
            if name in read:
                page.paste(_thumbnail(steps, um_per_px, runner), (x, y + CAPTION_PX))
            if not all(map(runner.folder.store.has, (steps.overview, *steps.masks))):
                warning = f"ERROR: see {steps.scan.place}"
                draw.text((x + 4, y + CAPTION_PX + 4), warning, "red", font, stroke_width=0.4)
    return page


def _artefact_key(draw: ImageDraw.ImageDraw, font: ImageFont.FreeTypeFont) -> None:
    x, y = GAP_PX, 28
    for name, colour in inks.ARTEFACTS.values():
        draw.rectangle((x, y + 1, x + 10, y + 12), colour)
        draw.text((x + 14, y), name, "black", font)
        x += 28 + round(font.getlength(name))


def _shortened(name: str) -> str:
    return name if len(name) <= 21 else f"{name[:10]}…{name[-10:]}"


def _thumbnail(steps: ScanSteps, um_per_px: float, runner: Runner) -> Image.Image:
    overview = steps.overview.overview(runner)
    size = [max(1, round(side_um / um_per_px)) for side_um in overview.geometry.size_um]

    def shrunk(mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127

    picture = cv2.resize(overview.recorded(), size, interpolation=cv2.INTER_AREA)
    if overview.artefacts is not None:
        _draw_artefacts(picture, overview.artefacts)
    truth_colour = inks.DRAWN if steps.readings else inks.TRANSFERRED
    for step, colour in (steps.prediction, inks.PREDICTED), (steps.truth, truth_colour):
        if step and runner.folder.store.has(step):
            mask = shrunk(step.mask(runner)).view(np.uint8)
            outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(picture, outlines, -1, colour, 2)
    return Image.fromarray(picture)


def _draw_artefacts(picture: np.ndarray, artefacts: np.ndarray) -> None:
    for kind, (_, colour) in inks.ARTEFACTS.items():
        if not (mask := artefacts == int(kind)).any():
            continue
        share = cv2.resize(mask * np.uint8(255), picture.shape[1::-1], interpolation=cv2.INTER_AREA)
        if kind in MARKS:
            own = (share > 0).view(np.uint8)
            picture[cv2.dilate(own, np.ones((3, 3), np.uint8)) > own] = colour
        else:
            picture[share > 127] = colour
