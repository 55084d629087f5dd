"""A folder of scanners needs no manifest."""

import numpy as np
import pytest
from slide_files import write_dicom, write_mrxs

from scanvar_runner.cohort.listing.manifest import inspect_cohort, load_cohort
from scanvar_runner.errors import UserError

RGB = np.full((64, 64, 3), 200, np.uint8)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_slides_find_their_annotations_and_predictions(tmp_path):
    touch(
        tmp_path,
        "A/s.1.svs",
        "A/s.1.xml",
        "A/s2.annotations",
        "A/s.1_prediction.png",
        "A/s2.ome.tif",
    )
    touch(tmp_path, "B/s.1.NDPI", "B/s.1.NDPI.ndpa", "B/s2.png", "B/s2_mask.png")
    touch(tmp_path, "C/s.1.geojson.gz", "C/s2.json", "C/notes.txt", "results/scans.csv")
    touch(tmp_path, ".DS_Store", "A/._s.1.svs", "A/Thumbs.db", "__MACOSX/s.svs", "results/a.png")
    write_mrxs(tmp_path / "C/s.1.mrxs", RGB, 4, plane_tiles=(4, 4))
    write_dicom(tmp_path / "C/s2", RGB, (4, 4))
    cohort, problems = inspect_cohort(tmp_path)
    assert (cohort.name, cohort.has_patients, problems) == (tmp_path.name, False, [])
    assert [(s.place, s.slide, [r.path.name for r in s.readings]) for s in cohort.scans] == [
        ("A/s.1.svs", "s.1", ["s.1.xml"]),
        ("A/s2.ome.tif", "s2", ["s2.annotations"]),
        ("B/s.1.NDPI", "s.1", ["s.1.NDPI.ndpa"]),
        ("B/s2.png", "s2", ["s2_mask.png"]),
        ("C/s.1.mrxs", "s.1", ["s.1.geojson.gz"]),
        ("C/s2", "s2", ["s2.json"]),
    ]
    assert [s.prediction.path.name for s in cohort.scans if s.prediction] == ["s.1_prediction.png"]


@pytest.mark.parametrize(
    ("names", "cause", "is_error"),
    [
        (["A/b.svs", "A/b.xml", "A/b_mask.png"], "could each be its annotation", True),
        (["A/b.svs", "A/b.jpg"], "could each be its image", True),
        (["A/b/Slidedat.ini"], "lacks its b.mrxs", True),
        (["A/b.xml"], "No slide here is named 'b'", False),
        (["A/batch/b.svs"], "left out", False),
        (["b.svs"], "no scanner's folder", False),
    ],
)
def test_nothing_is_passed_over_in_silence(tmp_path, names, cause, is_error):
    touch(tmp_path, "A/a.svs", *names)
    cohort, (problem,) = inspect_cohort(tmp_path)
    assert [scan.slide for scan in cohort.scans] == ["a"]
    assert cause in problem.message
    assert problem.is_error == is_error


def test_the_files_of_one_dicom_series_are_not_several_slides(tmp_path):
    write_dicom(tmp_path / "A", RGB, (4, 4))
    with pytest.raises(UserError, match="same DICOM slide"):
        load_cohort(tmp_path)


def test_a_folder_without_scanners_points_to_its_manifest(tmp_path):
    touch(tmp_path, "a.svs", "cohort.csv")
    with pytest.raises(UserError, match=r"No slides found.*'cohort.csv'"):
        load_cohort(tmp_path)
