"""A cohort as it was read, for the eye to check: slides with their outlines, or crops."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scanvar_runner.cohort.artefacts.kinds import MARKS
from scanvar_runner.files import read_json, stamps, write_json, write_whole
from scanvar_runner.learning.hardware import cores
from scanvar_runner.publish import inks
from scanvar_runner.study.crop_tasks import CropTasks
from scanvar_runner.study.runner import Runner
from scanvar_runner.study.scan_tasks import CohortTasks, ScanTasks
from scanvar_runner.study.sweep import Data

_SLIDES_PER_PAGE = 20
_CROPS_PER_ROW, _CROP_PX, _MOST_CROP_ROWS = 12, 96, 100
_CELL_PX = (320, 240)
_CAPTION_PX, _GAP_PX, _HEADING_PX = 18, 8, 44
_PAPER = (205, 205, 205)
_KEY = "Green: drawn. Orange: transferred. Blue: predicted. One scale a row."


def write_contact_sheets(data: CohortTasks, runner: Runner) -> list[Path]:
    """One PNG for every twenty slides, in place of any earlier ones."""
    rows: dict[str, dict[str, ScanTasks]] = {}
    for tasks in data.scans:
        rows.setdefault(tasks.scan.slide, {})[tasks.scan.scanner] = tasks
    slides = list(rows.values())
    folder = runner.folder.root / "contact-sheets"
    starts = range(0, len(slides), _SLIDES_PER_PAGE)
    paths = [folder / f"page-{number + 1:03}.png" for number in range(len(starts))]

    def write(path: Path, start: int) -> None:
        _save(_page(slides[start : start + _SLIDES_PER_PAGE], data, runner), path)

    with ThreadPoolExecutor(min(cores(), 4)) as pool:
        list(pool.map(write, paths, starts))
    ledger = runner.folder.root / "views" / "contact-sheets.json"
    earlier, names = read_json(ledger) or {}, [path.name for path in paths]
    for name, stamp in stamps(folder, earlier.keys() - names).items():
        if stamp == earlier[name]:  # still the page that we wrote
            (folder / name).unlink()
    write_json(ledger, stamps(folder, names))
    return paths


def write_crop_sheet(data: CropTasks, runner: Runner) -> list[Path]:
    """A row of crops for each domain and class, from as many cases as there is room for."""
    rows: dict[tuple[str, str], list[np.ndarray]] = {}
    for cut in (cut for cut in data.cuts if runner.folder.store.has(cut)):
        labels = runner.facts(cut)["labels"]
        own = {label: rows.setdefault((cut.part.domain, label), []) for label in set(labels)}
        for label in (label for label, row in own.items() if len(row) < _CROPS_PER_ROW):
            crop = runner.load(cut).arrays["crops"][labels.index(label)]
            own[label].append(cv2.resize(crop, (_CROP_PX,) * 2, interpolation=cv2.INTER_AREA))
    if not rows:
        return []
    step_x, step_y = _CROP_PX + 2, _CROP_PX + _CAPTION_PX + _GAP_PX
    shown = sorted(rows)[:_MOST_CROP_ROWS]
    size = 2 * _GAP_PX + _CROPS_PER_ROW * step_x, _HEADING_PX + len(shown) * step_y
    page = Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(page)
    font = _head(
        draw, data, "The first crop of each class in each case. Its cell is in the middle."
    )
    for row, names in enumerate(shown):
        y = _HEADING_PX + row * step_y
        draw.text((_GAP_PX, y), ": ".join(names), "black", font)
        for column, crop in enumerate(rows[names]):
            page.paste(Image.fromarray(crop), (_GAP_PX + column * step_x, y + _CAPTION_PX))
    _save(page, path := runner.folder.root / "contact-sheets" / "crops.png")
    return [path]


def _save(page: Image.Image, path: Path) -> None:
    bgr = cv2.cvtColor(np.asarray(page), cv2.COLOR_RGB2BGR)
    write_whole(path, cv2.imencode(".png", bgr)[1].data)


def _head(draw: ImageDraw.ImageDraw, data: Data, key: str) -> ImageFont.FreeTypeFont:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
    heading = data.cohort.name + (" (SYNTHETIC data)" if data.cohort.synthetic else "")
    draw.text((_GAP_PX, 1), f"{heading}\n{key}", "black", font, spacing=1)
    return font


def _page(slides: Sequence[dict[str, ScanTasks]], data: CohortTasks, runner: Runner) -> Image.Image:
    scanners = data.cohort.scanners
    step_x, step_y = _CELL_PX[0] + _GAP_PX, _CELL_PX[1] + _CAPTION_PX + _GAP_PX
    size = _GAP_PX + max(len(scanners), 2) * step_x, _HEADING_PX + len(slides) * step_y
    page = Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(page)
    font = _head(draw, data, _KEY)
    _artefact_key(draw, font)
    for row, scans in enumerate(slides):
        read = {n: t for n, t in scans.items() if runner.folder.store.has(t.overview)}
        sizes_um = [tasks.overview.geometry(runner).size_um for tasks in read.values()]
        um_per_px = (np.array(sizes_um) / _CELL_PX).max() if read else 1.0
        for name, tasks in scans.items():
            x, y = _GAP_PX + scanners.index(name) * step_x, _HEADING_PX + row * step_y
            caption = f"{_shortened(tasks.scan.slide)} on {_shortened(name)}"
            draw.text((x, y), " ".join(caption.split()), "black", font)
            if name in read:
                page.paste(_thumbnail(tasks, um_per_px, runner), (x, y + _CAPTION_PX))
            if not all(map(runner.folder.store.has, (tasks.overview, *tasks.masks))):
                warning = f"ERROR: see {tasks.scan.place}"
                draw.text((x + 4, y + _CAPTION_PX + 4), warning, "red", font, stroke_width=0.4)
    return page


def _artefact_key(draw: ImageDraw.ImageDraw, font: ImageFont.FreeTypeFont) -> None:
    x, y = _GAP_PX, 28
    for name, colour in inks.ARTEFACTS.values():
        draw.rectangle((x, y + 1, x + 10, y + 12), colour)
        draw.text((x + 14, y), name, "black", font)
        x += 28 + round(font.getlength(name))


def _shortened(name: str) -> str:
    return name if len(name) <= 21 else f"{name[:10]}…{name[-10:]}"


def _thumbnail(tasks: ScanTasks, um_per_px: float, runner: Runner) -> Image.Image:
    overview = tasks.overview.overview(runner)
    size = [max(1, round(side_um / um_per_px)) for side_um in overview.geometry.size_um]

    def shrunk(mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127

    picture = cv2.resize(overview.recorded(), size, interpolation=cv2.INTER_AREA)
    if overview.artefacts is not None:
        _draw_artefacts(picture, overview.artefacts)
    truth_colour = inks.DRAWN if tasks.readings else inks.TRANSFERRED
    for task, colour in (tasks.prediction, inks.PREDICTED), (tasks.truth, truth_colour):
        if task and runner.folder.store.has(task):
            mask = shrunk(task.mask(runner)).view(np.uint8)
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
