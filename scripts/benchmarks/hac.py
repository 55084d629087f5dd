"""Time HAC beside scikit-image on one 800×1600 overview, and check that the masks are equal.

Run as `OMP_NUM_THREADS=1 python scripts/benchmarks/hac.py [image]`. It takes about two minutes.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.color import rgb2gray
from skimage.segmentation import morphological_chan_vese

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.density import RGB_FROM_HED, from_density
from scanvar_runner.colour.tissue import glass_colour
from scanvar_runner.segmentation.chan_vese import chan_vese
from scanvar_runner.segmentation.hac import hac
from scanvar_runner.segmentation.hct import blurred, hct

SIZE_PX = (1600, 800)
ITERATIONS, SMOOTHING = 150, 10


def synthetic_overview() -> np.ndarray:
    """Grainy dark islands with soft edges, in pale tissue."""
    rng = np.random.default_rng(0)
    relief = cv2.resize(rng.normal(size=(6, 12)), SIZE_PX, interpolation=cv2.INTER_CUBIC)
    amounts = np.dstack([np.clip(2 * relief - 1, 0, 1), np.clip(relief, 0, 0.3)])
    return from_density(amounts * rng.gamma(4, 0.25, amounts.shape) @ RGB_FROM_HED[:2])


def timed(work: Callable[[], np.ndarray], repeats: int) -> tuple[np.ndarray, float]:
    """The result, and the median processor time in seconds, which other jobs disturb less."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return result, statistics.median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="resized to 800×1600")
    path = parser.parse_args().image
    cv2.setNumThreads(1)
    rgb = (
        np.array(Image.open(path).convert("RGB").resize(SIZE_PX)) if path else synthetic_overview()
    )
    scanned = np.ones(rgb.shape[:2], bool)
    frame = Frame(rgb, scanned, glass_colour(rgb, scanned), (0, 0, *SIZE_PX), SIZE_PX, False)
    grey, seed = rgb2gray(blurred(rgb)), hct(frame)

    hac(frame, 1, SMOOTHING, "grey")  # compiles, or loads what was compiled
    contour, contour_s = timed(lambda: chan_vese(grey, seed, ITERATIONS, SMOOTHING), 15)
    whole, whole_s = timed(lambda: hac(frame, ITERATIONS, SMOOTHING, "grey"), 15)
    # Only once: scikit-image carries its smoothing phase from call to call.
    peer, peer_s = timed(lambda: morphological_chan_vese(grey, ITERATIONS, seed, SMOOTHING), 1)

    different = np.count_nonzero((contour != peer) | (whole != peer))
    print(f"scikit-image, contour alone  {peer_s * 1000:9.1f} ms")
    print(f"ours, contour alone          {contour_s * 1000:9.1f} ms  {peer_s / contour_s:6.0f}×")
    print(f"ours, with blur, grey, seed  {whole_s * 1000:9.1f} ms  {peer_s / whole_s:6.0f}×")
    print(f"pixels that differ: {different}; moved from the seed: {np.count_nonzero(peer != seed)}")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
