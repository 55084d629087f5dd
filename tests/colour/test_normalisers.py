import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from importlib.resources import files

import numpy as np
import pytest
import yaml
from PIL import Image
from skimage.color import deltaE_ciede2000, lab2rgb, rgb2lab

from scanvar_runner.colour.lab import from_lab, to_lab
from scanvar_runner.colour.normalisers import Macenko, Reinhard, Vahadane
from scanvar_runner.colour.tissue import glass_colour
from scanvar_runner.errors import UserError


@pytest.fixture(params=[Macenko, Vahadane, Reinhard])
def normaliser(request):
    return request.param()


@pytest.fixture
def pale(slides):
    """The source's tissue on another scanner, with nothing darker than a lightness of 0.8."""
    picture = slides.stained(slides.other_stains, strength=0.22, glass=(252, 253, 250))
    assert rgb2lab(picture.rgb)[..., 0].min() > 80
    return picture


def towards(source, normaliser, picture):
    return normaliser.apply(picture, normaliser.reference(source))


def colour_error(first, second):
    return deltaE_ciede2000(rgb2lab(first), rgb2lab(second)).mean()


def test_lab_is_scikit_images_and_loses_no_colour():
    rgb = np.random.default_rng(0).integers(0, 256, (50_000, 3), np.uint8)
    rgb[:256] = np.arange(256)[:, None]
    np.testing.assert_allclose(to_lab(rgb).T, rgb2lab(rgb), atol=0.03)
    np.testing.assert_array_equal(from_lab(to_lab(rgb)), rgb)
    beyond = np.float32([[150, -40], [0, 0], [0, 0]])
    assert from_lab(beyond).tolist() == [[255] * 3, [0] * 3]


def test_a_pale_scan_comes_to_look_like_the_source(slides, normaliser, pale):
    source = slides.stained()
    result = towards(source, normaliser, pale)
    assert colour_error(pale.rgb[slides.tissue], source.rgb[slides.tissue]) > 20
    assert colour_error(result.rgb[slides.tissue], source.rgb[slides.tissue]) < 3


def test_a_scan_is_its_own_normal_form(slides, normaliser):
    source = slides.stained()
    result = towards(source, normaliser, source)
    assert colour_error(result.rgb[slides.tissue], source.rgb[slides.tissue]) < 1.5


def test_glass_and_unscanned_pixels_become_the_sources_glass(slides, normaliser, pale):
    picture = slides.with_margin(pale, 5, is_scanned=False)
    picture.rgb[~picture.scanned] = 0
    picture.rgb[5:12, 5:-5] += np.random.default_rng(0).integers(0, 2, (7, 100, 3), np.uint8)
    picture.rgb[7:12, 5:-5] -= np.random.default_rng(1).integers(0, 2, (5, 100, 3), np.uint8)
    result = towards(slides.stained(), normaliser, picture)
    assert tuple(result.glass) == slides.glass
    assert (result.rgb[~picture.scanned] == slides.glass).all()
    np.testing.assert_allclose(result.rgb[7:12, 5:-5].mean(axis=(0, 1)), slides.glass, atol=2)
    np.testing.assert_array_equal(result.scanned, picture.scanned)


@pytest.mark.parametrize("is_scanned", [False, True])
def test_a_margin_changes_nothing_even_at_two_per_cent_tissue(slides, normaliser, pale, is_scanned):
    normaliser, source = replace(normaliser, sample_px=1000), slides.stained()
    wide = [slides.with_margin(picture, 201, is_scanned) for picture in (source, pale)]
    result = towards(wide[0], normaliser, wide[1]).rgb[201:-201, 201:-201]
    np.testing.assert_array_equal(result, towards(source, normaliser, pale).rgb)


def test_all_pixels_follow_the_glass_but_not_what_was_unscanned(slides, normaliser):
    normaliser, source = replace(normaliser, pixels="all"), slides.stained()

    def change(is_scanned):
        wide = slides.with_margin(source, 201, is_scanned)
        result = towards(source, normaliser, wide).rgb[201:-201, 201:-201]
        return colour_error(result, towards(source, normaliser, source).rgb)

    assert change(is_scanned=False) == 0
    assert change(is_scanned=True) > 2


def test_reinhard_on_all_pixels_is_the_textbook_formula(slides):
    source, picture = slides.stained(), slides.stained(slides.other_stains, strength=0.6)
    goal, lab = rgb2lab(source.rgb), rgb2lab(picture.rgb)
    axes = (0, 1)
    expected = 255 * lab2rgb(
        (lab - lab.mean(axes)) / lab.std(axes) * goal.std(axes) + goal.mean(axes)
    )
    result = towards(source, Reinhard(pixels="all"), picture)
    np.testing.assert_allclose(result.rgb, expected, atol=0.7)


def test_reinhard_matches_the_tissues_mean_and_spread(slides, pale):
    source = slides.stained()
    result = towards(source, Reinhard(), pale)
    found, goal = (rgb2lab(each.rgb[slides.tissue]).reshape(-1, 3) for each in (result, source))
    np.testing.assert_allclose(found.mean(axis=0), goal.mean(axis=0), atol=1)
    np.testing.assert_allclose(found.std(axis=0), goal.std(axis=0), rtol=0.1)


@pytest.mark.parametrize(("own_sd", "reference_sd"), [(3, 20), (20, 3)])
def test_reinhard_keeps_the_order_of_lightness_up_to_the_glass(own_sd, reference_sd):
    own, reference = (
        {
            "mean": np.array([50.0, 0, 0]),
            "sd": np.array([sd, 1, 1]),
            "white": np.array([92.0, 0, 0]),
        }
        for sd in (own_sd, reference_sd)
    )
    ramp = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
    mapped = Reinhard().colour_map(own, reference)(ramp)[:, 1].astype(int)
    assert np.diff(mapped).min() >= 0
    np.testing.assert_array_equal(mapped[231:], ramp[231:, 1])


@pytest.mark.parametrize("kind", ["glass", "unscanned", "speck", "dust", "greyscale", "one pixel"])
def test_without_stain_a_scan_is_not_fitted_and_a_mosaic_is_refused(slides, normaliser, kind):
    picture = slides.blank((1, 1) if kind == "one pixel" else (80, 100))
    if kind == "unscanned":
        picture = replace(slides.stained(), scanned=~picture.scanned)
    elif kind == "speck":
        picture.rgb[25:35, 20:30] = slides.stained().rgb[25:35, 20:30]
    elif kind == "dust":
        picture.rgb[20:50, 20:50] //= 2
    elif kind == "greyscale":
        picture = slides.picture(slides.stained().rgb[..., [1, 1, 1]], glass=[slides.glass[1]] * 3)
    assert towards(slides.stained(), normaliser, picture) is None
    with pytest.raises(UserError, match="too little stained tissue"):
        normaliser.reference(picture)


@pytest.mark.parametrize("kind", [Macenko, Vahadane])
def test_on_all_pixels_a_pale_scan_has_no_stain(slides, pale, kind):
    assert towards(slides.stained(), kind(pixels="all"), pale) is None


def test_threads_agree_and_leave_their_inputs_alone(slides, normaliser, pale):
    reference = normaliser.reference(slides.stained())
    for array in (pale.rgb, pale.scanned, pale.glass, *reference.values()):
        array.flags.writeable = False
    expected = normaliser.apply(pale, reference).rgb
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: normaliser.apply(pale, reference), range(8)):
            np.testing.assert_array_equal(result.rgb, expected)


def test_the_config_lists_every_setting_at_its_default(normaliser):
    name = type(normaliser).__name__
    path = files("scanvar_runner.conf") / "normalisation" / f"{name.lower()}.yaml"
    config = yaml.safe_load(path.read_text(encoding="utf-8"))
    assert config.pop("name") == name.lower()
    assert config.pop("_target_") == f"{type(normaliser).__module__}.{name}"
    del config["mosaic"]["_target_"]
    # A stored record that lacks `statistics` was fitted to each scan, so the class says that.
    assert config == asdict(normaliser) | {"statistics": "scanner"}


def test_the_options_load_no_heavy_library():
    code = "import sys, scanvar_runner.colour.normalisers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cv2", "numba", "scipy"} & set(loaded)


@pytest.mark.parametrize("scanner", ["nz2", "p1000", "gt450"])
def test_real_scanners_come_closer(slides, real_data, normaliser, scanner):
    def read(name):
        rgb = np.array(Image.open(real_data / f"four-scanners/{name}.png").convert("RGB"))
        return slides.picture(rgb, glass_colour(rgb, np.ones(rgb.shape[:2], bool)))

    source, picture = read("cs2"), read(scanner)
    result = towards(source, normaliser, picture)
    goal, before, after = (p.rgb.mean(axis=(0, 1)) / 255 for p in (source, picture, result))
    assert colour_error(after, goal) < colour_error(before, goal) / 3


def test_a_scanners_map_keeps_a_faint_scan_faint(slides, normaliser):
    """Against the same faint tissue, drawn in the source's stains."""
    normaliser = replace(normaliser, statistics="scanner")
    mosaics = slides.stained(slides.other_stains, strength=0.6), slides.stained(strength=1)
    fitted = normaliser.between(*map(normaliser.reference, mosaics))
    faint = normaliser.apply(slides.stained(slides.other_stains, strength=0.3), fitted)
    expected = slides.stained(strength=0.5)
    assert colour_error(faint.rgb[slides.tissue], expected.rgb[slides.tissue]) < 4
    assert colour_error(faint.rgb[slides.tissue], mosaics[1].rgb[slides.tissue]) > 10
