"""HAC beside scikit-image's contour, which takes a minute or two on each image."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from skimage.color import rgb2gray
from skimage.segmentation import morphological_chan_vese

from benchmarks.bench import Bench, Row
from benchmarks.checks import same_mask
from benchmarks.hct import peer_hct
from benchmarks.pictures import overviews, whole_frame
from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.chan_vese import chan_vese
from scanvar_runner.segmentation.hac import hac
from scanvar_runner.segmentation.hct import blurred

# scikit-image carries its smoothing phase from call to call. An even product leaves it as it was.
ITERATIONS, SMOOTHING = 150, 10


def rows(bench: Bench) -> Iterator[Row]:
    for name, rgb in overviews(bench.images).items():
        frame = whole_frame(rgb)
        grey, seed = peer_start(frame)
        runners = {
            "ours alone": partial(chan_vese, grey, seed, ITERATIONS, SMOOTHING),
            "ours": partial(hac, frame, ITERATIONS, SMOOTHING, "grey"),
            "contour": partial(peer_contour, grey, seed),
            "start": partial(peer_start, frame),
        }
        alone, whole, contour, start = bench.race(runners).values()
        for what, ours, peer_s in (
            ("with its seed and grey image on both sides", whole, start.seconds + contour.seconds),
            ("the contour alone on both sides", alone, contour.seconds),
        ):
            check = same_mask(ours.result, contour.result)
            yield Row(f"HAC, {name}: {what}", ours.seconds, "scikit-image", peer_s, 2000, check)


def peer_start(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    return rgb2gray(blurred(frame.rgb)), peer_hct(frame)


def peer_contour(grey: np.ndarray, seed: np.ndarray) -> np.ndarray:
    return morphological_chan_vese(grey, ITERATIONS, seed, SMOOTHING) > 0
