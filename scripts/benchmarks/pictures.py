"""The images that stages are timed on: the demo's synthetic nodes, or those that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from scanvar_runner.cohort.demo.anatomy import Section, draw_section
from scanvar_runner.cohort.demo.scanners import SCANNERS, record
from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.tissue import glass_colour

SIZE_PX = (1600, 800)
_SECTIONS = 20


@dataclass(frozen=True, eq=False)
class Scan:
    rgb: np.ndarray
    outlines: list[np.ndarray]  # of the nodes: (n, 2) x, y


def synthetic_scan(slide: int, scanner: str) -> Scan:
    """Two sections side by side. The first 400 slides all differ."""
    left, right = (
        _half(index % _SECTIONS, scanner) for index in (slide, slide + slide // _SECTIONS + 1)
    )
    shift = np.array([left.rgb.shape[1], 0])
    return Scan(
        np.hstack([left.rgb, right.rgb]), left.outlines + [o + shift for o in right.outlines]
    )


def overviews(paths: Sequence[Path]) -> dict[str, np.ndarray]:
    """By name, all of one size."""
    if not paths:
        return {"synthetic": synthetic_scan(0, "C").rgb}
    return {path.stem: np.array(Image.open(path).convert("RGB").resize(SIZE_PX)) for path in paths}


def whole_frame(rgb: np.ndarray) -> Frame:
    scanned, size = np.ones(rgb.shape[:2], bool), (rgb.shape[1], rgb.shape[0])
    return Frame(rgb, scanned, glass_colour(rgb, scanned), (0, 0, *size), size, is_blank=False)


@cache
def _half(index: int, scanner: str) -> Scan:
    section, size = _section(index), (SIZE_PX[0] // 2, SIZE_PX[1])
    # A cut-off scan, once stretched to `size`, would no longer match the slide's other scans.
    uncut = replace(SCANNERS[scanner], cuts_edge=False)
    recording = record(section, uncut, np.random.default_rng([1, index]))
    pose = recording.pose * np.divide(size, recording.rgb.shape[1::-1])[:, None]
    outlines = [np.clip(node @ pose[:, :2].T + pose[:, 2], 0, size) for node in section.nodes]
    # The nearest pixel keeps the grain and the noise, which interpolation would smooth away.
    return Scan(cv2.resize(recording.rgb, size, interpolation=cv2.INTER_NEAREST_EXACT), outlines)


@cache
def _section(index: int) -> Section:
    return draw_section(np.random.default_rng([0, index]), np.ones(2))
