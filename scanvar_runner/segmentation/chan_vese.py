"""Morphological Chan-Vese on rows of bits, giving scikit-image's mask pixel for pixel.

A mask is a flat array of 64-bit words, `stride` to a row, leftmost pixel in the lowest bit. An
empty word before each row, and empty rows above and below, stand for the outside of the image.
"""

from typing import Any

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True)
_Word = Any  # np.uint64, which numba turns to float if it meets a signed integer
_ONE, _LAST = np.uint64(1), np.uint64(63)
_NO_DIVISION_BY_ZERO = 1e-8  # scikit-image's
_SUM_ERROR = 1e-12  # a generous bound on the rounding of a running sum, as a share of the largest
# Every six bits in a row of this number differ, so its top six tell how far it was shifted.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_SHIFT_OF_TOP = np.argsort((_DE_BRUIJN << np.arange(64, dtype=np.uint64)) >> 58).astype(np.uint64)


def chan_vese(image: np.ndarray, seed: np.ndarray, iterations: int, smoothing: int) -> np.ndarray:
    """The bool mask that `seed` evolves into on a 2D `image`, both regions weighted equally."""
    if seed.shape != image.shape:
        raise ValueError(f"The seed is {seed.shape} but the image is {image.shape}.")
    image = np.ascontiguousarray(image, np.float64)
    mask, valid = _pack(seed), _pack(np.ones(image.shape, bool))
    stride = len(mask) // (len(image) + 4)
    total = image.sum()
    sum_error = _SUM_ERROR * image.size * max(image.max(), -image.min())
    inside_sum, inside_px = _sum_change(np.zeros_like(mask), mask, image, stride)
    earlier = mask

    for done in range(iterations):
        outside_px = image.size - inside_px
        means = _mean(inside_sum, inside_px), _mean(total - inside_sum, outside_px)
        doubt = sum_error / max(min(inside_px, outside_px), 1)
        moved, is_close = _move_boundary(mask, valid, image, stride, *means, doubt)
        if is_close:
            # The order of additions decides a tie, so add up as scikit-image does.
            inside = _unpack(mask, image.shape)
            sums = (image * inside).sum(), (image * ~inside).sum()
            means = _mean(sums[0], inside_px), _mean(sums[1], outside_px)
            moved, _ = _move_boundary(mask, valid, image, stride, *means, doubt)
        _smooth(moved, valid, stride, done * smoothing, smoothing)

        # From a mask seen two steps ago, the rest only alternates between the last two.
        if done and np.array_equal(moved, earlier):
            return _unpack(moved if (iterations - done) % 2 else mask, image.shape)
        added_sum, added_px = _sum_change(mask, moved, image, stride)
        inside_sum, inside_px = inside_sum + added_sum, inside_px + added_px
        earlier, mask = mask, moved
    return _unpack(mask, image.shape)


def _mean(total: float, count: int) -> float:
    return total / (count + _NO_DIVISION_BY_ZERO) if count else 0.0


def _pack(mask: np.ndarray) -> np.ndarray:
    rows = np.packbits(mask, axis=1, bitorder="little")
    padded = np.pad(rows, [(2, 2), (8, -rows.shape[1] % 8)])
    return padded.ravel().view("<u8")


def _unpack(words: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    rows = words.view(np.uint8).reshape(shape[0] + 4, -1)[2:-2, 8:]
    return np.unpackbits(rows, axis=1, count=shape[1], bitorder="little").view(bool)


@_compiled
def _move_boundary(
    mask: np.ndarray,
    valid: np.ndarray,
    image: np.ndarray,
    stride: int,
    inside_mean: float,
    outside_mean: float,
    doubt: float,
) -> tuple[np.ndarray, bool]:
    """Each pixel where the mask has a gradient joins the region with the nearer mean.

    Also says whether an error of `doubt` in the means could have changed a decision.
    """
    moved, is_close = mask.copy(), False
    for y in range(len(image)):
        start = (y + 2) * stride + 1
        # Differences are one-sided at the edge, where a pixel stands in for its missing neighbour.
        up, down = (stride if y else 0), (stride if y < len(image) - 1 else 0)
        for i in range(start, start + stride - 1):
            word = mask[i]
            left = _left(mask, i - 1) | (word & ~_left(valid, i - 1))
            right = _right(mask, i - 1) | (word & ~_right(valid, i - 1))
            boundary = ((left ^ right) | (mask[i - up] ^ mask[i + down])) & valid[i]
            while boundary:
                bit = _lowest_bit(boundary)
                boundary &= boundary - _ONE
                value = image[y, 64 * (i - start) + np.int64(bit)]
                to_inside, to_outside = abs(value - inside_mean), abs(value - outside_mean)
                is_close |= abs(to_inside - to_outside) <= 2 * doubt
                word |= np.uint64(to_inside * to_inside < to_outside * to_outside) << bit
                word &= ~(np.uint64(to_inside * to_inside > to_outside * to_outside) << bit)
            moved[i] = word
    return moved, is_close


@_compiled
def _smooth(mask: np.ndarray, valid: np.ndarray, stride: int, phase: int, count: int) -> None:
    """In place. The two operators swap their order at every step, counted from the first."""
    between = np.zeros_like(mask)
    for step in range(phase, phase + count):
        _curvature(mask, between, valid, stride, step % 2 == 0)
        _curvature(between, mask, valid, stride, step % 2 == 1)


@_compiled
def _curvature(
    source: np.ndarray, target: np.ndarray, valid: np.ndarray, stride: int, grow: bool
) -> None:
    """Add pixels whose four lines of three all meet the mask, or keep those with a line inside."""
    # Slices, so that every index is plainly not negative; only then does the loop vectorise.
    above, level, below = source[stride - 1 :], source[2 * stride - 1 :], source[3 * stride - 1 :]
    out, keep = target[2 * stride : -2 * stride], valid[2 * stride :]
    for i in range(len(out)):
        a, b = _left(level, i), _right(level, i)
        c, d = above[i + 1], below[i + 1]
        e, f = _left(above, i), _right(below, i)
        g, h = _right(above, i), _left(below, i)
        if grow:
            out[i] = (level[i + 1] | ((a | b) & (c | d) & (e | f) & (g | h))) & keep[i]
        else:
            out[i] = level[i + 1] & ((a & b) | (c & d) | (e & f) | (g & h))


@_compiled
def _left(words: np.ndarray, i: int) -> _Word:
    """The left neighbours of the pixels in word i + 1."""
    return (words[i + 1] << _ONE) | (words[i] >> _LAST)


@_compiled
def _right(words: np.ndarray, i: int) -> _Word:
    """The right neighbours of the pixels in word i + 1."""
    return (words[i + 1] >> _ONE) | (words[i + 2] << _LAST)


@_compiled
def _sum_change(
    before: np.ndarray, after: np.ndarray, image: np.ndarray, stride: int
) -> tuple[float, int]:
    """What the mask gained in the sum of its pixels' values, and in their number."""
    total, count = 0.0, 0
    for y in range(len(image)):
        start, row_total = (y + 2) * stride + 1, 0.0
        for i in range(start, start + stride - 1):
            changed = before[i] ^ after[i]
            while changed:
                bit = _lowest_bit(changed)
                changed &= changed - _ONE
                sign = 1 if (after[i] >> bit) & _ONE else -1
                row_total += sign * image[y, 64 * (i - start) + np.int64(bit)]
                count += sign
        total += row_total
    return total, count


@_compiled
def _lowest_bit(word: _Word) -> _Word:
    """The place of the lowest bit that is set; numba has no public function for it."""
    return _SHIFT_OF_TOP[((word & (~word + _ONE)) * _DE_BRUIJN) >> np.uint64(58)]
