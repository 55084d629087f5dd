"""A cohort's crops as they were cut, for the eye to check."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from scanvar_runner.engine.runner import Runner
from scanvar_runner.files import write_whole
from scanvar_runner.mitosis.steps import CropSteps
from scanvar_runner.views.contact_sheet import CAPTION_PX, GAP_PX, HEADING_PX, blank_page, png

_CROPS_PER_ROW, _CROP_PX, _MOST_CROP_ROWS = 12, 96, 100


def write_crop_sheet(data: CropSteps, runner: Runner) -> list[Path]:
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
    step_x, step_y = _CROP_PX + 2, _CROP_PX + CAPTION_PX + GAP_PX
    shown = sorted(rows)[:_MOST_CROP_ROWS]
    size = 2 * GAP_PX + _CROPS_PER_ROW * step_x, HEADING_PX + len(shown) * step_y
    key = "The first crop of each class in each case. Its cell is in the middle."
    page, draw, font = blank_page(size, data.cohort, key)
    for row, names in enumerate(shown):
        y = HEADING_PX + row * step_y
        draw.text((GAP_PX, y), ": ".join(names), "black", font)
        for column, crop in enumerate(rows[names]):
            page.paste(Image.fromarray(crop), (GAP_PX + column * step_x, y + CAPTION_PX))
    write_whole(path := runner.folder.root / "contact-sheets" / "crops.png", png(page))
    return [path]
