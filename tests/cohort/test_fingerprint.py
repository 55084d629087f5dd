"""A fingerprint follows content and nothing else."""

import shutil

import numpy as np
import pydicom
import pytest
from slide_files import write_dicom, write_mrxs

from scanvar_runner.cohort.companions import dicom_series
from scanvar_runner.cohort.fingerprint import WHOLE_BYTES, fingerprint
from scanvar_runner.errors import UserError

RGB = np.full((64, 64, 3), 200, np.uint8)


def poke(path, at, data=b"x"):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def large(path, head):
    path.write_bytes(head)
    poke(path, WHOLE_BYTES + 1000)
    return path


def test_name_and_place_do_not_count(tmp_path):
    path = write_mrxs(tmp_path / "a.mrxs", RGB, 4, plane_tiles=(4, 4))
    shutil.copytree(tmp_path / "a", tmp_path / "moved/b", copy_function=shutil.copyfile)
    shutil.copyfile(path, tmp_path / "moved/b.mrxs")
    (tmp_path / "moved/b/._Data0000.dat").write_text("Finder's")
    assert fingerprint(tmp_path / "moved/b.mrxs") == fingerprint(path)
    poke(tmp_path / "moved/b/Data0000.dat", 100)
    assert fingerprint(tmp_path / "moved/b.mrxs") != fingerprint(path)


def test_a_dicom_series_counts_but_not_its_neighbours(tmp_path):
    folder = write_dicom(tmp_path / "a", RGB, (4, 4))
    before = fingerprint(folder)
    write_dicom(folder, RGB // 2, (4, 4), series="5.6")
    assert fingerprint(folder / "1.2.3.4.1.dcm") == before
    poke(folder / "1.2.3.4.4.dcm", 5000)
    assert fingerprint(folder / "1.2.3.4.1.dcm") != before
    with pytest.raises(UserError, match="2 DICOM series"):
        fingerprint(folder)


def test_a_series_is_found_behind_a_long_header(tmp_path):
    path = write_dicom(tmp_path / "a", RGB, (4, 4)) / "1.2.3.4.1.dcm"
    dataset = pydicom.dcmread(path)
    dataset.private_block(0x0009, "vendor", create=True).add_new(1, "OB", bytes(100_000))
    dataset.save_as(path)
    assert dicom_series(path) == "1.2.3.4"


def test_a_dicomdir_belongs_to_the_series_that_it_lists(tmp_path):
    index = pydicom.dcmread(write_dicom(tmp_path / "a", RGB, (4, 4)) / "1.2.3.4.1.dcm")
    index.clear()
    index.DirectoryRecordSequence = [pydicom.Dataset(), pydicom.Dataset()]
    index.DirectoryRecordSequence[1].SeriesInstanceUID = "5.6"
    index.save_as(tmp_path / "DICOMDIR")
    assert dicom_series(tmp_path / "DICOMDIR") == "5.6"


def test_a_header_that_ends_before_its_series_has_none(tmp_path):
    data = (write_dicom(tmp_path / "a", RGB, (4, 4)) / "1.2.3.4.1.dcm").read_bytes()
    for size in range(data.index(b"9.9") + 4):
        (tmp_path / "cut.dcm").write_bytes(data[:size])
        assert dicom_series(tmp_path / "cut.dcm") is None


def test_a_vms_covers_the_images_that_it_names(tmp_path):
    (tmp_path / "a.vms").write_text("[Virtual Microscope Specimen]\nImageFile(0,1)=a.jpg\n")
    (tmp_path / "a.jpg").write_text("pixels")
    before = fingerprint(tmp_path / "a.vms")
    poke(tmp_path / "a.jpg", 0)
    assert fingerprint(tmp_path / "a.vms") != before


def test_a_large_slide_is_sampled_unless_asked(tmp_path):
    path = large(tmp_path / "a.tif", b"II*\0")
    sampled, whole = fingerprint(path), fingerprint(path, whole=True)
    poke(path, 200_000)
    assert fingerprint(path) == sampled
    assert fingerprint(path, whole=True) != whole
    poke(path, WHOLE_BYTES // 2, b"x" * 2**20)
    assert fingerprint(path) != sampled


def test_large_outlines_are_never_sampled(tmp_path):
    path = large(tmp_path / "a.xml", b"<?xml")
    before = fingerprint(path)
    poke(path, 200_000)
    assert fingerprint(path) != before


def test_a_missing_file_is_our_error(tmp_path):
    with pytest.raises(UserError, match=r"gone\.svs cannot be read"):
        fingerprint(tmp_path / "gone.svs")
