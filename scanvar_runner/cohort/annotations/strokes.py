"""Joining the strokes of a pen into outlines."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from scanvar_runner.cohort.annotations.shapes import Drawing, Shape

CLOSING_GAP = 0.2  # of a line's length; ends that are nearer were meant to meet
STRAIGHT_GAP = 0.9  # of its length; a line whose ends are further apart encloses nothing
_NEIGHBOURS = 8


def is_stroke(points: np.ndarray) -> bool:
    """For formats that do not say. A polygon's last edge is much like its others."""
    return len(points) == 2 or (len(points) > 2 and _gap(points) > 1.5 * _steps(points).max())


def with_strokes_joined(drawing: Drawing) -> Drawing:
    """Lines that go round something become areas, straight ones are skipped, others stay open."""
    shapes = [shape for shape in drawing.shapes if not shape.is_open]
    by_pen = defaultdict(list)
    for shape in drawing.shapes:
        if shape.is_open:
            by_pen[shape.group, shape.is_negative].append(shape)
    for strokes in by_pen.values():
        for line in _joined(strokes):
            gap, length = _gap(line.outer), _steps(line.outer).sum()
            if gap >= STRAIGHT_GAP * length:
                drawing.skipped["straight line"] += 1
            else:
                shapes.append(replace(line, is_open=bool(gap > CLOSING_GAP * length)))
    return replace(drawing, shapes=shapes)


def _joined(strokes: list[Shape]) -> Iterator[Shape]:
    """Stroke i has the ends 2i and 2i + 1."""
    partner = _paired_ends(strokes)
    done: set[int] = set()
    # Loose ends come first, so that an open chain is walked from its beginning.
    for start in sorted(range(2 * len(strokes)), key=lambda end: end in partner):
        chain = []
        end: int | None = start
        while end is not None and end // 2 not in done:
            done.add(end // 2)
            chain.append((strokes[end // 2], -1 if end % 2 else 1))
            end = partner.get(end ^ 1)
        if chain:
            outer = np.concatenate([stroke.outer[::direction] for stroke, direction in chain])
            title = next((stroke.title for stroke, _ in chain if stroke.title), "")
            yield replace(chain[0][0], outer=outer, title=title)


def _paired_ends(strokes: list[Shape]) -> dict[int, int]:
    """Nearest first. An end may pair with the other end of its own stroke."""
    ends = np.concatenate([stroke.outer[[0, -1]] for stroke in strokes])
    lengths = np.repeat([_steps(stroke.outer).sum() for stroke in strokes], 2)
    gaps, others = KDTree(ends).query(ends, min(_NEIGHBOURS, len(ends)))
    is_near = gaps <= CLOSING_GAP * (lengths[:, None] + lengths[others]) / 2
    firsts, seconds = np.nonzero(is_near)[0].tolist(), others[is_near].tolist()
    pairs = zip(gaps[is_near], firsts, seconds, strict=True)
    partner: dict[int, int] = {}
    for _, first, second in sorted(pairs, key=lambda p: (p[0], p[1] // 2 != p[2] // 2)):
        if first != second and first not in partner and second not in partner:
            partner[first], partner[second] = second, first
    return partner


def _steps(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def _gap(points: np.ndarray) -> float:
    return float(np.linalg.norm(points[-1] - points[0]))
