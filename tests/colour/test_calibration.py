import importlib.util
from pathlib import Path

import numpy as np
import pytest
from frames import synthetic_scan

from scanvar_runner.colour.calibration import calibrated, fit_map, matched_colours
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.tissue import glass_colour


def picture(rgb):
    scanned = np.ones(rgb.shape[:2], bool)
    return Picture(rgb, scanned, glass_colour(rgb, scanned))


def other_scanner(rgb, gain=1.0, bend=0.0):
    mixing = np.array([[0.7, 0.1, 0], [-0.05, 0.6, 0.1], [0.1, 0, 0.9]])
    density = -np.log(rgb / 255) @ mixing
    return (gain * 255 * np.exp(-density - bend * density**2)).clip(0, 255).round().astype(np.uint8)


def error_on_a_new_slide(scanner, spoil=lambda rgb: rgb, tone_curve=True):
    """In 8-bit levels, over its nodes."""
    colours = []
    for seed in range(3):
        rgb, _ = synthetic_scan(seed)
        own = picture(scanner(rgb))
        colours.append(matched_colours(own, rgb if seed else spoil(rgb), own.scanned, 4000))
    rgb, nodes = synthetic_scan(9)
    found = calibrated(picture(scanner(rgb)), fit_map(np.concatenate(colours), tone_curve))
    assert found.glass == pytest.approx(picture(rgb).glass, abs=7)
    return np.abs(found.rgb.astype(int) - rgb)[nodes].mean()


def test_a_density_map_is_undone():
    assert error_on_a_new_slide(other_scanner) < 1.5


def test_a_tone_curve_is_undone_only_with_its_term():
    def bent(rgb):
        return other_scanner(rgb, bend=0.5)

    assert error_on_a_new_slide(bent) < 0.6 * error_on_a_new_slide(bent, tone_curve=False)


def test_a_misaligned_slide_does_not_count():
    assert error_on_a_new_slide(other_scanner, lambda rgb: np.roll(rgb, 40, axis=1)) < 2


def test_clipped_whites_do_not_bend_the_tissues_colours():
    assert error_on_a_new_slide(lambda rgb: other_scanner(rgb, gain=1.13)) < 2


def test_on_real_scanners_it_leaves_under_half_of_reinhards_error(real_data):
    path = Path(__file__).parents[2] / "scripts/benchmarks/calibration.py"
    spec = importlib.util.spec_from_file_location("benchmark", path)
    spec.loader.exec_module(benchmark := importlib.util.module_from_spec(spec))
    errors = benchmark.mean_errors(sorted((real_data / "four-scanners").glob("*.png")))
    assert errors["calibrate"] < 0.5 * errors["Reinhard"] < 0.1 * errors["untouched"]
