"""A synthetic cohort in the layout of MIDOG++.

A mitotic figure is more ragged than an imposter, and in three tumours much bluer too. In the
fourth, all nuclei are darker and imposters nearly as blue.
"""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from scanvar_runner.colour.density import RGB_FROM_HED, from_density

_SIZE_PX = (768, 640)
_MARKS = 12
_BOX_PX = 50
_TUMOURS = ("synthetic carcinoma", "synthetic melanoma", "synthetic sarcoma", "synthetic lymphoma")
_SCANNERS = {"A": (1.1, 1.0, 1.15), "B": (0.9, 1.05, 0.9), "C": (0.85, 0.8, 0.9)}  # density gains
_CATEGORIES = [{"id": 1, "name": "mitotic figure"}, {"id": 2, "name": "not mitotic figure"}]

Entry = dict[str, Any]


def write_demo(folder: Path, slides: int, seed: int) -> None:
    """One image of each slide."""
    (folder / "images").mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(partial(_write_image, folder, seed), range(slides)))
    boxes = [box for _, _, own in drawn for box in own]
    listed = {
        "info": {"description": "Synthetic data written by scanvar-run", "synthetic": True},
        "images": [image for image, _, _ in drawn],
        "categories": _CATEGORIES,
        "annotations": [box | {"id": number} for number, box in enumerate(boxes, 1)],
    }
    (folder / "MIDOG++.json").write_text(json.dumps(listed), encoding="utf-8")
    with (folder / "datasets_xvalidation.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, delimiter=";")
        table.writerow(["Slide", "Tumor", "Scanner"])
        table.writerows([image["id"], image["tumor_type"], scanner] for image, scanner, _ in drawn)


def _write_image(folder: Path, seed: int, index: int) -> tuple[Entry, str, list[Entry]]:
    rng = np.random.default_rng([seed, 2, index])
    tumour, scanner = _TUMOURS[index % len(_TUMOURS)], list(_SCANNERS)[index % len(_SCANNERS)]
    is_dense = tumour == _TUMOURS[-1]
    stains = _tissue(is_dense, rng)
    boxes = []
    for centre in _places(rng):
        is_mitosis = bool(rng.random() < 0.5)
        _draw_cell(
            stains, centre, is_mitosis, 0.72 if is_mitosis else 0.55 if is_dense else 0.35, rng
        )
        corners = np.r_[centre - _BOX_PX // 2, centre + _BOX_PX // 2].tolist()
        boxes.append({"bbox": corners, "category_id": 2 - is_mitosis, "image_id": index + 1})
    stains *= _texture(1.2, 0.12, rng)[..., None] * rng.uniform(0.88, 1.12, 2).astype(np.float32)
    mixing = (RGB_FROM_HED[:2] * _SCANNERS[scanner]).T
    rgb = from_density(cv2.transform(cv2.GaussianBlur(stains, (0, 0), 0.9), mixing) + 0.03)
    name = f"{index + 1:03}.tiff"
    about = {"description": "Synthetic image written by scanvar-run", "metadata": None}
    tifffile.imwrite(folder / "images" / name, rgb, tile=(128, 128), compression="jpeg", **about)  # type: ignore[arg-type]
    size = dict(zip(("width", "height"), _SIZE_PX, strict=True))
    return {"id": index + 1, "file_name": name, "tumor_type": tumour} | size, scanner, boxes


def _texture(grain_px: float, contrast: float, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal([int(side / grain_px / 2) for side in _SIZE_PX[::-1]], np.float32)
    return np.exp(contrast * cv2.resize(coarse, _SIZE_PX, interpolation=cv2.INTER_CUBIC))


def _tissue(is_dense: bool, rng: np.random.Generator) -> np.ndarray:
    """(height, width, 2) haematoxylin and eosin: stroma, with resting nuclei."""
    stains = np.dstack([0.12 * _texture(6, 0.3, rng), 0.4 * _texture(4, 0.3, rng)])
    for centre in rng.integers(0, _SIZE_PX, (480 if is_dense else 260, 2)).tolist():
        axes = (rng.integers(9, 13, 2) if is_dense else rng.integers((11, 8), (19, 13))).tolist()
        colour = rng.uniform(0.6, 1.0) if is_dense else rng.uniform(0.45, 0.85), 0.25
        cv2.ellipse(stains, centre, axes, rng.uniform(0, 180), 0, 360, colour, cv2.FILLED)
    return stains


def _places(rng: np.random.Generator) -> np.ndarray:
    """Centres at least a box apart, some so near the edge that their boxes cross it."""
    across, down = (side // 64 for side in _SIZE_PX)
    cells = np.divmod(rng.choice(across * down, _MARKS, replace=False), down)
    return 64 * np.transpose(cells) + rng.integers(18, 32, (_MARKS, 2))


def _draw_cell(
    stains: np.ndarray,
    centre: np.ndarray,
    is_ragged: bool,
    blueness: float,
    rng: np.random.Generator,
) -> None:
    cv2.circle(stains, centre.tolist(), int(rng.integers(18, 23)), (0.12, 0.38), cv2.FILLED)
    blueness = np.clip(rng.normal(blueness, 0.17), 0, 1)
    colour = rng.uniform(0.85, 1.15) * np.array([0.7 + 1.3 * blueness, 1.35 * (1 - blueness)])
    raggedness = np.clip(rng.normal(0.72 if is_ragged else 0.28, 0.17), 0, 1)
    cv2.circle(stains, centre.tolist(), round(11 - 8 * raggedness), colour.tolist(), cv2.FILLED)
    for angle in rng.uniform(0, 2 * np.pi, 9):
        tip = (7 + 13 * raggedness * rng.uniform(0.7, 1)) * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(
            stains, centre.tolist(), np.rint(centre + tip).astype(int).tolist(), colour.tolist(), 3
        )
