"""Regions of every format equal those cut from the whole image."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import openslide
import pytest
import slide_files as files
import tifffile
from PIL import Image, ImageOps
from scipy import ndimage

from scanvar_runner.cohort.slides.regions import open_regions
from scanvar_runner.errors import UserError

SIDE = 96


def texture(width, height, blur=1.5):
    noise = np.random.default_rng(0).normal(size=(height, width, 3))
    smooth = cv2.GaussianBlur(noise, (0, 0), blur)
    return (150 + 30 * smooth / smooth.std()).clip(20, 255).astype(np.uint8)


def written(path, pixels, **options):
    tifffile.imwrite(path, pixels, **options)
    return path


RGB = texture(640, 576)
DEEP = np.rint(RGB * (4095 / 255)).astype(np.uint16)
LOSSLESS = {
    "aperio": lambda folder: files.write_svs(folder / "a.svs", RGB, 4.0),
    "mirax": lambda folder: files.write_mrxs(folder / "a.mrxs", RGB, 4.0, (0, 0), (12, 12)),
    "philips": lambda folder: files.write_philips(folder / "a.tiff", RGB, 4.0),
    "dicom": lambda folder: files.write_dicom(folder / "a", RGB, (4.0, 4.0)),
    "generic-tiff": lambda folder: files.write_tiff(folder / "a.tif", RGB, (4.0, 4.0)),
    "png": lambda folder: files.write_image(folder / "a.png", RGB),
    "bmp": lambda folder: files.write_image(folder / "a.bmp", RGB),
    "raw": lambda folder: written(folder / "a.tif", RGB),
    "strips": lambda folder: written(folder / "a.tif", RGB, compression="zlib", rowsperstrip=7),
    "12 bits": lambda folder: written(folder / "a.ome.tif", DEEP, tile=(48, 80)),
    "planes": lambda folder: written(
        folder / "a.ome.tif", np.moveaxis(RGB, 2, 0), photometric="rgb", tile=(64, 64)
    ),
}


def placed(x, y, scale=1.0, degrees=0.0):
    """The matrix of a region whose outer corner is at (x, y), counted in pixel edges."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    return np.array([[cos, -sin, x + (cos - sin - 1) / 2], [sin, cos, y + (cos + sin - 1) / 2]])


def read(path, matrix, side=SIDE, **options):
    with open_regions(path, **options) as regions:
        return regions.read(matrix, side)


def warped(rgb, matrix, side=SIDE, scale=1):
    """By SciPy's splines, as the mean of points whose spread makes up a pixel's greater area."""
    fine = 4 if scale > 1 else 1
    span = np.sqrt((1 - scale**-2) * 16 / 15) if scale > 1 else 0
    steps = (np.arange(side)[:, None] + span * ((np.arange(fine) + 0.5) / fine - 0.5)).ravel()
    x, y = np.meshgrid(steps, steps)
    places = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)[::-1]
    planes = [ndimage.map_coordinates(one, places, float) for one in np.moveaxis(rgb, 2, 0)]
    return np.dstack(planes).reshape(side, fine, side, fine, 3).mean(axis=(1, 3))


def difference(first, second):
    return np.abs(np.asarray(first, float) - second)


@pytest.mark.parametrize("form", LOSSLESS)
def test_every_format_gives_the_pixels_of_the_whole_image(tmp_path, form):
    with open_regions(LOSSLESS[form](tmp_path)) as regions:
        for x, y in [(0, 0), (201, 233), (544, 480)]:
            rgb, recorded = regions.read(placed(x, y), SIDE)
            np.testing.assert_array_equal(rgb, RGB[y : y + SIDE, x : x + SIDE])
            assert recorded.all()
        for scale in (2, 4):
            rgb, _ = regions.read(placed(200, 120, scale), SIDE)
            assert difference(rgb, files.shrink(RGB[120:, 200:], scale)[:SIDE, :SIDE]).max() <= 1
        turned = placed(250.3, 180.6, degrees=25)
        assert difference(regions.read(turned, SIDE)[0], warped(RGB, turned)).mean() < 0.8


@pytest.mark.parametrize("scale", [0.6, 1.09, 1.5, 1.9, 2.2, 3.3])
def test_any_scale_is_the_mean_over_each_pixel(tmp_path, scale):
    matrix = placed(250.3, 60.6, scale, 20)
    rgb, recorded = read(files.write_image(tmp_path / "a.png", RGB), matrix)
    expected = warped(RGB, matrix, scale=scale)
    assert recorded.all()
    assert difference(rgb, expected).mean() < (0.7 if scale < 2 else 1.5)
    assert rgb.std() == pytest.approx(expected.std(), rel=0.015)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_regions_are_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = files.write_image(tmp_path / "a.png", RGB[:200, :300], exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    with open_regions(path) as regions:
        assert regions.size_px == upright.shape[1::-1]
        rgb, _ = regions.read(placed(31, 50), SIDE)
    np.testing.assert_array_equal(rgb, upright[50:, 31:][:SIDE, :SIDE])


@pytest.mark.parametrize(
    "matrix", [placed(-20, -30), placed(10.4, -30.3, 1.4, 15), placed(-900, 0)]
)
def test_what_was_not_recorded_is_white_and_leaves_no_fringe(tmp_path, matrix):
    flat = np.full((256, 256, 3), files.TISSUE, np.uint8)
    rgb, recorded = read(
        files.write_tiff(tmp_path / "a.tif", flat, (4, 4), missing={(1, 0)}), matrix
    )
    y, x = np.mgrid[:SIDE, :SIDE]
    x, y = np.tensordot(matrix, [x, y, np.ones_like(x)], 1) + 0.5
    expected = (x > 0) & (y > 0) & ~((x // 64 == 1) & (y < 64))
    assert (recorded != expected).sum() <= 4
    assert (rgb[~recorded] == 255).all()
    assert (difference(rgb[recorded], files.TISSUE) <= 1).all()


LABELS = np.random.default_rng(0).integers(0, 5, (300, 400), np.uint8)


@pytest.mark.parametrize(
    "options",
    [{}, {"tile": (64, 64)}, {"photometric": "miniswhite"}, {"dtype": np.int32}],
    ids=str,
)
def test_a_mask_gives_the_nearest_stored_sample(tmp_path, options):
    labels = LABELS.astype(options.get("dtype", np.uint8))
    matrix = placed(330.3, 100.2, 1.7, 20)
    samples, on_image = read(written(tmp_path / "a.tif", labels, **options), matrix, is_mask=True)
    swapped = matrix[::-1][:, [1, 0, 2]]
    expected = ndimage.affine_transform(
        labels + 1, swapped, output_shape=(SIDE, SIDE), order=0, mode="grid-constant"
    )
    assert samples.dtype == labels.dtype
    assert 0.3 < on_image.mean() < 0.9
    np.testing.assert_array_equal(samples[..., 0] + on_image, expected)
