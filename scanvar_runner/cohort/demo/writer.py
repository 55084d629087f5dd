"""Writes the synthetic cohort as a lab would hold it: pyramidal TIFFs, ASAP XML and a manifest."""

import csv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile

from scanvar_runner.cohort.annotations.writing import asap_xml
from scanvar_runner.cohort.demo.anatomy import SECTION_MPP, draw_section
from scanvar_runner.cohort.demo.scanners import SCANNERS, record

# As in the paper, the first scanner's scans are outlined again by both readers.
_READERS = {"A": ("simulated-1", "simulated-1", "simulated-2")}
_TRACING_ERROR_UM = {"simulated-1": 25.0, "simulated-2": 40.0}


def write_demo(folder: Path, slides: int, seed: int) -> None:
    """Fill `folder` with `cohort.csv` and the files that it lists."""
    for scanner in SCANNERS:
        (folder / scanner).mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(partial(_write_slide, folder, seed), range(slides)))
    with (folder / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(
            ["slide", "patient", "scanner", "image", "annotation", "annotator", "synthetic"]
        )
        table.writerows(row for rows in written for row in rows)


def _write_slide(folder: Path, seed: int, index: int) -> list[list[str]]:
    patient = index * 7 // 10  # about the paper's 69 patients for 100 slides
    staining = np.random.default_rng([seed, 0, patient]).uniform(0.85, 1.15, 2)
    rng = np.random.default_rng([seed, 1, index])
    section = draw_section(rng, staining)
    slide = f"synthetic-{index + 1:02}"
    rows = []
    for name, scanner in SCANNERS.items():
        recording = record(section, scanner, rng)
        image = f"{name}/{slide}.tif"
        write_pyramid(folder / image, recording.rgb, scanner.mpp)
        for turn, reader in enumerate(_READERS.get(name, ("simulated-1",))):
            traced = [_trace(node, _TRACING_ERROR_UM[reader], rng) for node in section.nodes]
            outlines = [np.c_[node, np.ones(len(node))] @ recording.pose.T for node in traced]
            annotation = f"{name}/{slide}{f'.reading-{turn + 1}' if turn else ''}.xml"
            within = np.clip(outlines, 0, recording.rgb.shape[1::-1]).round(2)
            (folder / annotation).write_bytes(asap_xml({"node": within}, "Synthetic"))
            rows.append([slide, f"P{patient + 1:02}", name, image, annotation, reader, "yes"])
    return rows


def _trace(outline: np.ndarray, error_um: float, rng: np.random.Generator) -> np.ndarray:
    """The outline as someone clicks along it: fewer points, drifting a little off the capsule."""
    points = outline[::2]
    knots = np.linspace(0, len(points), 12, endpoint=False)
    drift = rng.normal(0, error_um / SECTION_MPP, (2, len(knots)))
    steps = np.arange(len(points))
    return points + np.transpose([np.interp(steps, knots, d, period=len(points)) for d in drift])


def write_pyramid(path: Path, rgb: np.ndarray, mpp: float) -> None:
    with tifffile.TiffWriter(path) as tiff:
        for level in range(3):
            size = rgb.shape[1] >> level, rgb.shape[0] >> level
            tiff.write(
                cv2.resize(rgb, size, interpolation=cv2.INTER_AREA),
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 90},
                resolution=(1e4 / (mpp * 2**level),) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(level > 0),
                description="Synthetic slide written by scanvar-run",
                metadata=None,
            )
