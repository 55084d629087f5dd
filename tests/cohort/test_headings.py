"""Columns under other headings, and the manifest's own folds."""

import pytest
from commands import copy_cohort, read_csv

from scanvar_runner.cohort.listing.manifest import inspect_cohort, load_cohort
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import CropInputs
from scanvar_runner.mitosis.listing import inspect_crops

FILES = "a.png b.png c.png"


@pytest.fixture
def manifest(tmp_path):
    """Three slides, with further columns given as heading and cells. `_` is an empty cell."""

    def write(columns, base=(("slide", "1 2 3"), ("scanner", "A A A"), ("image", FILES))):
        for name in FILES.split():
            (tmp_path / name).touch()
        table = [[name, *cells.split()] for name, cells in (dict(base) | columns).items()]
        rows = (";".join("" if c == "_" else c for c in row) for row in zip(*table, strict=True))
        (tmp_path / "cohort.csv").write_text("\n".join(rows), encoding="utf-8")
        return tmp_path / "cohort.csv"

    return write


def read_as(path, heading, column):
    cohort, (problem,) = inspect_cohort(path)
    assert not problem.is_error
    assert f"'{heading}' is read as `{column}`" in problem.message
    return cohort.scans


@pytest.mark.parametrize(
    "heading",
    [
        "patient_no", "Case ID", "subject", "PatientNumber", "MRN", "pid", "Pat.-Nr.", "Donor",
        "case", "SubjID", "USUBJID", "participant_id", "Anon. patient ID", "bcr_patient_barcode",
        "case_submitter_id", "Medical record number", "Patienten-ID", "N° patient", "pt_id",
        "Fallnummer", "Patient code (pseudonym)", "radboud_patient_id", "Hospital no.",
    ],
)  # fmt: skip
def test_a_patient_under_another_heading(manifest, heading):
    scans = read_as(manifest({heading: "p p q", "patient_age": "60 60 60"}), heading, "patient")
    assert [scan.patient for scan in scans] == ["p", "p", "q"]


@pytest.mark.parametrize(
    "heading",
    [
        "pixel_size",
        "resolution",
        "um_per_px",
        "µm/px",
        "Pixel size (µm)",
        "MicronsPerPixel",
        "mpp_x",
    ],
)
def test_a_pixel_size_under_another_heading(manifest, heading):
    scans = read_as(manifest({heading: "0,25 0.5µm _"}), heading, "mpp")
    assert [scan.mpp for scan in scans] == [0.25, 0.5, None]


@pytest.mark.parametrize("heading", ["mask", "ground truth", "GT", "gt_mask_path", "Labels", "xml"])
def test_an_annotation_under_another_heading(manifest, heading):
    scans = read_as(manifest({heading: "b.png c.png _"}), heading, "annotation")
    assert [[r.path.name for r in scan.readings] for scan in scans] == [["b.png"], ["c.png"], []]


def test_predictions_and_their_pixel_sizes_under_other_headings(manifest):
    columns = {"mask": FILES, "pred_mask": FILES, "mask_resolution": "2 2 2", "pred_mpp": "4 4 4"}
    scan = load_cohort(manifest(columns | {"is_synthetic": "1 1 1"})).scans[0]
    assert (scan.mpp, scan.readings[0].annotation_mpp, scan.prediction.annotation_mpp) == (
        None,
        2,
        4,
    )


@pytest.mark.parametrize("heading", ["cv_fold", "kfold", "K-Fold", "Fold no.", "test_fold", "CV"])
def test_a_fold_under_another_heading(manifest, heading):
    scans = read_as(manifest({heading: "0 1 1"}), heading, "fold")
    assert [scan.fold for scan in scans] == ["0", "1", "1"]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("patient_age", "60 60 70"),
        ("Patient sex", "f f m"),
        ("case_type", "a a b"),
        ("case", "case control case"),
        ("path", "x y z"),
        ("pT", "1 1 2"),
        ("n_cases", "1 1 2"),
        ("hospital_id", "1 1 2"),
        ("pixel_width", "98000 87000 98000"),
        ("1" * 60, "1 1 2"),
        ("pathologist", "x x y"),
        ("label", "tumour normal tumour"),
        ("tissue_mask", FILES),
        ("resolution", "40x 40x 20x"),
        ("folder", "a a b"),
        ("fold_change", "1 2 2"),
        ("subject", "NA NA _"),
    ],
)
def test_other_columns_change_nothing(manifest, heading, cells):
    assert inspect_cohort(manifest({heading: cells})) == inspect_cohort(manifest({}))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"patient_no": "p p q", "Case ID": "a b c"}, "'patient_no', 'Case ID' all.*Rename"),
        ({"mask": FILES, "gt": "c.png a.png b.png"}, "all stand for `annotation`"),
        ({"mpp_x": "1 1 1", "mpp_y": "2 2 2"}, "all stand for `mpp`"),
        ({"kfold": "0 0 1", "cv_fold": "0 1 1"}, "all stand for `fold`"),
        ({"patinet": "p p q"}, "'patinet' looks like a misspelt `patient`"),
        ({"Pateint ID": "p p q"}, "misspelt `patient`"),
        ({"patint_no": "p p q"}, "misspelt `patient`"),
        ({"subjet": "p p q"}, "misspelt `patient`"),
        ({"anotation": FILES}, "misspelt `annotation`"),
        ({"resoluton": "1 1 1"}, "misspelt `mpp`"),
        ({"flod": "0 1 1"}, "misspelt `fold`"),
        ({"resolution": "40 40 20"}, "magnifications"),
        ({"resolution": "300 300 300"}, "not be in µm"),
        ({"mpp (nm)": "250 250 250"}, "is in nm"),
        ({"pixel_size_mm": "0.1 0.1 0.1"}, "is in mm"),
        ({"Resolution (px/µm)": "4 4 4"}, "pixels per µm"),
        ({"patient": "NA p NA"}, "row 4: The patient is 'NA' here and in row 2"),
        ({"fold": "0 _ 1"}, "row 3: Slide '2' has no `fold`"),
        ({"fold": "0 1 1", "subject": "p p q"}, "row 3: 'p' is in fold 1 here and 0 in row 2"),
    ],
)
def test_what_is_ambiguous_is_refused(manifest, columns, cause):
    with pytest.raises(UserError, match=cause):
        load_cohort(manifest(columns))


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"MRN": "7 7 _", "patient_no": "p p q"}, "'patient_no' is read"),
        ({"patient": "_ _ _", "subject": "p p q"}, "'subject' is read"),
        ({"patient": "p p q", "case": "a b c"}, ""),
        ({"patient": "p p q", "MRN": "7 7 7"}, "'MRN' joins slides"),
        ({"patient": "p p q", "split": "train train test"}, "if you meant `fold`"),
        ({"patient": "p p q", "mpp": "0.25 2.5 0.25"}, "Check the decimal point"),
    ],
)
def test_several_columns_that_leave_no_doubt(manifest, columns, said):
    cohort, problems = inspect_cohort(manifest(columns))
    assert [scan.patient for scan in cohort.scans] == ["p", "p", "q"]
    assert [(said in p.message, p.is_error) for p in problems] == [(True, False)] * bool(said)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.0 1 2,0", ["1", "1", "2"]),
        ("A _ b", ["a", "a", "b"]),
        ("20240101 NA 20240102", ["20240101", "20240101", "20240102"]),
        ("NA _ NA", ["", "", ""]),
    ],
)
def test_folds_have_any_names_and_hold_for_a_patient(manifest, cells, expected):
    cohort = load_cohort(manifest({"patient": "p p q", "fold": cells}))
    assert [scan.fold for scan in cohort.scans] == expected


def test_a_table_of_crops_keeps_its_cases_and_does_not_split_a_patient(manifest):
    base = {"image": FILES, "label": "x y x", "Case ID": "1 2 3", "domain": "A A A"}
    inputs = CropInputs(domain="tumour", positive="x", cut_px=64, background_share=0.0)
    for patients, causes in (("p q r", []), ("p q p", ["'p' has the cases '1', '3'"])):
        path = manifest({"patient": patients}, base)
        crops, problems = inspect_crops(path, None, inputs)
        assert [part.case for part in crops.parts] == ["1", "2", "3"]
        assert all(c in p.message for c, p in zip(causes, problems, strict=True))


def test_the_command_keeps_a_case_in_one_fold_and_says_so(scanvar, demo, tmp_path):
    def renamed(row):
        return {"Case ID" if name == "patient" else name: cell for name, cell in row.items()}

    path = copy_cohort(
        demo, tmp_path / "slides", lambda row: row["scanner"] == "A" and renamed(row)
    )
    run = scanvar(f"cohort={path}", "method=hct")
    assert "'Case ID' is read as `patient`" in " ".join(run.text.split())
    patients = {row["slide"]: row["patient"] for row in read_csv(demo)}
    folds = {(patients[row["slide"]], row["fold"]) for row in run.table("scores")}
    assert len(folds) == len(set(patients.values())) < len(patients)
