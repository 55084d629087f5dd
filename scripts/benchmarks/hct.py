"""HCT beside scikit-image and SciPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import color, filters, morphology

from benchmarks.bench import Bench, Row
from benchmarks.checks import same_mask
from benchmarks.pictures import overviews, whole_frame
from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.hct import blurred, hct


def rows(bench: Bench) -> Iterator[Row]:
    for name, rgb in overviews(bench.images).items():
        frame = whole_frame(rgb)
        runners = {"ours": partial(hct, frame), "peer": partial(peer_hct, frame)}
        ours, peer = bench.race(runners).values()
        check = same_mask(ours.result, peer.result)
        yield Row(f"HCT, {name}", ours.seconds, "scikit-image + SciPy", peer.seconds, 10, check)


def peer_hct(frame: Frame) -> np.ndarray:
    stain = color.rgb2hed(blurred(frame.rgb))[..., 0]
    mask = frame.scanned & (stain > filters.threshold_otsu(stain))
    mask = ndimage.median_filter(mask, footprint=morphology.disk(2), mode="constant")
    mask = ndimage.binary_dilation(ndimage.binary_fill_holes(mask), np.ones((6, 6)))
    return ndimage.binary_erosion(mask, np.ones((3, 3)))
