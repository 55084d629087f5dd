"""A mask's boundary, and exact distances from some pixels to the nearest of others."""

import numpy as np

from scanvar_runner.jit import compiler

_FIRST_REACH_PX = 16
_TIE = 1e-6  # squared distances this close, as a share, may differ by rounding alone
# With no NaN to allow for, a minimum vectorises. No sum is reordered.
_compiled = compiler(fastmath={"nnan", "nsz"})


@_compiled
def boundary(mask: np.ndarray) -> np.ndarray:
    """Flat places of the pixels with a 4-neighbour that is background or off the image."""
    height, width = mask.shape
    places, count = np.empty(mask.size, np.int64), 0
    outside, words = np.zeros(width, np.bool_), np.zeros(width // 8 + 1, np.uint64)
    is_edge = words.view(np.bool_)  # so that eight pixels are passed over at once
    for y in range(height):
        row, above = mask[y], mask[y - 1] if y else outside
        below = mask[y + 1] if y + 1 < height else outside
        for x in range(width - 2):
            is_inner = row[x] & row[x + 2] & above[x + 1] & below[x + 1]
            is_edge[x + 1] = row[x + 1] & ~is_inner
        is_edge[0], is_edge[width - 1] = row[0], row[width - 1]
        for word in range(len(words)):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    if is_edge[x]:
                        places[count] = y * width + x
                        count += 1
    return places[:count]


@_compiled
def nearest_um(
    starts: np.ndarray, targets: np.ndarray, width: int, step_x_um: float, step_y_um: float
) -> np.ndarray:
    """Pixels are ascending places in a flat image of this width; there must be a target.

    Going down the rows, each column knows its nearest target above and below.
    """
    above_um, below_um = np.full(width, -np.inf), np.full(width, np.inf)
    next_um = np.empty(len(targets))  # of the target below each
    for i in range(len(targets) - 1, -1, -1):
        y, x = divmod(targets[i], width)
        next_um[i], below_um[x] = below_um[x], y * step_y_um

    distances, first, passed = np.empty(len(starts)), 0, 0
    while first < len(starts):
        y, end = starts[first] // width, first
        while end < len(starts) and starts[end] < (y + 1) * width:
            end += 1
        while passed < len(targets) and targets[passed] < y * width:
            x = targets[passed] % width
            above_um[x], below_um[x] = below_um[x], next_um[passed]
            passed += 1
        row = starts[first:end], distances[first:end]
        _search_row(*row, y * width, y * step_y_um, above_um, below_um, step_x_um)
        first = end
    return distances


@_compiled
def _search_row(
    starts: np.ndarray,
    distances: np.ndarray,
    row_start: int,
    y_um: float,
    above_um: np.ndarray,
    below_um: np.ndarray,
    step_um: float,
) -> None:
    """Fill in `distances`, each by a search that widens until no further column could be nearer.

    Along a row the nearest column never goes back. So pixels are taken by halving, and each
    searches only between the answers on its two sides.
    """
    count, width = len(starts), len(above_um)
    squares, bounds = np.empty(width), np.empty((count, 2), np.int64)
    gap = 1 << int(np.log2(count))
    while gap:
        for i in range(gap - 1, count, 2 * gap):
            lowest = bounds[i - gap, 0] if i >= gap else 0
            highest = bounds[i + gap, 1] if i + gap < count else width - 1
            x, reach = starts[i] - row_start, _FIRST_REACH_PX
            while True:
                left, right, least = max(x - reach, lowest), min(x + reach, highest), np.inf
                for column in range(np.uint64(left), np.uint64(right + 1)):
                    across = x * step_um - column * step_um
                    down = min(y_um - above_um[column], below_um[column] - y_um)
                    squares[column] = across * across + down * down
                    least = min(least, squares[column])
                needed = np.sqrt(least) / step_um + 2
                if needed <= reach or reach >= width:
                    break
                reach = int(min(needed + 1, 4 * reach))
            tied = least + _TIE * (least + step_um * step_um)
            while squares[left] > tied:
                left += 1
            while squares[right] > tied:
                right -= 1
            distances[i], bounds[i, 0], bounds[i, 1] = np.sqrt(least), left, right
        gap //= 2
