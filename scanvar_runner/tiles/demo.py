"""Small synthetic slides with nuclei, on three of the demo's simulated scanners."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from scanvar_runner.cohort.annotations.writing import asap_xml
from scanvar_runner.cohort.demo.scanners import SCANNERS
from scanvar_runner.cohort.demo.writer import write_pyramid

_MPP, _SIDE_PX = 0.5, 1600
_SCANNERS = {
    "A": ("C", 0.5, 0.6),
    "B": ("B", 0.46, 0.7),
    "D": ("D", 0.55, 1.0),
}  # look, mpp, blur in px
_STAINS = np.array([(0.65, 0.70, 0.29), (0.07, 0.99, 0.11)], np.float32)  # haematoxylin and eosin


def write_demo(folder: Path, slides: int, seed: int) -> None:
    with ThreadPoolExecutor(4) as pool:
        written = pool.map(partial(_write_slide, folder, seed), range(slides))
    rows = [
        "slide,patient,scanner,image,annotation,synthetic",
        *(row for own in written for row in own),
    ]
    (folder / "cohort.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


def _write_slide(folder: Path, seed: int, index: int) -> list[str]:
    rng, slide, rows = np.random.default_rng([seed, index]), f"synthetic-{index + 1:02}", []
    density, tumour = _section(rng)
    rings, _ = cv2.findContours(tumour.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for name, (look, mpp, blur_px) in _SCANNERS.items():
        scanner, side = SCANNERS[look], round(_SIDE_PX * _MPP / mpp)
        pose = cv2.getRotationMatrix2D((_SIDE_PX / 2,) * 2, rng.uniform(-3, 3), _MPP / mpp)
        pose[:, 2] += (side - _SIDE_PX) / 2 + rng.uniform(-20, 20, 2)
        seen = cv2.warpAffine(
            density @ np.array(scanner.density_map, np.float32), pose, (side, side)
        )
        light = cv2.GaussianBlur(
            np.exp(-seen) * np.array(scanner.glass, np.float32), (0, 0), blur_px
        )
        light += 1.5 * rng.standard_normal((side, side, 1), np.float32)
        write_pyramid(folder / f"{slide}-{name}.tif", light.clip(0, 255).astype(np.uint8), mpp)
        outlines = [
            cv2.transform(ring.astype(float), pose)[:, 0] + 0.5 for ring in rings if len(ring) > 8
        ]
        (folder / f"{slide}-{name}.xml").write_bytes(asap_xml({"tumour": outlines}, "Synthetic"))
        rows.append(f"{slide},P{index + 1:02},{name},{slide}-{name}.tif,{slide}-{name}.xml,yes")
    return rows


def _section(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Optical density, and where the tumour is: there, nuclei are larger and more crowded."""

    def field(cells: int) -> np.ndarray:
        coarse = rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(coarse, (_SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)

    y, x = np.ogrid[-1 : 1 : _SIDE_PX * 1j, -1 : 1 : _SIDE_PX * 1j]
    tissue = (x**4 + y**4) ** 0.25 + 0.03 * field(6) < 0.86
    turn = rng.uniform(0, 2 * np.pi)
    tumour = tissue & (x * np.cos(turn) + y * np.sin(turn) + 0.2 * field(5) > 0)
    nuclei = np.zeros((_SIDE_PX,) * 2, np.float32)
    for column, row in rng.integers(_SIDE_PX, size=(5000, 2)).tolist():
        if tumour[row, column] or rng.random() < 0.35:
            radii = (rng.uniform(0.7, 1.3, 2) * ((9, 7) if tumour[row, column] else (7, 4))).astype(
                int
            )
            cv2.ellipse(
                nuclei,
                (column, row),
                radii.tolist(),
                rng.uniform(0, 180),
                0,
                360,
                rng.uniform(0.6, 1.3),
                -1,
            )
    haematoxylin = cv2.GaussianBlur(nuclei, (0, 0), 1) * (1 + 0.15 * field(500)) + 0.1
    eosin = (0.45 - 0.1 * tumour + 0.1 * field(160) + 0.07 * field(30)).clip(0.05)
    amounts = np.dstack([haematoxylin, eosin]) * tissue[..., None] * rng.uniform(0.85, 1.15, 2)
    return amounts.astype(np.float32) @ _STAINS, tumour
