from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest

from scanvar_runner.cohort.demo.anatomy import draw_section
from scanvar_runner.cohort.demo.scanners import SCANNERS, record
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.registration import Registration, RegistrationFailed, register
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.colour.tissue import glass_colour, tissue_mask


@dataclass
class Posed:
    overview: Overview
    pose: np.ndarray  # 3x3, from the synthetic section to the overview's pixel centres


def overview_of(rgb, scanned=None):
    size = rgb.shape[1::-1]
    scanned = np.ones(rgb.shape[:2], bool) if scanned is None else scanned
    return Overview(rgb, scanned, Geometry(size, (0, 0, *size), (32, 32), "manifest", size))


def square(matrix):
    return np.vstack([matrix, (0, 0, 1)])


@cache
def section(slide):
    return draw_section(np.random.default_rng(slide), np.ones(2))


@cache
def scan(slide, scanner, overview_mpp=32):
    rng = np.random.default_rng([slide, ord(scanner)])
    recording = record(section(slide), SCANNERS[scanner], rng)
    full = np.array(recording.rgb.shape[1::-1])
    size = np.rint(full * SCANNERS[scanner].mpp / overview_mpp).astype(int)
    rgb = cv2.resize(recording.rgb, size, interpolation=cv2.INTER_AREA)
    return Posed(
        overview_of(rgb), square(np.c_[np.diag(size / full), (-0.5, -0.5)]) @ square(recording.pose)
    )


def placed(posed, degrees=0, zoom=(1, 1), side_px=640):
    """The scan turned and stretched in the middle of a square of glass."""
    rgb = posed.overview.rgb
    move = np.diag(zoom) @ cv2.getRotationMatrix2D((0, 0), degrees, 1)
    move[:, 2] = side_px / 2 - move[:, :2] @ rgb.shape[1::-1] / 2
    glass = tuple(glass_colour(rgb, posed.overview.scanned))
    moved = cv2.warpAffine(rgb, move, (side_px, side_px), borderValue=glass)
    return Posed(overview_of(moved), square(move) @ posed.pose)


def tissue_points(overview):
    glass = glass_colour(overview.rgb, overview.scanned)
    y, x = np.nonzero(tissue_mask(overview.rgb, overview.scanned, glass))
    return np.array([x, y, np.ones(len(x))])


def largest_move_px(matrix, overview):
    points = tissue_points(overview)
    return np.linalg.norm(matrix @ points - points, axis=0).max()


def error_px(fixed, moving):
    found = square(register(fixed.overview, moving.overview).matrix)
    return largest_move_px(found @ moving.pose @ np.linalg.inv(fixed.pose), fixed.overview)


@pytest.mark.parametrize("slide", range(3))
def test_every_scanner_pair_aligns(slide):
    for first, second in combinations(SCANNERS, 2):
        assert error_px(scan(slide, first), scan(slide, second)) < 0.3


@pytest.mark.parametrize("degrees", [17, 45, 90, 133, 180, 222, 270, 341])
def test_any_rotation_with_scale_errors_from_dark_to_pale(degrees):
    zoom = (1.05, 1.03) if degrees % 2 else (0.95, 0.96)
    assert error_px(scan(0, "A"), placed(scan(0, "D"), degrees, zoom)) < 0.3


@pytest.mark.parametrize("cut", ["cropped", "unscanned"])
def test_half_of_the_tissue_cut_off(cut):
    whole = placed(scan(1, "D"), 70)
    rgb, scanned = whole.overview.rgb, whole.overview.scanned
    edge = int(np.median(tissue_points(whole.overview)[0]))
    rgb[:, edge:], scanned[:, edge:] = glass_colour(rgb, scanned), False
    half = overview_of(rgb[:, :edge]) if cut == "cropped" else whole.overview
    assert error_px(scan(1, "A"), Posed(half, whole.pose)) < 0.5
    assert error_px(Posed(half, whole.pose), scan(1, "A")) < 0.5


def test_little_tissue_on_much_glass():
    assert error_px(placed(scan(2, "D"), 200, side_px=3000), scan(2, "A")) < 0.3


def test_a_large_overview():
    assert error_px(scan(2, "C", 12), placed(scan(2, "D", 12), 120, side_px=1600)) < 0.5


def test_a_strip_one_patch_wide():
    whole = scan(0, "A", 16)
    top = int(np.median(tissue_points(whole.overview)[1]))
    glass = np.full_like(whole.overview.rgb, SCANNERS["A"].glass)
    glass[top : top + 14] = whole.overview.rgb[top : top + 14]
    strip = Posed(overview_of(glass), whole.pose)
    assert error_px(strip, placed(strip, 30, side_px=1200)) < 0.5


def test_different_slides_are_refused():
    for first, second in combinations(range(6), 2):
        with pytest.raises(RegistrationFailed, match="same slide"):
            register(scan(first, "A").overview, scan(second, "D").overview)


def test_a_mirror_image_is_refused():
    with pytest.raises(RegistrationFailed, match="No common structure"):
        register(scan(0, "A").overview, overview_of(scan(0, "C").overview.rgb[:, ::-1].copy()))


def test_a_shared_piece_does_not_make_two_slides_one():
    control, own = (placed(scan(slide, "C")).overview.rgb for slide in (0, 1))
    bare = np.full_like(own, SCANNERS["C"].glass)
    pair = overview_of(np.hstack([control, bare])), overview_of(np.hstack([control, own]))
    for fixed, moving in (pair, pair[::-1]):
        with pytest.raises(RegistrationFailed, match="of the tissue matches"):
            register(fixed, moving)


def torn(share):
    """Slide 0 with this share of its tissue moved by 4 px, as by a stitching fault."""
    overview = scan(0, "C").overview
    edge = int(np.quantile(tissue_points(overview)[0], share))
    rgb = overview.rgb.copy()
    rgb[:, :edge] = np.roll(rgb[:, :edge], 4, axis=0)
    return overview_of(rgb)


def test_quality_is_the_share_of_tissue_in_place():
    assert register(scan(0, "A").overview, torn(0)).quality > 0.99
    assert register(scan(0, "A").overview, torn(0.06)).quality == pytest.approx(0.94, abs=0.035)
    with pytest.raises(RegistrationFailed, match="of the tissue matches"):
        register(scan(0, "A").overview, torn(0.3))


def test_a_blank_scan_is_named():
    blank = overview_of(np.random.default_rng(0).integers(238, 243, (300, 400, 3), np.uint8))
    with pytest.raises(RegistrationFailed, match="fixed scan is blank"):
        register(blank, scan(0, "A").overview)
    with pytest.raises(RegistrationFailed, match="moving scan is blank"):
        register(scan(0, "A").overview, blank)


def test_too_little_overlap_is_named():
    overview = scan(0, "C", 16).overview
    start, end = np.quantile(tissue_points(overview)[0], (0.44, 0.56)).astype(int)
    with pytest.raises(RegistrationFailed, match="Too little overlap"):
        register(overview_of(overview.rgb[:, :end]), overview_of(overview.rgb[:, start:]))


def test_too_little_tissue_is_named():
    tiny = scan(0, "A", 256).overview
    with pytest.raises(RegistrationFailed, match="Too little tissue"):
        register(tiny, tiny)


def test_a_wrong_pixel_size_is_named():
    with pytest.raises(RegistrationFailed, match=r"1\.30 times as large"):
        register(scan(0, "A").overview, placed(scan(0, "C"), zoom=(1.3, 1.3)).overview)


def test_the_result_depends_on_no_global_generator_or_thread():
    pair = scan(0, "A").overview, placed(scan(0, "D"), 100).overview

    def reseeded(seed):
        cv2.setRNGSeed(seed)
        return register(*pair)

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(reseeded, range(4))) == {register(*pair)}


def test_warp_overlap_and_inverse():
    quarter_turn = Registration(((0.0, 1.0, 2.0), (-1.0, 0.0, 29.0)), 0.95)
    rgb = np.random.default_rng(0).integers(0, 255, (20, 30, 3), np.uint8)
    mask = rgb[..., 0] > 100
    image, carried = quarter_turn.warp(rgb, (30, 25)), quarter_turn.warp(mask, (30, 25))
    margin = ((0, 0), (2, 3))
    assert np.array_equal(image, np.pad(np.rot90(rgb), (*margin, (0, 0)), constant_values=255))
    assert carried.dtype == bool
    assert np.array_equal(carried, np.pad(np.rot90(mask), margin))
    assert np.array_equal(quarter_turn.inverse().warp(image, rgb.shape), rgb)
    assert quarter_turn.inverse().inverse() == quarter_turn

    fixed = overview_of(image, np.tri(30, 25, dtype=bool))
    overlap = quarter_turn.overlap(fixed, overview_of(rgb, mask))
    assert np.array_equal(overlap, carried & fixed.scanned)


def test_warping_by_half_a_pixel_keeps_the_contrast():
    stripes = np.tile(128 + 100 * np.sin(np.arange(60) * np.pi / 2), (9, 1)).astype(np.uint8)
    warped = Registration(((1, 0, 0.5), (0, 1, 0)), 1).warp(stripes, stripes.shape)
    assert warped[:, 8:-8].std() == pytest.approx(stripes[:, 8:-8].std(), rel=0.03)


@pytest.mark.parametrize(
    ("folder", "overview_mpp", "mpp"), [("four-scanners", 1, 1), ("slides/cytology", 8, 1.5)]
)
def test_real_scanners_align_consistently(real_data, folder, overview_mpp, mpp):
    files = sorted((real_data / folder).iterdir())
    scans = [read_overview(file, overview_mpp, mpp, ScannerSettings()) for file in files]
    assert len(scans) == 4
    for a, b, c in combinations(scans, 3):
        ab, bc, ca = (square(register(*pair).matrix) for pair in ((a, b), (b, c), (c, a)))
        assert largest_move_px(ab @ bc @ ca, a) < 0.5
