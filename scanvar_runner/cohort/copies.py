"""Telling that two slides are one picture, saved twice."""

import base64
from collections.abc import Iterator, Sequence

import numpy as np

_SIDE_PX = 48
_LEAST_CELLS = 40
_VISIBLE_LEVELS = 1.5
_ALIKE = 0.6  # correlation; different slides stay near 0.1


def texture(rgb: np.ndarray) -> str | None:
    """The pattern within the tissue as short text, which survives turns and lossy saving.

    None if there is too little of it: any two plain shapes would pass for copies.
    """
    import cv2

    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    glass = float(np.quantile(grey[::8, ::8], 0.95))
    stain = cv2.subtract(np.full_like(grey, 0.9 * glass), grey)
    if not stain.any():
        return None
    # Around the bulk of the stain, as lossy saving moves the tissue's faint outer edge.
    shares = (np.cumsum(stain.sum(axis=axis)) / stain.sum() for axis in (1, 0))
    (top, bottom), (left, right) = (np.searchsorted(share, [0.02, 0.98]) for share in shares)
    bulk = grey[top : bottom + 1, left : right + 1].astype(np.float32)
    cells = cv2.resize(bulk, (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
    cells = _upright(cells)
    stained = cells < 0.97 * glass
    inner = cv2.erode(stained.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    detail = (cells - cv2.blur(cells, (3, 3))) * inner
    # A plain shape has edges, and nothing between them.
    textured = np.count_nonzero(np.abs(detail) > _VISIBLE_LEVELS)
    if textured < max(_LEAST_CELLS, np.count_nonzero(inner) / 2):
        return None
    return base64.b64encode(np.clip(4 * detail, -32, 32).astype(np.int8).tobytes()).decode()


def _upright(cells: np.ndarray) -> np.ndarray:
    """The same for every quarter turn and mirror image, by where the stain is heaviest."""
    ramp = np.arange(_SIDE_PX) - (_SIDE_PX - 1) / 2
    down, across = ramp @ cells.sum(axis=1), ramp @ cells.sum(axis=0)
    cells = cells[:: 1 if down > 0 else -1, :: 1 if across > 0 else -1]
    return np.ascontiguousarray(cells.T if abs(across) > abs(down) else cells)


def copies(textures: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each one that repeats an earlier one, with the first that it repeats; by position."""
    rows = np.array([np.frombuffer(base64.b64decode(own), np.int8) for own in textures], np.float32)
    rows /= np.linalg.norm(rows, axis=-1, keepdims=True)
    for start in range(0, len(rows), 1024):
        is_alike = rows[start : start + 1024] @ rows[: start + 1024].T > _ALIKE
        firsts = enumerate(is_alike.argmax(axis=1).tolist(), start)
        yield from ((own, first) for own, first in firsts if first != own)
