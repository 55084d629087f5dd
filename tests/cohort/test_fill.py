"""The rasteriser against shapely."""

import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from slide_files import box, inside

from scanvar_runner.cohort.annotations import fill
from scanvar_runner.cohort.annotations.fill import Grid, fill_shapes
from scanvar_runner.cohort.annotations.shapes import Shape

GRID = Grid((0, 0), (1, 1), (40, 30))
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def filled(*rings):
    return fill_shapes([Shape("node", np.array(ring, float)) for ring in rings], GRID)


def star(rng):
    """A simple polygon, often concave and often over the edge."""
    count = rng.integers(4, 30)
    angles = (np.arange(count) + rng.random(count) * 0.9) * 2 * np.pi / count
    spokes = np.column_stack([np.cos(angles), np.sin(angles)])
    return rng.uniform(-10, 50, 2) + spokes * rng.uniform(0.1, 30, (count, 1))


@SEEDED
@given(st.integers(0, 2**32))
def test_shapes_with_holes_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    grid = Grid(tuple(rng.uniform(-5, 5, 2)), tuple(rng.uniform(0.5, 2, 2)), (40, 30))
    shapes = [Shape("node", star(rng), (star(rng), star(rng)[::-1])) for _ in range(3)]
    area = shapely.union_all(
        [shapely.Polygon(s.outer) - shapely.union(*map(shapely.Polygon, s.holes)) for s in shapes]
    )
    y, x = np.indices((30, 40)) + 0.5
    centres = (grid.corner[0] + x * grid.step[0], grid.corner[1] + y * grid.step[1])
    assert np.array_equal(fill_shapes(shapes, grid), shapely.contains_xy(area, *centres))


@SEEDED
@given(st.lists(st.tuples(st.floats(-1e10, 1e10), st.floats(-50, 50)), min_size=3, max_size=12))
def test_where_a_ring_starts_does_not_matter(points):
    assert np.array_equal(filled(points), filled(np.roll(points, 1, axis=0)))


def test_neighbours_share_no_pixel_and_lose_none():
    left, right = filled(box(2.5, 2.5, 10.5, 12.5)), filled(box(10.5, 2.5, 20.5, 12.5))
    assert (left.sum(), right.sum(), (left & right).sum()) == (80, 100, 0)


def test_both_lobes_of_a_figure_of_eight_are_kept():
    lobes = [[(0, 0), (20, 10), (0, 20)], [(40, 0), (20, 10), (40, 20)]]
    assert np.array_equal(filled([(0, 0), (40, 20), (40, 0), (0, 20)]), inside(lobes, (40, 30)))


def test_a_pen_that_goes_round_twice_leaves_no_hole():
    assert filled([*box(2, 2, 22, 12), *box(2, 2, 22, 12)]).sum() == 200


def test_batches_of_edges_add_up(monkeypatch):
    monkeypatch.setattr(fill, "_CROSSINGS_AT_ONCE", 40)
    ring = star(np.random.default_rng(1))
    assert np.array_equal(filled(ring), inside([ring], (40, 30)))
