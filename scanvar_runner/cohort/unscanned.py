"""Finding what a scanner never recorded: transparent areas, and black ones that reach the edge."""

import cv2
import numpy as np

FRINGE_DARKNESS = 0.97
FRINGE_PX = 3
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def split_scanned(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours of the scanned part of each pixel, and the pixels that are mostly scanned.

    `means` is what `averaging.average` returns.
    """
    alpha, black = (np.ascontiguousarray(means[..., channel]) for channel in (3, 4))
    rgb = np.ascontiguousarray(means[..., :3])
    if alpha.min() == 255 and not black.any():
        return rgb, np.ones(alpha.shape, bool)

    transparent = alpha < 128
    lit = cv2.subtract(alpha, black)
    unscanned = _reaching_outside(lit < 128, transparent)
    # Black beside an unscanned area or the image's edge is margin; elsewhere it is ink or dirt.
    np.copyto(alpha, lit, where=_grown(unscanned, beyond_edge=True))
    for channel in range(3):
        rgb[..., channel] = cv2.divide(cv2.extractChannel(rgb, channel), alpha, scale=255)
    return rgb, ~_with_fringe(unscanned, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))


def _grown(mask: np.ndarray, beyond_edge: bool = False) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _NEIGHBOURS, borderValue=int(beyond_edge)).view(bool)


def _reaching_outside(blank: np.ndarray, transparent: np.ndarray) -> np.ndarray:
    """Blank areas that hold a transparent pixel or touch the edge."""
    seeds = np.pad(transparent, 1, constant_values=True)
    canvas = np.pad(blank, 1, constant_values=True).view(np.uint8)
    cv2.floodFill(canvas, None, (0, 0), 2, flags=8)
    for y in np.flatnonzero((seeds & (canvas == 1)).any(axis=1)):
        # Only black that adjoins transparency needs a fill, and there is seldom any.
        for x in np.flatnonzero(seeds[y, 1:-1] & ~(seeds[y, :-2] & seeds[y, 2:])) + 1:
            if canvas[y, x] == 1:
                cv2.floodFill(canvas, None, (int(x), int(y)), 2, flags=8)
    return (canvas[1:-1, 1:-1] == 2) | transparent


def _with_fringe(unscanned: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Add the rim that a pyramid or JPEG has blended with black: darker than all further in."""
    front = unscanned
    for _ in range(FRINGE_PX):
        outer = _grown(unscanned)
        inner = cv2.erode(np.where(outer, np.uint8(255), grey), _NEIGHBOURS)
        is_darker = grey < cv2.convertScaleAbs(inner, alpha=FRINGE_DARKNESS)
        front = _grown(front) & ~unscanned & is_darker
        if not front.any():
            break
        unscanned = unscanned | front
    return unscanned
