import cv2
import numpy as np
import pytest
from frames import frame_of, synthetic_scan
from PIL import Image
from scipy import ndimage
from skimage import color, filters, morphology

from scanvar_runner.segmentation.hct import _above_otsu, haematoxylin, hct


def reference(frame):
    stain = color.rgb2hed(cv2.GaussianBlur(frame.rgb, (3, 3), 0))[..., 0]
    mask = frame.scanned & (stain > filters.threshold_otsu(stain))
    mask = ndimage.median_filter(mask, footprint=morphology.disk(2), mode="constant")
    mask = ndimage.binary_dilation(ndimage.binary_fill_holes(mask), np.ones((6, 6)))
    return ndimage.binary_erosion(mask, np.ones((3, 3)))


@pytest.mark.parametrize("margin_px", [8, None])
@pytest.mark.parametrize("scanner", "ABCD")
def test_same_mask_as_scikit_image_and_scipy(scanner, margin_px):
    frame = frame_of(synthetic_scan(1, scanner)[0], margin_px)
    assert hct(frame).any()
    assert np.array_equal(hct(frame), reference(frame))


@pytest.mark.parametrize("seed", range(10))
def test_same_mask_on_patchy_images_that_touch_every_edge(seed):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (6, 6, 3), np.uint8)
    frame = frame_of(cv2.resize(coarse, rng.integers(17, 90, 2)), None)
    assert np.array_equal(hct(frame), reference(frame))


def test_same_mask_on_real_nodes(real_data):
    frame = frame_of(np.array(Image.open(real_data / "nodes/tumor_091.png").convert("RGB")))
    assert np.array_equal(hct(frame), reference(frame))


def test_a_blank_slide_gives_an_empty_mask():
    noise = np.random.default_rng(0).normal(235, 2, (120, 160, 3)).astype(np.uint8)
    assert not hct(frame_of(noise)).any()


@pytest.mark.parametrize("colours", [1, 2, 3, 5])
@pytest.mark.parametrize("seed", range(5))
def test_otsu_is_scikit_images_when_stains_lie_on_the_edges_of_bins(colours, seed):
    rng = np.random.default_rng(seed)
    rgb = rng.integers(0, 256, (colours, 3), np.uint8)[rng.integers(colours, size=(20, 30))]
    stain = haematoxylin(rgb)
    assert np.array_equal(_above_otsu(rgb), stain > filters.threshold_otsu(stain))
