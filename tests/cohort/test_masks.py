"""Masks in the forms that tools save."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from slide_files import blob, inside, picture, shrink, write_image

from scanvar_runner.cohort.annotations.reader import read_annotation
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.errors import UserError

RINGS = [blob(120, 100, 66), blob(260, 150, 30)]
RGB = picture(RINGS, (320, 240))
IDS = (inside(RINGS[:1], (320, 240)) + 2 * inside(RINGS[1:], (320, 240))).astype(np.uint8)
ONES = np.minimum(IDS, 1)
EXPECTED = inside(RINGS, (64, 48), step=5)
GEOMETRY = Geometry((320, 240), (0, 0, 320, 240), (6.4, 6.4), "file", (64, 48))
OVERVIEW = Overview(shrink(RGB, 5), np.ones((48, 64), bool), GEOMETRY)


def read(path, overview=OVERVIEW, is_prediction=False, **labels):
    return read_annotation(
        Reading("", path),
        overview,
        Labels(**labels),
        ScannerSettings(),
        is_prediction=is_prediction,
    )


def coloured(*colours):
    return np.array(colours, np.uint8)[IDS]


def indexed(indices, *colours, **options):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return lambda path: image.save(path, **options)


def pixels(array, **options):
    return lambda path: write_image(path, array, **options)


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (200, 0, 0), (0, 0, 90)
EXACT = {
    "ones.png": pixels(ONES),
    "255.png": pixels(ONES * 255),
    "bits.png": pixels(ONES > 0),
    "wide.png": pixels(ONES.astype(np.uint16) * 256),
    "rgb.png": pixels(coloured(BLACK, BLUE, BLUE)),
    "rgb ones.bmp": pixels(np.dstack([ONES] * 3)),
    "on white.png": pixels(coloured(WHITE, RED, RED)),
    "opaque.png": pixels(coloured((*BLACK, 255), (*WHITE, 255), (*WHITE, 255))),
    "on clear.png": pixels(coloured((*WHITE, 0), (*RED, 128), (*RED, 128))),
    "faint overlay.png": pixels(coloured((*BLACK, 0), (*WHITE, 90), (*WHITE, 90))),
    "alpha only.png": pixels(coloured((*BLACK, 0), (*BLACK, 255), (*BLACK, 255))),
    "palette.png": indexed(ONES, BLACK, RED, BLUE),
    "palette on white.png": indexed(ONES, WHITE, RED, BLUE),
    "palette with black class.png": indexed(2 * ONES, WHITE, RED, BLACK),
    "palette on purple.png": indexed(ONES, (68, 1, 84), RED, BLUE),
    "palette reordered.png": indexed(1 - ONES, RED, BLACK),
    "imagej.png": indexed(ONES * 255, *np.repeat(np.arange(256)[::-1], 3)),
    "imagej.tif": tiff(ONES * 255, imagej=True, photometric="miniswhite"),
    "imagej wide.tif": tiff(ONES.astype(np.uint16), photometric="miniswhite"),
    "palette all black.png": indexed(ONES, BLACK, BLACK),
    "palette reversed.png": indexed(1 - ONES, WHITE, BLACK),
    "palette clear.gif": indexed(1 - ONES, RED, BLUE, transparency=1),
    "bits.tif": tiff(ONES > 0),
    "fax.tif": pixels(ONES > 0, compression="group4"),
    "wide.tif": tiff(ONES.astype(np.int32) * 70_000, compression="zlib"),
    "tiles.tif": tiff(ONES, tile=(32, 32), compression="lzw"),
    "float.tif": tiff(ONES.astype(np.float32)),
    "coarse.png": pixels(EXPECTED),
}
SMOOTH = cv2.GaussianBlur(ONES * 255, (0, 0), 1)
CLOSE = {
    "ringing.jpg": pixels(ONES * 255, quality=40),
    "red.jpg": pixels(coloured(BLACK, RED, RED), quality=70),
    "smoothed.png": pixels(SMOOTH),
    "shrunk.png": pixels(cv2.resize(ONES * 255, (107, 80), interpolation=cv2.INTER_AREA)),
    "fractions.tif": tiff(SMOOTH / np.float32(255)),
}


@pytest.mark.parametrize("name", EXACT)
def test_forms_that_give_the_very_mask(tmp_path, name):
    EXACT[name](tmp_path / name)
    found = read(tmp_path / name, include=("node",))
    assert np.array_equal(found.mask, EXPECTED)
    assert (found.warnings, found.unscanned_mm2) == ((), 0)


@pytest.mark.parametrize("name", CLOSE)
def test_blurred_forms_keep_their_area(tmp_path, name):
    CLOSE[name](tmp_path / name)
    found = read(tmp_path / name).mask
    assert (found != EXPECTED).sum() < 0.05 * EXPECTED.sum()
    assert found.sum() == pytest.approx(EXPECTED.sum(), rel=0.015)


def test_ringing_is_ignored_after_conversion_to_png(tmp_path):
    Image.open(write_image(tmp_path / "a.jpg", ONES * 255)).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png").mask, EXPECTED)


def test_hundreds_of_instances_are_not_shades(tmp_path):
    ids = np.kron(np.arange(12 * 16).reshape(12, 16) + 1, np.pad(np.ones((3, 3)), (0, 1)))
    found = read(write_image(tmp_path / "a.png", ids.astype(np.uint8)), is_prediction=True)
    assert np.array_equal(found.mask, ids > 0)


def test_probabilities_count_from_a_half(tmp_path):
    shades = cv2.GaussianBlur(ONES * np.float32(250), (0, 0), 3) + np.linspace(2, 5, 320)
    found = read(write_image(tmp_path / "a.png", shades.astype(np.uint8)), is_prediction=True)
    assert found.mask.sum() == pytest.approx(EXPECTED.sum(), rel=0.02)


def test_classes_have_to_be_chosen(tmp_path):
    classes = ONES.copy()
    classes[80:120, 100:140], classes[145:155, 250:260] = 2, 2
    classes[:10, :10] = 1
    path = write_image(tmp_path / "a.png", classes)
    with pytest.raises(UserError, match=r"'1' in .*'2' in .*labels\.include"):
        read(path)
    assert read(path, include=("2",)).mask.sum() == 68


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("value", [0, 255])
def test_a_flat_mask_is_nothing_or_everything(tmp_path, suffix, value):
    found = read(write_image(tmp_path / f"a{suffix}", np.full((48, 64), value, np.uint8)))
    assert found.mask.mean() == value / 255


@pytest.mark.parametrize("orientation", [2, 6, 7])
def test_orientation_is_applied(tmp_path, orientation):
    stored = {2: ONES[:, ::-1], 6: np.rot90(ONES), 7: ONES[::-1, ::-1].T}[orientation]
    exif = Image.Exif()
    exif[274] = orientation
    assert np.array_equal(read(write_image(tmp_path / "a.png", stored, exif=exif)).mask, EXPECTED)


def test_a_mask_of_the_plane_reports_what_lies_outside_the_box(tmp_path):
    geometry = Geometry((400, 1000), (80, 500, 320, 240), (6.4, 6.4), "file", (64, 48))
    plane = np.pad(ONES, ((500, 260), (80, 0)))
    plane[100:150, 20:70] = 1
    found = read(
        write_image(tmp_path / "a.png", plane), Overview(OVERVIEW.rgb, OVERVIEW.scanned, geometry)
    )
    assert np.array_equal(found.mask, EXPECTED)
    assert found.unscanned_mm2 == pytest.approx((50 * 0.0064) ** 2, rel=0.05)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("cropped.png", ONES[:, :310], "aspect ratio"),
        ("turned.png", ONES.T, "aspect ratio"),
        ("inverted.png", 255 - ONES * 255, "inverted"),
        ("colour map.png", coloured((68, 1, 84), RED, RED), "no one meaning"),
        ("slide.png", RGB, "no one meaning|looks like a picture"),
        ("slide.jpg", RGB, "looks like a picture"),
        ("ones.jpg", ONES * 4, "lost in noise"),
        ("logits.tif", ONES - np.float32(0.5), "negative"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, name, array, cause):
    with pytest.raises(UserError, match=cause):
        read(write_image(tmp_path / name, array))


def test_an_inverted_prediction_is_refused_turned_or_scored_as_it_lies(tmp_path):
    path = write_image(tmp_path / "a.png", 1 - ONES)
    with pytest.raises(UserError, match=r"inverted.*labels\.prediction_include=\[0\]"):
        read(path, is_prediction=True)
    assert np.array_equal(read(path, is_prediction=True, prediction_include=("0",)).mask, EXPECTED)
    found = read(path, is_prediction=True, misfit="warn")
    assert np.array_equal(found.mask, ~EXPECTED)
    assert "inverted" in found.warnings[0]


def test_an_inverted_mask_is_refused_where_tissue_reaches_the_rim(tmp_path):
    rings = [blob(20, 100, 66)]
    overview = Overview(shrink(picture(rings, (320, 240)), 5), OVERVIEW.scanned, GEOMETRY)
    path = write_image(tmp_path / "a.png", ~inside(rings, (320, 240)))
    with pytest.raises(UserError, match="inverted"):
        read(path, overview)
    assert np.array_equal(read(path, overview, include=("0",)).mask, inside(rings, (64, 48), 5))
