"""Finding what a scanner never recorded: transparent areas, and black ones that reach the edge."""

import cv2
import numpy as np

FRINGE_DARKNESS = 0.97
FRINGE_PX = 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def split_scanned(
    rgb: np.ndarray, alpha: np.ndarray, black: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The colours of the scanned part of each pixel, and the pixels that are mostly scanned.

    The arguments are what `averaging.average` returns, and are overwritten to save memory.
    """
    unscanned = transparent = alpha < 128
    if alpha.min() < 255 or black.any():
        lit = cv2.subtract(alpha, black)
        unscanned = _reaching_outside(lit < 128, transparent)
        # Black beside an unscanned area or the image's edge is margin; elsewhere it is ink.
        np.copyto(alpha, lit, where=_grown(unscanned, beyond_edge=True))
        for channel in range(3):
            rgb[..., channel] = cv2.divide(cv2.extractChannel(rgb, channel), alpha, scale=255)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    unscanned = _with_fringe(unscanned, unscanned & ~transparent, grey)
    return rgb, ~_with_dark_edges(unscanned, grey)


def _grown(mask: np.ndarray, beyond_edge: bool = False) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _NEIGHBOURS, borderValue=(int(beyond_edge),)).view(bool)


def _reaching_outside(blank: np.ndarray, transparent: np.ndarray) -> np.ndarray:
    """Blank areas that hold a transparent pixel or touch the edge."""
    count, areas = cv2.connectedComponents(blank.view(np.uint8))
    is_outside = np.zeros(count, bool)
    for seeds in (areas[[0, -1]], areas[:, [0, -1]], areas[transparent]):
        is_outside[seeds] = True
    is_outside[0] = False  # the label of all that is not blank
    return is_outside[np.asarray(areas, np.int32)]


def _with_fringe(unscanned: np.ndarray, black: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Add the rim that a pyramid or JPEG has blended with black: darker than all further in."""
    front = black
    for _ in range(FRINGE_PX):
        if not front.any():
            break
        inner = cv2.erode(np.where(_grown(unscanned), np.uint8(255), grey), _NEIGHBOURS)
        is_darker = grey < cv2.convertScaleAbs(inner, alpha=FRINGE_DARKNESS)
        front = _grown(front) & ~unscanned & is_darker
        unscanned = unscanned | front
    return unscanned


def _with_dark_edges(unscanned: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Add edges that are darker all along: a margin too thin to have stayed black in a pyramid."""
    result = unscanned.copy()
    for turns in range(4):
        lines = np.rot90(grey, turns)[:2]
        is_darker = (lines[0] < FRINGE_DARKNESS * lines[-1])[~np.rot90(unscanned, turns)[0]]
        if is_darker.size and is_darker.mean() > 0.9:
            np.rot90(result, turns)[0] = True
    return result
