"""Morphological Chan-Vese on rows of bits, giving scikit-image's mask pixel for pixel.

A mask is a flat array of 64-bit words, `stride` to a row, leftmost pixel in the lowest bit. An
empty word before each row, and empty rows above and below, stand for the outside of the image.
"""

from functools import partial
from typing import Any

import numpy as np

from scanvar_runner.jit import compiler

_compiled = compiler()
_Word = Any  # np.uint64, which numba turns to float if it meets a signed integer
_ONE, _LAST = np.uint64(1), np.uint64(63)
_NO_DIVISION_BY_ZERO = 1e-8  # scikit-image's
_SUM_ERROR = 1e-12  # a generous bound on the rounding of a running sum, as a share of the largest
_CLEAR_SHARE = 0.02  # of the gap between the means; it sets only the speed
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
    earlier, anchor, clear_lead = mask, (0.0, 0.0), 0.0
    # The last smoothing of each phase, before and after. An empty mask stays empty.
    known = [(np.zeros_like(mask),) * 2] * 2

    for done in range(iterations):
        outside_px = image.size - inside_px
        means = _mean(inside_sum, inside_px), _mean(total - inside_sum, outside_px)
        doubt = sum_error / max(min(inside_px, outside_px), 1)
        # A pixel's lead changes by no more than the means do, so clear ones need no second look.
        if not abs(means[0] - anchor[0]) + abs(means[1] - anchor[1]) + 2 * doubt < clear_lead / 4:
            anchor, clear_lead = means, max(_CLEAR_SHARE * abs(means[0] - means[1]), 16 * doubt)
            clear = np.zeros((2, len(mask)), np.uint64)
        move = partial(_move_boundary, mask, valid, image, stride, doubt, clear, clear_lead)
        moved, is_close = move(*means)
        if is_close:
            # The order of additions decides a tie, so add up as scikit-image does.
            inside = _unpack(mask, image.shape)
            sums = (image * inside).sum(), (image * ~inside).sum()
            means = _mean(sums[0], inside_px), _mean(sums[1], outside_px)
            moved, _ = move(*means)
        smooth = _smooth_again(moved, *known[done % 2], valid, stride, done * smoothing, smoothing)
        known[done % 2], moved = (moved, smooth), smooth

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
    doubt: float,
    clear: np.ndarray,
    clear_lead: float,
    inside_mean: float,
    outside_mean: float,
) -> tuple[np.ndarray, bool]:
    """Each pixel where the mask has a gradient joins the region with the nearer mean.

    Also says whether an error of `doubt` in the means could have changed a decision. `clear` holds
    the pixels seen to be nearer to the inside, and to the outside, by `clear_lead`; it grows.
    """
    moved, is_close = np.empty_like(mask), False
    todo, inside, outside = _boundaries(mask, valid, stride), clear[0], clear[1]
    for i in range(len(mask)):
        moved[i] = (mask[i] | (todo[i] & inside[i])) & ~(todo[i] & outside[i])
        todo[i] &= ~(inside[i] | outside[i])
    for i in range(len(mask)):
        boundary = todo[i]
        while boundary:
            bit = _lowest_bit(boundary)
            boundary &= boundary - _ONE
            value = image[i // stride - 2, 64 * (i % stride - 1) + np.int64(bit)]
            to_inside, to_outside = abs(value - inside_mean), abs(value - outside_mean)
            is_close |= abs(to_inside - to_outside) <= 2 * doubt
            moved[i] |= np.uint64(to_inside * to_inside < to_outside * to_outside) << bit
            moved[i] &= ~(np.uint64(to_inside * to_inside > to_outside * to_outside) << bit)
            inside[i] |= np.uint64(to_outside - to_inside > clear_lead) << bit
            outside[i] |= np.uint64(to_inside - to_outside > clear_lead) << bit
    return moved, is_close


@_compiled
def _boundaries(mask: np.ndarray, valid: np.ndarray, stride: int) -> np.ndarray:
    """Where the mask has a gradient. At the edge a pixel stands in for its missing neighbour."""
    boundaries = np.zeros_like(mask)
    above, level, below = mask[stride:], mask[2 * stride - 1 :], mask[3 * stride :]
    has_above, has, has_below = valid[stride:], valid[2 * stride - 1 :], valid[3 * stride :]
    out = boundaries[2 * stride : -2 * stride]
    for i in range(len(out)):
        word = level[i + 1]
        left = _left(level, i) | (word & ~_left(has, i))
        right = _right(level, i) | (word & ~_right(has, i))
        up, down = above[i] | (word & ~has_above[i]), below[i] | (word & ~has_below[i])
        out[i] = ((left ^ right) | (up ^ down)) & has[i + 1]
    return boundaries


@_compiled
def _smooth_again(
    mask: np.ndarray,
    known: np.ndarray,
    known_smooth: np.ndarray,
    valid: np.ndarray,
    stride: int,
    phase: int,
    count: int,
) -> np.ndarray:
    """`mask` smoothed, given another and what that became: only rows near a difference are new."""
    smooth, reach, rows = known_smooth.copy(), 2 * count, len(mask) // stride
    changed = [y for y in range(rows) if _differs(mask, known, y * stride, stride)]
    first = 0
    for last in range(len(changed)):
        if last + 1 < len(changed) and changed[last + 1] - changed[last] <= 4 * reach:
            continue
        top, bottom = max(changed[first] - reach, 0), min(changed[last] + reach + 1, rows)
        # A cut spoils `reach` rows, and two more that `_smooth` takes for the outside.
        start, end = max(top - reach - 2, 0) * stride, (bottom + reach + 2) * stride
        band = mask[start:end].copy()
        _smooth(band, valid[start:end], stride, phase, count)
        kept, place = band[top * stride - start : bottom * stride - start], smooth[top * stride :]
        for i in range(len(kept)):
            place[i] = kept[i]
        first = last + 1
    return smooth


@_compiled
def _differs(first: np.ndarray, second: np.ndarray, start: int, length: int) -> bool:
    bits = np.uint64(0)
    for i in range(np.uint64(start), np.uint64(start + length)):
        bits |= first[i] ^ second[i]
    return bits != 0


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
        if not _differs(before, after, start, stride - 1):
            continue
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
