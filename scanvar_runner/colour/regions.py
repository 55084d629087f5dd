"""The 8-connected regions of a mask, and its holes."""

import cv2
import numpy as np


class Regions:
    """Counted by runs of like pixels, of which a mask has far fewer than it has pixels."""

    def __init__(self, mask: np.ndarray, marked: np.ndarray) -> None:
        """Both are bool, and `marked` lies within `mask`."""
        count, labels = cv2.connectedComponents(mask.view(np.uint8))
        kinds = np.add(mask, marked, dtype=np.uint8).ravel()
        is_start = np.empty(mask.size, bool)
        np.not_equal(kinds[1:], kinds[:-1], out=is_start[1:])
        is_start[:: mask.shape[1]] = True
        starts = np.flatnonzero(is_start)
        self._shape, self._lengths = mask.shape, np.diff(starts, append=mask.size)
        self._labels = labels.ravel()[starts]
        self.size_px = np.bincount(self._labels, self._lengths, count)[1:]
        self.marked_px = np.bincount(self._labels, self._lengths * (kinds[starts] == 2), count)[1:]

    def only(self, chosen: np.ndarray) -> np.ndarray:
        """The mask of the regions for which `chosen` is true."""
        is_kept = np.concatenate([[False], chosen])[self._labels]
        return np.repeat(is_kept, self._lengths).reshape(self._shape)


def filled(mask: np.ndarray) -> np.ndarray:
    """The bool mask with all that it encloses."""
    outside = np.pad(mask.view(np.uint8), 1)
    cv2.floodFill(outside, None, (0, 0), 2)
    return outside[1:-1, 1:-1] != 2
