"""Ordinary images, in the forms that cameras and converters save."""

import struct
import tracemalloc
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from slide_files import GLASS, blob, picture, shrink, write_image, write_svs

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides import raster_png
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

RGB = picture([blob(100, 70, 50)], (256, 160))
RGBA = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
PLANES = np.moveaxis(RGB, 2, 0)
WIDE = RGB.astype(np.uint16)
TWELVE_BITS = np.rint(RGB / 255 * 4095).astype(np.uint16)
GREY = RGB[..., 1]


def read(path, mpp=8.0, overview_mpp=32):
    return read_overview(path, overview_mpp, mpp, ScannerSettings())


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def pillow(image, **options):
    return lambda path: image.save(path, **options)


COLOUR = {
    "plain.png": pillow(Image.fromarray(RGB)),
    "plain.bmp": pillow(Image.fromarray(RGB)),
    "lossless.webp": pillow(Image.fromarray(RGB), lossless=True),
    "lossless.jp2": pillow(Image.fromarray(RGB)),
    "alpha.png": pillow(Image.fromarray(RGBA)),
    "palette.png": pillow(Image.fromarray(RGB).quantize(2)),
    "palette.gif": pillow(Image.fromarray(RGB).quantize(2)),
    "palette.bmp": pillow(Image.fromarray(RGB).quantize(2)),
    "palette.tif": pillow(Image.fromarray(RGB).quantize(2)),
    "16.png": lambda path: cv2.imwrite(path, WIDE[..., ::-1] * 257),
    "12-in-16.png": lambda path: cv2.imwrite(path, TWELVE_BITS[..., ::-1]),
    "strips.tif": tiff(RGB, rowsperstrip=7, compression="lzw", predictor=True),
    "raw.tif": tiff(RGB),
    "alpha.tif": tiff(RGBA, tile=(64, 64)),
    "16.tif": tiff(WIDE * 257, tile=(64, 64), photometric="rgb"),
    "12-in-16.tif": tiff(TWELVE_BITS, tile=(64, 64), photometric="rgb"),
    "big-endian.tif": tiff(WIDE * 257 - 100, byteorder=">", photometric="rgb"),
    "float.tif": tiff(RGB / np.float32(255), photometric="rgb"),
    "planes.tif": tiff(PLANES, photometric="rgb", planarconfig="separate"),
    "planes.ome.tif": tiff(PLANES, photometric="rgb", planarconfig="separate", tile=(64, 64)),
    "pages.ome.tif": tiff(PLANES, photometric="minisblack", metadata={"axes": "CYX"}),
}
GREYS = {
    "grey.png": pillow(Image.fromarray(GREY)),
    "alpha.png": pillow(Image.fromarray(GREY).convert("LA")),
    "16.png": pillow(Image.fromarray(WIDE[..., 1] * 257)),
    "tiles.tif": tiff(GREY, tile=(64, 64)),
    "inverted.tif": tiff(255 - GREY, photometric="miniswhite"),
}


@pytest.mark.parametrize("name", COLOUR)
def test_colour_forms_give_one_overview(tmp_path, name):
    COLOUR[name](tmp_path / name)
    assert np.abs(read(tmp_path / name).rgb - shrink(RGB, 4).astype(int)).max() <= 1


@pytest.mark.parametrize("name", GREYS)
def test_grey_forms_give_one_overview(tmp_path, name):
    GREYS[name](tmp_path / name)
    assert np.abs(read(tmp_path / name).rgb - shrink(RGB, 4)[..., 1:2].astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.jpg", pillow(Image.fromarray(RGB[:157, :251]), quality=95)),
        ("progressive.jpg", pillow(Image.fromarray(RGB[:157, :251]), progressive=True)),
        ("cmyk.jpg", pillow(Image.fromarray(RGB[:157, :251]).convert("CMYK"))),
        ("jpeg.ome.tif", tiff(RGB[:157, :251], compression="jpeg", tile=(64, 64))),
    ],
)
def test_lossy_forms_come_close(tmp_path, name, write):
    write(tmp_path / name)
    expected = cv2.resize(RGB[:157, :251], (63, 39), interpolation=cv2.INTER_AREA)
    assert np.abs(read(tmp_path / name).rgb - expected.astype(int)).mean() < 1.5


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png_bands_join_up(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(raster_png, "BLOCK_SIDE_PX", 20)
    ramp = np.add.outer(np.arange(41), np.arange(53))[..., None]
    noisy = (ramp + np.random.default_rng(0).integers(100, 120, (41, 53, 4))).astype(np.uint8)
    image = (
        Image.fromarray(noisy).quantize(13) if mode == "P" else Image.fromarray(noisy).convert(mode)
    )
    image.save(tmp_path / "a.png")
    blocks = list(raster_png.png_blocks(tmp_path / "a.png", None, (0, 0, 53, 41)))
    expected = np.atleast_3d(image.convert("L") if mode == "1" else image)
    assert [block.y for block in blocks] == [0, 7, 14, 21, 28, 35]
    assert np.array_equal(np.concatenate([block.samples for block in blocks]), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_bands_keep_all_sixteen_bits(tmp_path, monkeypatch, channels):
    monkeypatch.setattr(raster_png, "BLOCK_SIDE_PX", 20)
    ramp = 700 * np.add.outer(np.arange(41), np.arange(53))[..., None]
    noisy = (ramp + np.random.default_rng(0).integers(0, 900, (41, 53, channels))).astype(np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(noisy))
    blocks = raster_png.png_blocks(tmp_path / "a.png", None, (0, 0, 53, 41))
    assert np.array_equal(np.concatenate([block.samples for block in blocks]), noisy)


@pytest.mark.parametrize("form", ["alpha", "colour key", "palette"])
def test_transparent_pixels_are_unscanned_whatever_their_colour(tmp_path, form):
    rgba = RGBA.copy()
    rgba[:, 222:] = (0, 255, 0, 0)
    image = Image.fromarray(rgba)
    if form == "colour key":
        image.convert("RGB").save(tmp_path / "a.png", transparency=(0, 255, 0))
    else:
        (image if form == "alpha" else image.quantize(3)).save(tmp_path / "a.png")
    overview = read(tmp_path / "a.png")
    assert np.array_equal(overview.scanned.all(axis=0), np.arange(64) < 56)
    assert np.abs(overview.rgb[:, 50:] - np.array(GLASS)).max() <= 1


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_viewers_do(tmp_path, suffix, orientation):
    image = Image.fromarray(RGB)
    image.getexif()[274] = orientation
    image.save(tmp_path / f"a{suffix}", exif=image.getexif())
    shown = np.asarray(ImageOps.exif_transpose(image))
    overview = read(tmp_path / f"a{suffix}")
    assert overview.geometry.level0_px == shown.shape[1::-1]
    assert np.abs(overview.rgb - shrink(shown, 4).astype(int)).mean() < 1.5


def test_ome_tiff_gives_its_pixel_size_and_its_pyramid_but_not_its_label(tmp_path):
    sizes = {"PhysicalSizeX": 8, "PhysicalSizeY": 4000, "PhysicalSizeYUnit": "nm"}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(RGB, tile=(64, 64), subifds=1, metadata=sizes, resolution=(2000, 2000))
        writer.write(np.full((40, 64, 3), 200, np.uint8), tile=(64, 64), subfiletype=1)
        writer.write(RGB[:150] // 2, metadata={"Name": "label"})
    overview = read(tmp_path / "a.ome.tif", mpp=None)
    assert overview.geometry.mpp == (8, 4)
    assert overview.rgb.shape == (20, 64, 3)
    assert (overview.rgb == 200).all()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.tif", tiff(RGB, imagej=True, resolution=(1 / 8, 1 / 8), metadata={"unit": "um"})),
        ("b.tif", tiff(RGB, resolution=(1250, 1250), resolutionunit="centimeter")),
        ("a.png", pillow(Image.fromarray(RGB), dpi=(3175, 3175))),
    ],
)
def test_pixel_sizes_in_ordinary_images(tmp_path, name, write):
    write(tmp_path / name)
    assert read(tmp_path / name, mpp=None).geometry.mpp == pytest.approx((8, 8))


def test_stacks_and_collections_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "stack.ome.tif", np.stack([GREY] * 5), metadata={"axes": "CYX"})
    with pytest.raises(UserError, match="stack of channels"):
        read(tmp_path / "stack.ome.tif")
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as writer:
        writer.write(RGB)
        writer.write(RGB[:150])
    with pytest.raises(UserError, match="several images"):
        read(tmp_path / "two.ome.tif")


def test_images_beyond_the_limits_are_refused_unread(tmp_path, monkeypatch):
    data = write_image(tmp_path / "a.png", RGB).read_bytes()
    header = b"IHDR" + struct.pack(">II", 900_000, 900_000) + data[24:29]
    (tmp_path / "a.png").write_bytes(
        data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]
    )
    with pytest.raises(UserError, match="over the limit"):
        read(tmp_path / "a.png", mpp=0.05)
    monkeypatch.setattr(limits, "DECODED_BYTES", 100_000)
    tifffile.imwrite(tmp_path / "a.tif", RGB, compression="zlib", rowsperstrip=160)
    for path in (write_image(tmp_path / "a.bmp", RGB), tmp_path / "a.tif"):
        with pytest.raises(UserError, match="Convert it to a tiled TIFF"):
            read(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.svs"])
def test_no_image_is_held_whole(tmp_path, name):
    rgb = np.full((5000, 5000, 3), 230, np.uint8)
    if name == "a.svs":
        write_svs(tmp_path / name, rgb, 1, factors=(1,))
    else:
        write_image(tmp_path / name, rgb, compress_level=1)
    tracemalloc.start()
    overview = read(tmp_path / name, mpp=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (overview.rgb == 230).all()
    assert peak_bytes < rgb.nbytes / 2
