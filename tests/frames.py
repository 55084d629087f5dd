"""Frames to try methods on, without any files."""

import cv2
import numpy as np

from scanvar_runner.cohort.demo.anatomy import SECTION_MPP, draw_section
from scanvar_runner.cohort.demo.scanners import SCANNERS, record
from scanvar_runner.cohort.frame import Labelled, cut_frame, tissue_box
from scanvar_runner.cohort.overview import Geometry, Overview


def overview_of(rgb, scanned=None):
    size = rgb.shape[1::-1]
    scanned = np.ones(rgb.shape[:2], bool) if scanned is None else scanned
    return Overview(rgb, scanned, Geometry(size, (0, 0, *size), (32, 32), "manifest", size))


def frame_of(rgb, margin_px=8, scanned=None):
    overview = overview_of(rgb, scanned)
    return cut_frame(overview, tissue_box(overview), margin_px)


def synthetic_scan(seed, scanner="C"):
    """An overview's pixels at 32 µm, and its mask of nodes."""
    rng = np.random.default_rng(seed)
    section = draw_section(rng, np.ones(2))
    recording = record(section, SCANNERS[scanner], rng)
    mask = np.zeros(recording.rgb.shape[:2], np.uint8)
    for node in section.nodes:
        cv2.fillPoly(mask, [(np.c_[node, np.ones(len(node))] @ recording.pose.T).astype(int)], 255)
    zoom = {"fx": SCANNERS[scanner].mpp / (2 * SECTION_MPP), "interpolation": cv2.INTER_AREA}
    rgb, mask = (cv2.resize(image, None, fy=zoom["fx"], **zoom) for image in (recording.rgb, mask))
    return rgb, mask > 127


def labelled(seed, scanner="C"):
    rgb, mask = synthetic_scan(seed, scanner)
    frame = frame_of(rgb)
    return Labelled(frame, frame.cut(mask))
