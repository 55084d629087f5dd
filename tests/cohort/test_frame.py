import numpy as np
import pytest
from frames import frame_of, overview_of, synthetic_scan

from scanvar_runner.cohort.frame import tissue_box


def test_the_frame_is_the_same_however_much_glass_was_scanned():
    rgb, _ = synthetic_scan(3)
    wide = np.full((rgb.shape[0] + 300, rgb.shape[1] + 500, 3), (228, 234, 232), np.uint8)
    wide[100:-200, 450:-50] = rgb
    wide[10:30, 10:30] = 120  # dust
    wide[:, 60:63] = 90  # the edge of the coverslip
    assert np.array_equal(frame_of(wide).rgb, frame_of(rgb).rgb)


@pytest.mark.parametrize("seed", range(4))
def test_a_pale_scanner_gets_the_frame_of_a_dark_one(seed):
    pale, dark = (tissue_box(overview_of(synthetic_scan(seed, name)[0])) for name in "DA")
    assert pale[2:] == pytest.approx(dark[2:], rel=0.03)


def test_a_frame_past_the_edge_is_unscanned_glass_and_maps_back():
    rgb = np.full((50, 70, 3), 230, np.uint8)
    rgb[:20, 40:] = (120, 60, 150)
    frame = frame_of(rgb)
    assert frame.box[1] == -8
    assert not frame.scanned[:8].any()
    assert (frame.rgb[:8] == 230).all()
    tissue = rgb[..., 1] == 60
    assert np.array_equal(frame.paste(frame.cut(tissue)), tissue)
    assert not frame.paste(np.ones_like(frame.scanned))[:, :30].any()


def test_noise_on_glass_is_not_tissue():
    noise = np.random.default_rng(0).normal(235, 3, (200, 200, 3)).clip(0, 255)
    assert frame_of(noise.astype(np.uint8)).is_blank
