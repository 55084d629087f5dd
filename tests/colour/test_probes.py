import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2ycbcr

from scanvar_runner.colour.density import WHITE
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.probes import Blur, Density, Greyscale, Hue, Jpeg

RGB = np.random.default_rng(0).integers(90, 170, (40, 56, 3), np.uint8)
GLASS = np.array([240.0, 232.0, 238.0])


def test_greyscale_is_rec_601_luminance_in_every_channel():
    grey = Greyscale().changed(RGB, WHITE)
    assert np.abs(grey - (RGB @ [0.299, 0.587, 0.114])[..., None]).max() <= 0.51
    assert (grey == grey[..., :1]).all()


@pytest.mark.parametrize("strength", [0.4, 1.0, 2.5])
def test_density_is_scaled_against_the_glass(strength):
    expected = GLASS * (RGB / GLASS) ** strength
    assert np.abs(Density(strength).changed(RGB, GLASS) - expected).max() <= 0.51


@pytest.mark.parametrize("degrees", [-20, 0, 90])
def test_hue_turns_the_chroma_and_keeps_the_luminance(degrees):
    before, after = (rgb2ycbcr(rgb) for rgb in (RGB, Hue(degrees).changed(RGB, WHITE)))
    assert np.abs(after[..., 0] - before[..., 0]).max() < 0.6
    old, new = ((ycc[..., 1:] - 128) @ [1, 1j] for ycc in (before, after))
    assert np.abs(new - old * np.exp(1j * np.radians(degrees))).max() < 1


def test_blur_and_jpeg_match_other_libraries():
    blurred = ndimage.gaussian_filter(RGB.astype(float), (2, 2, 0), mode="mirror")
    assert np.abs(Blur(2).changed(RGB, WHITE) - blurred).max() < 1.5
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, "jpeg", quality=30)
    assert np.abs(Jpeg(30).changed(RGB, WHITE) - np.asarray(Image.open(file), float)).mean() < 0.5


@pytest.mark.parametrize("probe", [Greyscale(), Density(2), Hue(30), Blur(3), Jpeg(10)])
def test_unscanned_pixels_stay_glass_and_the_original_stays_whole(probe):
    scanned = np.arange(56) < np.full((40, 1), 30)
    picture = Picture(np.where(scanned[..., None], RGB, GLASS).astype(np.uint8), scanned, GLASS)
    original = picture.rgb.copy()
    probed = probe.apply(picture)
    assert (probed.rgb[~scanned] == probed.glass).all()
    assert (probed.rgb[scanned] != original[scanned]).any()
    assert (picture.rgb == original).all()
