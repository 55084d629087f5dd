"""Which pixel sizes are believed."""

import numpy as np
import pytest
import slide_files as files
from slide_files import blob, picture

from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

PLAIN = ScannerSettings()
RGB = picture([blob(100, 70, 50)], (256, 160))
WRITERS = {
    "dicom": lambda folder, mpp: files.write_dicom(folder / "a", RGB, (mpp, mpp)),
    "svs": lambda folder, mpp: files.write_svs(folder / "a.svs", RGB, mpp),
    "tiff": lambda folder, mpp: files.write_tiff(folder / "a.tif", RGB, (mpp, mpp)),
    "png": lambda folder, mpp: files.write_image(folder / "a.png", RGB, dpi=(25400 / mpp,) * 2),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_coarse_level_is_believed(tmp_path, form):
    for mpp in (28.97, 32, 64, 124.4):
        geometry = read_overview(WRITERS[form](tmp_path, mpp), 32, None, PLAIN).geometry
        assert (geometry.mpp[0], geometry.mpp_from) == (pytest.approx(mpp, rel=1e-3), "file")


@pytest.mark.parametrize("form", WRITERS)
def test_a_programs_default_is_not(tmp_path, form):
    for dpi in (25.4, 72, 96, 144, 150, 254, 299.72, 300, 600, 1200):
        path = WRITERS[form](tmp_path, 25400 / dpi)
        with pytest.raises(UserError, match=r"claims.*`mpp` column"):
            read_overview(path, 32, None, PLAIN)
        assert read_overview(path, 32, None, ScannerSettings(mpp=8)).geometry.mpp == (8, 8)


def test_a_size_that_no_slide_or_camera_has_is_refused(tmp_path):
    strip = files.write_image(tmp_path / "a.png", np.tile(RGB[:32], (1, 9, 1)), dpi=(211, 211))
    with pytest.raises(UserError, match="277 mm long, more than any glass slide"):
        read_overview(strip, 32, None, PLAIN)
    with pytest.raises(UserError, match="larger than any glass slide"):
        read_overview(strip, 32, 120, PLAIN)
    with pytest.raises(UserError, match="no camera's pixels"):
        read_overview(files.write_tiff(tmp_path / "a.tif", RGB, (2.5, 25)), 32, None, PLAIN)


def test_nanometres_in_the_manifest_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"5 times its own size.*correct `mpp`"):
        read_overview(files.write_image(tmp_path / "a.png", RGB), 32, 250, PLAIN)


def test_a_real_coarse_dicom_slide(real_data):
    geometry = read_overview(real_data / "slides/coarse-dicom", 32, None, PLAIN).geometry
    assert geometry.mpp == pytest.approx((28.969, 28.968))
    assert geometry.overview_px == (1043, 634)
