"""The Hausdorff distance beside MONAI's, between an overview's HCT and HAC masks."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.bench import Bench, Check, Row, Work, installed
from benchmarks.hac import ITERATIONS, SMOOTHING
from benchmarks.pictures import overviews, whole_frame
from scanvar_runner.analysis.metrics import hausdorff_um
from scanvar_runner.segmentation.hac import hac
from scanvar_runner.segmentation.hct import hct

_SPACING_UM = (31.9, 32.1)


def rows(bench: Bench) -> Iterator[Row]:
    for name, rgb in overviews(bench.images).items():
        frame = whole_frame(rgb)
        masks = hct(frame), hac(frame, ITERATIONS, SMOOTHING, "grey")
        peers = installed({"MONAI": partial(_monai, *masks)})
        timed = bench.race({"ours": partial(hausdorff_um, *masks, _SPACING_UM), **peers})
        peer_s = check = None
        if peers:
            peer_s, found = timed["MONAI"].seconds, (timed["MONAI"].result, _monai(*masks, 95)())
            pairs = zip(timed["ours"].result, found, strict=True)
            holds = all(math.isclose(*pair, rel_tol=1e-5) for pair in pairs)  # MONAI's are float32
            check = Check(holds, "same distance and HD95" if holds else f"MONAI gives {found}")
        note = "Ours gives HD95 in the same time"
        yield Row(f"Hausdorff, {name}", timed["ours"].seconds, "MONAI", peer_s, 10, check, note)


def _monai(first: np.ndarray, second: np.ndarray, percentile: float | None = None) -> Work:
    import torch
    from monai.metrics import compute_hausdorff_distance

    masks = [torch.from_numpy(mask)[None, None] for mask in (first, second)]
    settings = {"include_background": True, "percentile": percentile, "spacing": _SPACING_UM[::-1]}
    return lambda: compute_hausdorff_distance(*masks, **settings).item()
