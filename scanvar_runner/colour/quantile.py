"""One quantile of many values."""

import numpy as np


def quantile(values: np.ndarray, share: float) -> np.floating:
    """As `np.quantile`, which selects several ranks at once and so misses NumPy's SIMD code."""
    place = (len(values) - 1) * float(share)
    rank = int(place)
    ordered = np.partition(values, rank)
    above = ordered[rank + 1 :].min() if rank + 1 < len(values) else ordered[rank]
    return ordered[rank] + (above - ordered[rank]) * (place - rank)
