"""TIFF files as converters write them: other codecs, padded pyramids, bands as pages."""

import cv2
import imagecodecs
import numpy as np
import pytest
import slide_files as files
import tifffile
from PIL import Image, ImageCms
from slide_files import GLASS, TISSUE, blob, picture, shrink

from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.raster_open import open_raster
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

RGB = picture([blob(200, 170, 110), blob(500, 300, 60)], (608, 400))
MASK = (RGB[..., 0] == TISSUE[0]).astype(np.uint8) * 255
APERIO = "Aperio Image Library v12\r\nwritten by a test|AppMag = 20|MPP = 8"
OME = (
    '<?xml version="1.0" encoding="UTF-8"?>'
    '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
    '<Pixels DimensionOrder="XYCZT" ID="Pixels:0" SizeC="{}" SizeT="1" SizeX="608" SizeY="400" '
    'SizeZ="{}" Type="uint8"></Pixels></Image></OME>'
)


def read(path, factor=4, **settings):
    return read_overview(path, 8 * factor, 8, ScannerSettings(**settings))


def error(overview, rgb=RGB):
    expected = cv2.resize(rgb, overview.geometry.overview_px, interpolation=cv2.INTER_AREA)
    return np.abs(overview.rgb - expected.astype(int)).mean()


def padded(pixels, fill=0):
    widths = [(0, -side % 64) for side in pixels.shape[:2]] + [(0, 0)] * (pixels.ndim - 2)
    return np.pad(pixels, widths, constant_values=fill)


def write_pyramid(path, levels, subifds=False, flag=1, description=None, **options):
    options = {"tile": (64, 64), "compression": "zlib", "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        below = len(levels) - 1 if subifds else None
        tiff.write(levels[0], subifds=below, description=description, **options)
        for level in levels[1:]:
            tiff.write(level, subfiletype=flag, **options)
    return path


def factors(path, is_mask=False):
    with open_raster(path, is_mask=is_mask) as raster:
        return [level.downsample[0] for level in raster.levels]


@pytest.mark.parametrize("description", [None, APERIO])
@pytest.mark.parametrize("codec", ["jpeg2000", "webp", "jpegxl", "jpegxr", "lzma", "zstd", "png"])
def test_every_codec_is_read_from_its_pyramid(tmp_path, codec, description):
    levels = [RGB, shrink(RGB, 2), shrink(RGB, 4)]
    path = write_pyramid(tmp_path / "a.tif", levels, description=description, compression=codec)
    assert error(read(path)) < 0.5
    assert factors(path) == [1, 2, 4]
    if description:
        assert read_overview(path, 32, None, ScannerSettings()).geometry.mpp == (8, 8)


def test_a_codec_that_cannot_be_decoded_is_named(tmp_path):
    path = write_pyramid(tmp_path / "a.tif", [RGB])
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(34661)
    with pytest.raises(UserError, match=r"compression \(JBIG\)"):
        read(path)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"description": APERIO},
        {"compression": "lzma"},
        {"compression": "lzma", "flag": 0},
        {"compression": "lzma", "metadata": {}},
        {"subifds": True},
        {"subifds": True, "description": OME.format(3, 1)},
    ],
    ids=str,
)
@pytest.mark.parametrize("steps", [(1, 2, 4, 8), (1, 4, 16), (1, 3, 9)], ids=str)
def test_padded_levels_keep_their_scale(tmp_path, form, steps):
    levels = [RGB, *(padded(shrink(RGB, step)) for step in steps[1:])]
    path = write_pyramid(tmp_path / "a.tif", levels, **form)
    for factor in (2, 4, 8, 16):
        overview = read(path, factor)
        assert overview.scanned.mean() > 0.95
        assert error(overview) < 1
    assert factors(path)[:2] == ([1] if form.get("flag") == 0 else list(steps[:2]))


@pytest.mark.parametrize("codec", ["zlib", "lzma"])
def test_no_size_of_pyramid_gets_a_wrong_scale(tmp_path, codec):
    """Level 0 is padded or not, and the others are too. Squares fit the most scales."""
    rng = np.random.default_rng(0)
    for _ in range(60):
        width = int(rng.choice([64 * rng.integers(3, 13), rng.integers(200, 800)]))
        height = int(rng.choice([width, rng.integers(200, 800)]))
        steps = [(2, 4, 8), (4, 16), (4, 8), (3, 9), (5,), (8,)][rng.integers(6)]
        pad_first, pad_rest = rng.random(2) < (0.3, 0.7 if steps != (5,) else 0)
        sizes = [(height // step, width // step, 3) for step in (1, *steps)]
        # Each level is filled with its own true factor.
        levels = [np.full(size, f, np.uint8) for size, f in zip(sizes, (1, *steps), strict=True)]
        levels = [
            padded(one) if (pad_rest if index else pad_first and pad_rest) else one
            for index, one in enumerate(levels)
        ]
        with open_raster(write_pyramid(tmp_path / "a.tif", levels, compression=codec)) as raster:
            for level in raster.levels:
                true = next(level.blocks((0, 0, 1, 1))).samples[0, 0, 0]
                drift_px = abs(level.downsample[0] / true - 1) * width / true
                assert drift_px < 1.5, (width, height, steps, pad_first, pad_rest)


def test_a_padded_dicom_level_keeps_its_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "shrink", lambda rgb, factor: padded(shrink(rgb, factor), 240))
    overview = read(files.write_dicom(tmp_path / "a", RGB, (8, 8), (1, 2, 4)))
    assert error(overview, padded(RGB, 240)) < 0.5


def test_a_reduced_picture_of_another_shape_is_no_level(tmp_path):
    label = np.full((150, 150, 3), 99, np.uint8)
    assert error(read(write_pyramid(tmp_path / "a.tif", [RGB, label]), 8)) < 0.5


def write_bands(path, bands, description):
    """As libvips does: a page for each band, each with its levels and the same short XML."""
    with tifffile.TiffWriter(path, ome=False) as tiff:
        options = {"tile": (64, 64), "metadata": None, "description": description}
        for band in bands:
            tiff.write(band, subifds=2, subfiletype=2, **options)
            for factor in (2, 4):
                tiff.write(shrink(band, factor), subfiletype=1, **options)
    return path


@pytest.mark.parametrize("count", [3, 4])
def test_ome_tiff_with_a_page_for_each_band(tmp_path, count):
    bands = [*np.moveaxis(RGB, 2, 0), np.full(RGB.shape[:2], 255, np.uint8)][:count]
    path = write_bands(tmp_path / "a.ome.tif", bands, OME.format(count, 1))
    assert error(read(path)) < 0.5
    assert factors(path) == [1, 2, 4]
    with pytest.raises(UserError, match="stack"):
        read(write_bands(path, bands, OME.format(1, count)))


@pytest.mark.parametrize("software", [False, "OME Bio-Formats"])
def test_jpeg_2000_of_libvips_holds_ycbcr_and_spoilt_levels(tmp_path, software):
    def stored(rgb):
        return rgb if software else np.asarray(Image.fromarray(rgb).convert("YCbCr"))

    levels = [stored(RGB), stored(shrink(stored(RGB), 4))]
    path = write_pyramid(tmp_path / "a.tif", levels, compression=33004, software=software)
    assert error(read(path)) < 1.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_associated_alpha_gives_the_colours_of_straight_alpha(tmp_path, dtype):
    full = 1 if dtype == np.float32 else np.iinfo(dtype).max
    alpha = np.broadcast_to(np.linspace(0.6, 1, 608)[:, None], (400, 608, 1))
    pixels = np.dstack([RGB / 255 * alpha, alpha]) * full + 0.5 * (full > 1)
    tifffile.imwrite(
        tmp_path / "a.tif", pixels.astype(dtype), photometric="rgb", extrasamples=["assocalpha"]
    )
    assert error(read(tmp_path / "a.tif")) < 1


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "tiled.tif"])
def test_a_scanners_large_icc_profile_is_read_and_applied(tmp_path, name):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"gXYZ", b"rXYZ").replace(b"----", b"gXYZ")
    profile = (13_000_000).to_bytes(4) + swapped[4:].ljust(13_000_000 - 4, b"\0")
    if name == "tiled.tif":
        write_pyramid(tmp_path / name, [RGB], iccprofile=profile)
    else:
        files.write_image(tmp_path / name, RGB, icc_profile=profile)
    assert error(read(tmp_path / name)) < 1
    assert read(tmp_path / name, icc=True).rgb[42, 50].tolist() == pytest.approx(
        (90, 170, 160), abs=4
    )


def test_a_mask_knows_whether_its_codec_was_lossy(tmp_path):
    rgb = np.dstack([MASK] * 3)
    for lossy in (False, True):
        Image.fromarray(MASK).save(tmp_path / "a.webp", lossless=not lossy)
        Image.fromarray(MASK).save(tmp_path / "a.jp2", irreversible=lossy)
        for codec, key in (("webp", "lossless"), ("jpeg2000", "reversible")):
            settings = {key: not lossy} | ({"level": 80} if lossy else {})
            write_pyramid(
                tmp_path / f"{codec}.tif", [rgb], compression=codec, compressionargs=settings
            )
        for path in tmp_path.iterdir():
            with open_raster(path, is_mask=True) as raster:
                assert raster.is_lossy == lossy, path.name


def test_the_command_scores_awkward_slides_and_masks_like_plain_ones(scanvar, tmp_path):
    def levels(pixels):
        return [pixels, *(padded(pixels[::step, ::step]) for step in (2, 4))]

    files.write_image(tmp_path / "plain.png", RGB)
    files.write_image(tmp_path / "plain-mask.png", MASK)
    files.write_image(tmp_path / "icc.png", RGB, icc_profile=bytes(2**21))
    files.write_image(tmp_path / "icc-mask.png", MASK, icc_profile=bytes(2**21))
    write_pyramid(tmp_path / "padded.tif", levels(RGB), compression="webp")
    write_pyramid(tmp_path / "padded-mask.tif", levels(MASK), compression="lzma")
    (tmp_path / "cohort.csv").write_text(
        "slide,scanner,mpp,image,annotation\n1,A,4,plain.png,plain-mask.png\n"
        "2,A,4,icc.png,icc-mask.png\n3,A,4,padded.tif,padded-mask.tif\n"
    )
    scans = scanvar("cohort=cohort.csv", "action=check").table("scans")
    area_mm2 = np.count_nonzero(MASK) * 16e-6
    assert [float(row["annotated_mm2"]) for row in scans] == pytest.approx([area_mm2] * 3, rel=0.02)
    scores = scanvar("cohort=cohort.csv", "method=hct").table("scores")
    plain, *awkward = (float(row["dice"]) for row in scores)
    assert plain > 0.8
    assert awkward == pytest.approx([plain] * 2, abs=0.01)


def twelve_bits():
    return np.rint(RGB / 255 * 4095).astype(np.uint16)


@pytest.mark.parametrize("stray", ["hot pixels", "white margin"])
def test_stray_values_do_not_change_a_cameras_depth(tmp_path, stray):
    pixels, expected = twelve_bits(), RGB.copy()
    where = np.s_[::60, ::60] if stray == "hot pixels" else np.s_[:, 580:]
    pixels[where], expected[where] = 9000 if stray == "hot pixels" else 65535, 255
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    assert error(read(tmp_path / "a.tif"), expected) < 0.5


def test_a_stated_depth_holds_for_a_dim_scan(tmp_path):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, twelve_bits(), photometric="rgb", metadata={"SignificantBits": 13})
    assert error(read(path), RGB // 2) < 1
    tifffile.imwrite(tmp_path / "b.tif", RGB[..., 1] // 17, bitspersample=4)
    assert read(tmp_path / "b.tif").rgb[0, 0, 0] == GLASS[1] // 17 * 17


def test_two_like_scans_are_never_read_at_two_depths(tmp_path):
    for name, glass in (("a.png", 16_000), ("b.png", 17_000)):
        pixels = (RGB * (glass / max(GLASS))).astype(np.uint16)
        (tmp_path / name).write_bytes(imagecodecs.png_encode(pixels))
    assert read(tmp_path / "a.png").rgb.max() == 249
    with pytest.raises(UserError, match=r"about 1(7000|6999) of 65535"):
        read(tmp_path / "b.png")


def test_an_animation_is_not_read_as_its_first_frame(tmp_path):
    frames = [Image.fromarray(RGB), Image.fromarray(RGB[::-1])]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:])
    with pytest.raises(UserError, match="several images"):
        read(tmp_path / "a.gif")
