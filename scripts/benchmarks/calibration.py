"""Colour error between real scanners: fitted on the left half of a field, scored on the right.

.venv/bin/python scripts/benchmarks/calibration.py one.png two.png three.png
"""

import sys
from itertools import permutations

import cv2
import numpy as np
from PIL import Image
from skimage.color import deltaE_ciede2000, lab2rgb, rgb2lab

from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.registration import register
from scanvar_runner.colour.calibration import calibrated, fit_map, matched_colours
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.tissue import glass_colour


def overview(path: str) -> Overview:
    rgb = np.array(Image.open(path).convert("RGB"))
    size = rgb.shape[1], rgb.shape[0]
    geometry = Geometry(size, (0, 0, *size), (1, 1), "manifest", size)
    return Overview(rgb, np.ones(rgb.shape[:2], bool), geometry)


def errors(own: Overview, other: Overview) -> dict[str, float]:
    """Mean CIEDE2000 after a blur of 1.5 px, which leaves colour and takes out sharpness."""
    found = register(own, other)
    wanted = found.warp(other.rgb, own.rgb.shape)
    both = cv2.erode(found.overlap(own, other).view(np.uint8), np.ones((9, 9))).view(bool)
    left = both & (np.arange(both.shape[1]) < both.shape[1] // 2)
    picture = Picture(own.rgb, own.scanned, glass_colour(own.rgb, own.scanned))

    def lab(rgb: np.ndarray) -> np.ndarray:
        return rgb2lab(cv2.GaussianBlur(rgb / 255, (0, 0), 1.5))

    # The textbook form, given the very same pixels on both scanners: its best case.
    start, goal = rgb2lab(own.rgb), rgb2lab(wanted)
    scale = goal[left].std(axis=0) / start[left].std(axis=0)
    reinhard = (start - start[left].mean(axis=0)) * scale + goal[left].mean(axis=0)
    results = {"untouched": lab(own.rgb), "Reinhard": lab(255 * lab2rgb(reinhard))}
    colours = matched_colours(picture, wanted, left, 4000)
    for name, tone_curve in ("calibrate, affine", False), ("calibrate", True):
        results[name] = lab(calibrated(picture, fit_map(colours, tone_curve)).rgb)
    right = both & ~left
    return {
        name: deltaE_ciede2000(r[right], lab(wanted)[right]).mean() for name, r in results.items()
    }


def mean_errors(paths: list[str]) -> dict[str, float]:
    pairs = [errors(*pair) for pair in permutations(map(overview, paths), 2)]
    return {name: float(np.mean([pair[name] for pair in pairs])) for name in pairs[0]}


if __name__ == "__main__":
    for method, error in mean_errors(sys.argv[1:]).items():
        print(f"{method:20} {error:.2f}")
