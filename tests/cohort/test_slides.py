"""Every vendor's file of one picture gives one overview."""

import numpy as np
import openslide
import pytest
import slide_files as files
import tifffile
from PIL import ImageCms
from slide_files import GLASS, TISSUE, blob, picture, shrink

from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.raster_open import open_raster
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

PLAIN = ScannerSettings()
RGB = picture([blob(200, 170, 110), blob(420, 250, 50)], (512, 384))
VENDORS = {
    "aperio": lambda folder: files.write_svs(folder / "a.svs", RGB, 4.0),
    "hamamatsu": lambda folder: files.write_ndpi(folder / "a.ndpi", RGB, 4.0),
    "mirax": lambda folder: files.write_mrxs(folder / "a.mrxs", RGB, 4.0, (9, 21)),
    "philips": lambda folder: files.write_philips(folder / "a.tiff", RGB, 4.0),
    "dicom": lambda folder: files.write_dicom(folder / "a", RGB, (4.0, 4.0)) / "1.2.3.4.4.dcm",
    "generic-tiff": lambda folder: files.write_tiff(folder / "a.tif", RGB, (4.0, 4.0)),
}


def difference(first, second):
    return np.abs(np.asarray(first, float) - second)


@pytest.mark.parametrize("vendor", VENDORS)
def test_every_vendor_gives_the_area_average(tmp_path, vendor):
    path = VENDORS[vendor](tmp_path)
    assert openslide.OpenSlide.detect_format(path) == vendor
    overview = read_overview(path, 32, None, PLAIN)
    assert overview.geometry.mpp == pytest.approx((4, 4))
    assert overview.geometry.mpp_from == "file"
    assert overview.scanned.all()
    assert difference(overview.rgb, shrink(RGB, 8)).max() <= (6 if vendor == "hamamatsu" else 1)


def test_pixels_are_those_of_openslides_own_wrapper_also_where_partly_transparent(tmp_path):
    path = files.write_svs(tmp_path / "a.svs", RGB[:381, :509], 4.0)
    with openslide.OpenSlide(path) as slide:
        corner = [round(place * slide.level_downsamples[1]) for place in (70, 60)]
        expected = np.asarray(slide.read_region(corner, 1, (80, 60)))
    assert len(np.unique(expected[..., 3])) > 2
    with open_raster(path) as raster:
        (block,) = raster.levels[1].blocks((70, 60, 80, 60))
    np.testing.assert_array_equal(block.samples, expected)
    with pytest.raises(UserError, match="closed"):
        next(raster.levels[1].blocks((0, 0, 8, 8)))


@pytest.mark.parametrize(("width_px", "count"), [(11_600, 3), (8001, 1), (11_603, 2)])
def test_the_blocks_of_a_rounded_level_are_not_interpolated(tmp_path, width_px, count):
    noise = np.random.default_rng(0).integers(0, 256, (64, width_px, 3), np.uint8)
    path = files.write_svs(tmp_path / "a.svs", noise, 4.0)
    with open_raster(path) as raster:
        level = raster.levels[1]
        blocks = list(level.blocks((0, 0, *level.size_px)))
    assert len(blocks) == count
    read = np.hstack([block.samples[..., :3] for block in blocks])
    np.testing.assert_array_equal(read, tifffile.imread(path, key=1))


def test_a_dicom_folder_is_one_slide_with_x_and_y_apart(tmp_path):
    overview = read_overview(files.write_dicom(tmp_path / "a", RGB, (4, 2)), 32, None, PLAIN)
    assert overview.geometry.mpp == pytest.approx((4, 2))
    assert overview.rgb.shape == (24, 64, 3)


def test_the_scanned_box_is_cropped_and_missing_tiles_show_as_glass(tmp_path):
    path = files.write_mrxs(tmp_path / "a.mrxs", RGB, 4.0, (9, 21), missing={(0, 0), (3, 2)})
    overview = read_overview(path, 32, None, PLAIN)
    assert overview.geometry.level0_px == (2048, 3072)
    assert overview.geometry.bounds_px == (576, 1344, 512, 384)
    scanned = np.ones((48, 64), bool)
    scanned[:8, :8] = scanned[16:24, 24:32] = False
    assert np.array_equal(overview.scanned, scanned)
    assert (overview.rgb[~scanned] == GLASS).all()
    assert difference(overview.rgb, shrink(RGB, 8))[scanned].max() <= 1


@pytest.mark.parametrize("overview_mpp", [4, 13, 29])
def test_missing_tiles_leave_no_fringe(tmp_path, overview_mpp):
    path = files.write_tiff(tmp_path / "a.tif", RGB, (4, 4), (1,), missing={(6, 0), (1, 5)})
    overview = read_overview(path, overview_mpp, None, PLAIN)
    assert 1 - overview.scanned.mean() == pytest.approx(2 / 48, abs=0.006)
    assert (overview.rgb >= np.array(TISSUE) - 1).all()
    assert difference(overview.rgb[: int(120 / overview_mpp)], GLASS).max() <= 2


@pytest.mark.parametrize("margin_px", [2, 13, 37, 64])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.svs"])
def test_black_margins_are_unscanned_and_leave_no_fringe(tmp_path, name, margin_px):
    glass = np.full((256, 384, 3), GLASS, np.uint8)
    rgb = np.pad(glass, ((margin_px, 64), (64, margin_px), (0, 0)))
    if name == "a.svs":
        path = files.write_svs(tmp_path / name, rgb, 4)
    else:
        path = files.write_image(tmp_path / name, rgb, quality=90)
    overview = read_overview(path, 32, 4, PLAIN)
    assert difference(overview.rgb, GLASS).max() <= 8
    assert overview.scanned.sum() == pytest.approx(32 * 48, rel=0.08)


def test_black_inside_the_tissue_is_kept(tmp_path):
    rgb = RGB.copy()
    rgb[160:200, 160:200] = 0
    overview = read_overview(files.write_image(tmp_path / "a.png", rgb), 32, 4, PLAIN)
    assert overview.scanned.all()
    assert not overview.rgb[20:25, 20:25].any()


def test_black_beside_a_missing_tile_is_unscanned(tmp_path):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    rgba[40:80, 400:480, :3] = 0
    rgba[40:80, 440:480, 3] = 0
    overview = read_overview(files.write_image(tmp_path / "a.png", rgba), 32, 4, PLAIN)
    assert (~overview.scanned).sum() == (~overview.scanned[5:10, 50:60]).sum() == 50


def test_a_level_factor_just_over_the_target_is_used(tmp_path):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as tiff:
        for shape, grey, kind in (((515, 771, 3), 100, 0), ((128, 192, 3), 200, 1)):
            tiff.write(np.full(shape, grey, np.uint8), tile=(64, 64), subfiletype=kind)
    assert 4.01 < openslide.OpenSlide(path).level_downsamples[1] < 4.03
    overview = read_overview(path, 32, 8, PLAIN)
    assert (overview.rgb == 200).all()
    assert overview.scanned.all()
    assert (read_overview(path, 30, 8, PLAIN).rgb == 100).all()


def test_averaging_is_exact_across_blocks(tmp_path):
    noise = np.random.default_rng(0).integers(60, 256, (1100, 1300, 3), np.uint8)
    overview = read_overview(files.write_svs(tmp_path / "a.svs", noise, 3, (1,)), 32, None, PLAIN)
    expected = noise.astype(float)
    for size in overview.rgb.shape[:2]:
        edges = np.linspace(0, len(expected), size + 1)
        overlap = np.diff(np.clip(edges[:, None] - np.arange(len(expected)), 0, 1), axis=0)
        expected = np.tensordot(overlap / edges[1], expected, 1).swapaxes(0, 1)
    assert difference(overview.rgb, expected).max() < 0.51


def test_a_coarser_image_is_interpolated(tmp_path):
    rgb = np.pad(shrink(RGB, 8), ((0, 0), (6, 0), (0, 0)))
    overview = read_overview(files.write_image(tmp_path / "a.png", rgb), 32, 80, PLAIN)
    assert overview.geometry.overview_px == (175, 120)
    assert np.array_equal(overview.scanned.all(axis=0), np.arange(175) >= 15)
    assert (overview.rgb >= TISSUE).all()
    assert overview.rgb[overview.scanned].mean() == pytest.approx(RGB.mean(), abs=0.2)


@pytest.mark.parametrize(
    ("stored", "manifest", "setting", "expected"),
    [
        (4, 5, 6, (5, "manifest")),
        (4, 80, None, (80, "manifest")),
        (4, None, 6, (4, "file")),
        ("4,500000", None, 6, (4.5, "file")),
        (None, None, 6, (6, "scanner")),
        (1000, None, 6, (6, "scanner")),
        (0, None, 6, (6, "scanner")),
    ],
)
def test_where_the_pixel_size_comes_from(tmp_path, stored, manifest, setting, expected):
    path = files.write_svs(tmp_path / "a.svs", RGB, stored)
    geometry = read_overview(path, 32, manifest, ScannerSettings(mpp=setting)).geometry
    assert (geometry.mpp[0], geometry.mpp_from) == expected


def test_a_pixel_size_is_never_guessed(tmp_path):
    with pytest.raises(UserError, match=r"a.svs: It does not state.*`mpp` column"):
        read_overview(files.write_svs(tmp_path / "a.svs", RGB, None), 32, None, PLAIN)
    with pytest.raises(UserError, match=r"claims 352.78 µm/px.*`mpp` column"):
        read_overview(files.write_image(tmp_path / "a.jpg", RGB, dpi=(72, 72)), 32, None, PLAIN)


@pytest.mark.parametrize(("mpp", "cause"), [(1, "too small"), (1000, "limit"), (1e99, "limit")])
def test_an_overview_of_no_use_is_refused(tmp_path, mpp, cause):
    with pytest.raises(UserError, match=f"{cause}.*overview_mpp"):
        read_overview(files.write_image(tmp_path / "a.png", RGB), 32, mpp, PLAIN)


def test_an_icc_profile_applies_only_when_asked(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"gXYZ", b"rXYZ").replace(b"----", b"gXYZ")
    for path in (
        files.write_svs(tmp_path / "a.svs", RGB, 4, icc_profile=swapped),
        files.write_image(tmp_path / "a.png", RGB, icc_profile=swapped),
    ):
        assert tuple(read_overview(path, 32, 4, PLAIN).rgb[21, 25]) == TISSUE
        corrected = read_overview(path, 32, 4, ScannerSettings(icc=True))
        assert difference(corrected.rgb[21, 25], (90, 170, 160)).max() <= 1


def test_icc_without_a_profile_is_refused(tmp_path):
    with pytest.raises(UserError, match="no ICC profile"):
        read_overview(VENDORS["mirax"](tmp_path), 32, None, ScannerSettings(icc=True))


def test_dark_and_blank_scans_are_refused(tmp_path):
    for background, dye in ((30, TISSUE), (0, (0, 220, 0))):
        glowing = np.where(RGB == GLASS, background, dye).astype(np.uint8)
        with pytest.raises(UserError, match="fluorescence"):
            read_overview(files.write_image(tmp_path / "a.png", glowing), 32, 4, PLAIN)
    with pytest.raises(UserError, match="all black"):
        read_overview(files.write_image(tmp_path / "b.png", RGB * 0), 32, 4, PLAIN)


def test_an_mrxs_without_its_folder_is_not_read_as_its_preview(tmp_path):
    path = VENDORS["mirax"](tmp_path)
    (tmp_path / "a").rename(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="folder 'a', which is missing"):
        read_overview(path, 32, 4, PLAIN)


@pytest.mark.parametrize("vendor", ["aperio", "hamamatsu", "generic-tiff", "philips"])
def test_a_truncated_slide_is_refused(tmp_path, vendor):
    path = VENDORS[vendor](tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=r"damaged.*incomplete"):
        read_overview(path, 32, None, PLAIN)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"notes" * 50, "not in a format")])
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "a.vsi").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_overview(tmp_path / "a.vsi", 32, 4, PLAIN)
