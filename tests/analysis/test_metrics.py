import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import f1_score, matthews_corrcoef

from scanvar_runner.analysis.metrics import Extent, score
from scanvar_runner.analysis.nearest import nearest_um


def scored(truth, predicted, spacing=(32.0, 32.0), area_factor=1):
    area_mm2 = area_factor * truth.size * spacing[0] * spacing[1] / 1e6
    return score(truth, predicted, spacing, Extent(area_mm2, diagonal_um=12345.0))


def blobs(rng, shape):
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.5, 4))
    return field > np.quantile(field, rng.uniform(0.2, 0.95))


def square(left, top, side, shape=(60, 80)):
    mask = np.zeros(shape, bool)
    mask[top : top + side, left : left + side] = True
    return mask


@pytest.mark.parametrize("seed", range(25))
def test_matches_scikit_learn_and_distance_transforms(seed):
    rng = np.random.default_rng(seed)
    shape, spacing = rng.integers(8, 90, 2), tuple(rng.uniform(1, 40, 2))
    truth, predicted = blobs(rng, shape), blobs(rng, shape)
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (truth, predicted)]
    directed = [
        ndimage.distance_transform_edt(~to, sampling=spacing[::-1])[start]
        for start, to in (edges, edges[::-1])
    ]
    found = scored(truth, predicted, spacing)
    assert found.mcc == pytest.approx(matthews_corrcoef(truth.ravel(), predicted.ravel()))
    assert found.dice == pytest.approx(f1_score(truth.ravel(), predicted.ravel()))
    assert found.hd_um == pytest.approx(max(d.max() for d in directed))
    assert found.hd95_um == pytest.approx(max(np.percentile(d, 95) for d in directed))
    assert found.true_nodes == ndimage.label(truth, np.ones((3, 3)))[1]


def test_a_shifted_square_has_known_scores():
    found = scored(square(10, 10, 20), square(13, 14, 20))
    assert found.hd_um == pytest.approx(5 * 32)
    assert found.dice == pytest.approx(17 * 16 / 400)
    assert found.true_mm2 == pytest.approx(400 * 0.032**2)


def test_distance_is_between_boundaries_so_a_hole_counts():
    whole = square(10, 10, 21)
    assert scored(whole, whole & ~square(20, 20, 1)).hd_um == pytest.approx(9 * 32)


def test_large_masks_do_not_overflow():
    truth, predicted = square(0, 0, 2000, (3000, 3000)), square(500, 0, 2000, (3000, 3000))
    assert scored(truth, predicted).mcc == pytest.approx((3 * 4 - 1 * 1) / (4 * 5))


def test_empty_and_full_masks():
    empty, full, node = square(0, 0, 0), square(0, 0, 99), square(5, 5, 9)
    for same in (empty, full):
        found = scored(same, same)
        assert (found.mcc, found.dice, found.hd_um, found.missed) == (1, 1, 0, False)
    for truth, predicted in ((node, empty), (empty, node)):
        found = scored(truth, predicted)
        assert (found.mcc, found.dice, found.missed) == (0, 0, True)
        assert found.hd_um == found.hd95_um == 12345
    assert scored(node, full).mcc == 0


def test_true_negatives_count_up_to_the_slides_largest_area():
    truth, predicted = square(10, 10, 30), square(20, 15, 30)
    wide = [np.pad(mask, ((0, 60), (0, 80))) for mask in (truth, predicted)]
    assert scored(truth, predicted, area_factor=4).mcc == pytest.approx(scored(*wide).mcc)
    assert scored(truth, predicted).mcc < scored(*wide).mcc - 0.03


def test_nodes_are_found_missed_and_false():
    truth = square(0, 0, 10) | square(20, 0, 10) | square(40, 0, 10)
    predicted = square(1, 1, 9) | square(20, 0, 3) | square(0, 40, 5) | square(20, 40, 5)
    found = scored(truth, predicted)
    assert (found.true_nodes, found.pred_nodes) == (3, 4)
    assert (found.found_nodes, found.false_nodes) == (1, 2)


@pytest.mark.parametrize("filled", [0.001, 0.02, 0.5])
@pytest.mark.parametrize("spacing", [(32.0, 32.0), (3.1, 40.7)])
def test_every_pixel_finds_its_nearest_target_however_far(filled, spacing):
    targets = np.random.default_rng(0).random((30, 400)) < filled
    found = nearest_um(np.arange(targets.size), np.flatnonzero(targets), 400, *spacing)
    expected = ndimage.distance_transform_edt(~targets, sampling=spacing[::-1])
    np.testing.assert_allclose(found, expected.ravel())


@pytest.mark.parametrize("seed", range(5))
def test_what_lies_under_ignored_pixels_has_no_bearing(seed):
    rng = np.random.default_rng(seed)
    truth, predicted, ignored, noise = (blobs(rng, (60, 80)) for _ in range(4))
    extent = Extent((~ignored).sum() * 0.032**2, 12345.0)
    found = score(truth, predicted, (32, 32), extent, ignored)
    assert found.mcc == pytest.approx(matthews_corrcoef(truth[~ignored], predicted[~ignored]))
    assert found.false_mm2 == pytest.approx((predicted & ~truth & ~ignored).sum() * 0.032**2)
    changed = truth ^ (noise & ignored), predicted ^ (~noise & ignored)
    assert score(*changed, (32, 32), extent, ignored) == found


def test_an_ignored_area_makes_no_boundary_and_joins_no_nodes():
    truth = square(5, 10, 20) | square(40, 10, 20)
    ignored = square(12, 17, 6)
    ignored[26:] = True
    found = score(truth, truth & ~square(5, 10, 1), (32, 32), Extent(5, 12345.0), ignored)
    assert (found.true_nodes, found.pred_nodes, found.hd_um, found.hd95_um) == (2, 2, 32, 0)
