from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.color import rgb2gray, rgb2hed
from skimage.segmentation import morphsnakes

from scanvar_runner.cohort.frame import cut_frame, tissue_box
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.colour.density import RGB_FROM_HED, from_density
from scanvar_runner.segmentation.chan_vese import chan_vese
from scanvar_runner.segmentation.hac import _grey, hac
from scanvar_runner.segmentation.hct import blurred, hct

GLASS = np.array([240.0, 236.0, 241.0])


def oracle(image, seed, iterations, smoothing):
    """scikit-image as in a fresh process, where its smoothing has not yet alternated."""
    grow, shrink = morphsnakes.inf_sup, morphsnakes.sup_inf
    fresh = morphsnakes._fcycle([lambda u: shrink(grow(u)), lambda u: grow(shrink(u))])
    with patch.object(morphsnakes, "_curvop", fresh):
        return morphsnakes.morphological_chan_vese(image, iterations, seed, smoothing) > 0


def relief(rng, shape):
    coarse = rng.random((shape[0] // 8 + 2, shape[1] // 8 + 2))
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


IMAGES = {
    "noise": lambda rng, shape: rng.normal(size=shape),
    "blobs": lambda rng, shape: relief(rng, shape) + rng.normal(0, 0.1, shape),
    "three levels": lambda rng, shape: rng.integers(0, 3, shape) / 10,
    "flat": lambda rng, shape: np.full(shape, rng.random()),
    "black": lambda rng, shape: np.zeros(shape),
}
SEEDS = {
    "blobs": lambda rng, shape: relief(rng, shape) > 0.5,
    "noise": lambda rng, shape: rng.random(shape) < rng.random(),
    "half": lambda rng, shape: np.indices(shape)[0] < shape[0] // 2,
    "rim": lambda rng, shape: np.pad(np.zeros(np.subtract(shape, 2), bool), 1, constant_values=1),
    "empty": lambda rng, shape: np.zeros(shape, bool),
    "full": lambda rng, shape: np.ones(shape, bool),
}


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    height=st.integers(2, 31),
    width=st.integers(2, 40) | st.sampled_from([62, 63, 64, 65, 66, 127, 128, 129, 192, 193]),
    image_kind=st.sampled_from(list(IMAGES)),
    seed_kind=st.sampled_from(list(SEEDS)),
    iterations=st.integers(0, 12),
    smoothing=st.integers(0, 5),
    draw=st.integers(0, 2**16),
)
def test_the_contour_is_scikit_images(
    height, width, image_kind, seed_kind, iterations, smoothing, draw
):
    rng = np.random.default_rng(draw)
    image, seed = IMAGES[image_kind](rng, (height, width)), SEEDS[seed_kind](rng, (height, width))
    expected = oracle(image, seed, iterations, smoothing)
    np.testing.assert_array_equal(chan_vese(image, seed, iterations, smoothing), expected)


def test_a_tie_between_the_means_falls_as_in_scikit_image():
    seed = SEEDS["half"](None, (30, 70))
    for level in np.linspace(0.05, 0.95, 19):
        image = np.full(seed.shape, level)
        np.testing.assert_array_equal(chan_vese(image, seed, 3, 0), oracle(image, seed, 3, 0))


def test_stopping_early_in_a_cycle_ends_on_the_right_mask():
    rng = np.random.default_rng(0)
    image, seed = IMAGES["blobs"](rng, (40, 70)), SEEDS["blobs"](rng, (40, 70))
    even, odd = (oracle(image, seed, iterations, 1) for iterations in (60, 61))
    assert (even != odd).any()
    np.testing.assert_array_equal(chan_vese(image, seed, 60, 1), even)
    np.testing.assert_array_equal(chan_vese(image, seed, 61, 1), odd)
    np.testing.assert_array_equal(chan_vese(image, seed, 10**9, 1), even)


def test_calls_leave_no_trace_on_their_inputs_or_each_other():
    rng = np.random.default_rng(1)
    image, seed = rng.random((70, 33)).T, (rng.random((70, 33)) < 0.5).T
    before = image.copy(), seed.copy()
    with ThreadPoolExecutor(2) as pool:
        masks = list(pool.map(lambda _: chan_vese(image, seed, 1, 1), range(4)))
    for mask in masks:
        np.testing.assert_array_equal(mask, oracle(*before, 1, 1))
    np.testing.assert_array_equal((image, seed), before)


def test_a_seed_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="seed"):
        chan_vese(np.zeros((4, 4)), np.ones((4, 70), bool), 1, 1)


def slide():
    """A node in fat that reaches every edge, and the node's mask."""
    rng = np.random.default_rng(2)
    y, x = np.ogrid[:70, :101]
    node = np.hypot(y - 34, (x - 45) / 1.3) < 24
    fat = (x + y > 25) & (x - y < 80)
    amounts = np.dstack([np.where(node, 1.2, 0.02 * fat), np.where(node, 0.4, 0.25 * fat)])
    return from_density(
        amounts * rng.gamma(9, 1 / 9, amounts.shape) @ RGB_FROM_HED[:2], GLASS
    ), node


def framed(rgb, scanned=None, margin_px=8):
    size = rgb.shape[1::-1]
    scanned = np.ones(rgb.shape[:2], bool) if scanned is None else scanned
    overview = Overview(rgb, scanned, Geometry(size, (0, 0, *size), (32, 32), "manifest", size))
    return cut_frame(overview, tissue_box(overview), margin_px)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize(
    ("channel", "view"), [("grey", rgb2gray), ("haematoxylin", lambda rgb: rgb2hed(rgb)[..., 0])]
)
def test_hac_evolves_hcts_mask_onto_the_node(channel, view):
    rgb, node = slide()
    frame = framed(rgb, margin_px=None)
    mask = hac(frame, 20, 3, channel)
    np.testing.assert_array_equal(mask, oracle(view(blurred(rgb)), hct(frame), 20, 3))
    assert dice(mask, node) > max(0.95, dice(hct(frame), node))


def test_a_blank_scan_gives_an_empty_mask():
    noise = np.random.default_rng(3).integers(-2, 3, (50, 70, 3))
    mask = hac(framed((GLASS + noise).astype(np.uint8)), 150, 10, "grey")
    np.testing.assert_array_equal(mask, np.zeros((50, 70), bool), strict=True)


def margin_dice(frame, margin_is_scanned):
    """Between the masks of a scan with and without 60 px more around it."""
    rgb = np.pad(frame.rgb, [(60, 60), (60, 60), (0, 0)])
    rgb[np.pad(~frame.scanned, 60, constant_values=True)] = frame.glass
    plain = framed(frame.rgb, frame.scanned)
    wide = framed(rgb, np.pad(frame.scanned, 60, constant_values=margin_is_scanned))
    masks = [each.paste(hac(each, 150, 10, "grey")) for each in (plain, wide)]
    return dice(np.pad(masks[0], 60), masks[1])


@pytest.mark.parametrize("margin_is_scanned", [False, True])
def test_a_margin_does_not_move_the_mask(margin_is_scanned):
    assert margin_dice(framed(slide()[0], margin_px=None), margin_is_scanned) > 0.98


@pytest.mark.parametrize(("name", "mpp"), [("091", 18), ("101", 41), ("110", 37)])
def test_real_nodes(real_data, name, mpp):
    overview = read_overview(real_data / f"nodes/tumor_{name}.png", 32, mpp, ScannerSettings())
    frame = cut_frame(overview, tissue_box(overview), None)
    expected = oracle(rgb2gray(blurred(frame.rgb)), hct(frame), 4, 3)
    np.testing.assert_array_equal(hac(frame, 4, 3, "grey"), expected)
    assert min(margin_dice(frame, False), margin_dice(frame, True)) > 0.98


@pytest.mark.parametrize("smoothing", [1, 2, 3])
def test_a_tall_contour_whose_parts_settle_at_different_times_is_scikit_images(smoothing):
    rng = np.random.default_rng(smoothing)
    image, seed = IMAGES["blobs"](rng, (300, 24)), SEEDS["blobs"](rng, (300, 24))
    expected = oracle(image, seed, 25, smoothing)
    np.testing.assert_array_equal(chan_vese(image, seed, 25, smoothing), expected)


def test_grey_in_bands_is_scikit_images():
    rgb = np.random.default_rng(0).integers(0, 256, (301, 250, 3), np.uint8)
    np.testing.assert_array_equal(_grey(rgb), rgb2gray(rgb))
