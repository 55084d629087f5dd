"""A whole `method=hac` run on a synthetic cohort, per scan, beside scikit-image's HAC alone."""

import csv
import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.bench import Bench, Check, Row, scanvar_run
from benchmarks.hac import peer_contour, peer_start
from benchmarks.pictures import synthetic_scan
from benchmarks.table import duration
from scanvar_runner.cohort.annotations.writing import asap_xml
from scanvar_runner.cohort.artefacts.cleaning import cleaned
from scanvar_runner.cohort.demo.scanners import SCANNERS
from scanvar_runner.cohort.frame import USUAL_MARGIN_PX, Frame, cut_frame, tissue_box
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview

_SLIDES, _MPP = 100, 32


def rows(bench: Bench) -> Iterator[Row]:
    scans = list(product(range(_SLIDES), SCANNERS))
    for scan in scans:
        _write_scan(bench.folder, *scan)
    _run(bench.folder, scans[:1], "warm")  # so that numba has compiled
    ours = bench.once(partial(_run, bench.folder, scans, "timed"))

    # The peer's time goes with the frame's area, so it gets the scan nearest to the mean.
    areas = np.array([_frame(bench.folder, *scan).scanned.size for scan in scans[::7]])
    slide, scanner = scans[::7][np.abs(areas - areas.mean()).argmin()]
    frame = _frame(bench.folder, slide, scanner)
    peer = bench.once(lambda: peer_contour(*peer_start(frame)))

    peer_px = np.count_nonzero(frame.paste(peer.result))
    ours_px = float(ours.result[str(slide), scanner]["pred_mm2"]) * 1e6 / _MPP**2
    holds = len(ours.result) == len(scans) and peer_px > 0 and math.isclose(ours_px, peer_px)
    found = "same area on the peer's scan" if holds else f"{ours_px:,.0f} px against {peer_px:,}"
    yield Row(
        f"HAC through the CLI, per scan of {len(scans)} synthetic ones",
        ours.seconds / len(scans),
        "scikit-image",
        peer.seconds,
        1000,
        Check(holds, found),
        f"{duration(ours.seconds)} with start-up, reading, scoring, report and MLflow. "
        "The peer only segments one frame",
    )


def _write_scan(folder: Path, slide: int, scanner: str) -> None:
    scan, stem = synthetic_scan(slide, scanner), folder / f"{slide}{scanner}"
    jpeg = {"compression": "jpeg", "compressionargs": {"level": 90}}
    tifffile.imwrite(stem.with_suffix(".tif"), scan.rgb, tile=(256, 256), metadata=None, **jpeg)
    outlines = [outline.round(2) for outline in scan.outlines]
    stem.with_suffix(".xml").write_bytes(asap_xml({"node": outlines}, "Synthetic"))


def _run(folder: Path, scans: list[tuple[int, str]], name: str) -> dict[tuple[str, str], dict]:
    """The scores, by slide and scanner."""
    manifest = folder / f"{name}.csv"
    lines = [f"{n},{scanner},{n}{scanner}.tif,{n}{scanner}.xml,{_MPP},yes" for n, scanner in scans]
    manifest.write_text("\n".join(["slide,scanner,image,annotation,mpp,synthetic", *lines]))
    scanvar_run(f"cohort='{manifest}'", "method=hac", f"out='{folder / name}'", "mlflow.uri=null")
    with (folder / name / "scores.csv").open(encoding="utf-8") as file:
        return {(row["slide"], row["target"]): row for row in csv.DictReader(file)}


def _frame(folder: Path, slide: int, scanner: str) -> Frame:
    read = read_overview(folder / f"{slide}{scanner}.tif", _MPP, _MPP, ScannerSettings())
    overview = cleaned(read, paints_over=True)
    return cut_frame(overview, tissue_box(overview), USUAL_MARGIN_PX)
