"""Whether two outputs agree."""

from collections.abc import Mapping

import numpy as np

from benchmarks.bench import Check


def same_mask(ours: np.ndarray, peers: np.ndarray) -> Check:
    different = np.count_nonzero(ours != peers)
    if not peers.any():
        return Check(False, "the mask is empty, which proves nothing")
    return Check(not different, f"{different:,} px differ" if different else "same mask")


def alike(ours: np.ndarray, peers: Mapping[str, np.ndarray], most_levels: float) -> Check:
    """By the mean absolute difference in 8-bit levels, from the nearest of the peers."""
    levels = {name: np.abs(ours.astype(np.float32) - rgb).mean() for name, rgb in peers.items()}
    found = ", ".join(f"{apart:.1f} levels from {name}" for name, apart in levels.items())
    return Check(min(levels.values()) <= most_levels, found)
