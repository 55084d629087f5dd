"""The value that stands for white. Cameras put 10, 12 or 14 bits into 16 without saying so."""

from functools import reduce

import numpy as np

from scanvar_runner.cohort.slides.raster import Box, Level
from scanvar_runner.errors import UserError

_TOP = 2**16 - 1
_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
# Depths differ fourfold. Scans that are equally bright thus get one depth, or are refused.
_DIMMEST_GLASS = 0.4
_STRAY_SHARE = 0.01  # hot pixels and a burnt-in scale bar say nothing of the depth
_GLASS_SHARE = 0.1
_SAMPLING_PX = 3


def white_of(level: Level, box: Box, stated_bits: int | None) -> float:
    counts = np.zeros(_TOP + 2, np.int64)
    for block in level.blocks(box):
        samples = block.samples[::_SAMPLING_PX, ::_SAMPLING_PX]
        colours = np.moveaxis(samples[..., : 3 if samples.shape[2] > 2 else 1], 2, 0)
        brightest = np.nan_to_num(reduce(np.maximum, colours).astype(np.float32))
        values = np.rint(brightest.clip(0, _TOP + 1)).astype(np.intp)
        counts += np.bincount(values.ravel(), minlength=len(counts))
    # Stitching programs fill the margins with either end of the range, whatever the depth.
    counts[0], saturated, counts[_TOP] = 0, counts[_TOP], 0
    top = _reached_by(_STRAY_SHARE, counts) or (_TOP if saturated else 0)
    if top > _TOP:
        raise UserError("Its values go beyond 16 bits. Export it as 8-bit RGB.")
    if samples.dtype.kind == "f" and top <= 1:
        return 1.0
    if stated_bits and top < 2**stated_bits:
        return 2.0**stated_bits - 1
    white = next(white for white in _WHITES if top <= white)
    counts[_TOP] = saturated if white == _TOP else 0
    if 0 < (glass := _reached_by(_GLASS_SHARE, counts)) < _DIMMEST_GLASS * white:
        raise UserError(
            f"Its glass is at about {glass} of {white}, so its bit depth is in doubt. If it is a "
            "brightfield scan, export all of its scanner's scans alike as 8-bit RGB, or as "
            "OME-TIFF with SignificantBits."
        )
    return float(white)


def _reached_by(share: float, counts: np.ndarray) -> int:
    return int(np.searchsorted(np.cumsum(counts), (1 - share) * counts.sum()))
