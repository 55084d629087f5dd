"""Manifests as spreadsheets save them."""

import contextlib
import subprocess
import sys
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.listing.manifest import inspect_cohort, load_cohort
from scanvar_runner.cohort.problems import Problem, refuse_on_errors
from scanvar_runner.cohort.text import decode
from scanvar_runner.errors import UserError

ROWS = [
    ["slide", "scanner", "image", "annotation", "patient", "mpp"],
    ["007", "Liège", "scans/a (1).svs", "scans/a.xml", "NA", "0.5"],
    ["7", "Liège", "scans/ü.svs", "", "1E5", ""],
    ["007", "B", "scans/c.svs", "scans/c.xml", "NA", "80"],
]
EXPECTED = [
    ("007", "Liège", "a (1).svs", ["a.xml"], "NA", 0.5),
    ("7", "Liège", "ü.svs", [], "1E5", None),
    ("007", "B", "c.svs", ["c.xml"], "NA", 80),
]


def joined(rows=ROWS, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


CLEAN = joined()
FORMS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": joined(separator=";").replace("0.5", "0,5").encode(),
    "quoted decimal comma": CLEAN.replace("0.5", '"0,5"').encode(),
    "tabs in UTF-16": joined(separator="\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "split accents": unicodedata.normalize("NFD", CLEAN).encode(),
    "padding": joined(separator=" , ").encode(),
    "headings": joined(
        [[" Slide ID", "SCANNER", "Image path", "Annotations", "patient_id", "MPP (µm)"], *ROWS[1:]]
    ).encode(),
    "title": ("sep=;\nOur slides, 2024\n\n" + joined(separator=";")).encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n").encode(),
    "comment": (CLEAN + "# exported on Monday\n").encode(),
    "extra columns": joined([["n", *row, '"two\nlines"'] for row in ROWS]).encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "R's empty cells": CLEAN.replace(",,1E5,", ",NA,1E5,NA").encode(),
    "units": CLEAN.replace("0.5", "0.5 µm/px").encode(),
    "pasted twice": joined([*ROWS[:2], ROWS[0], *ROWS[2:]]).encode(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests") / "slides"
    (folder / "scans").mkdir(parents=True)
    for name in ("a (1).svs", "a.xml", "ü.svs", "c.svs", "c.xml"):
        (folder / "scans" / name).touch()
    for name in ("a.svs", "b.svs", "c.svs", "a.xml", "b.xml", "c.xml"):
        (folder / name).touch()
    return folder


def save(folder, content):
    (folder / "cohort.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "cohort.csv"


def summary(cohort):
    return [
        (s.slide, s.scanner, s.image.name, [r.path.name for r in s.readings], s.patient, s.mpp)
        for s in cohort.scans
    ]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(folder, form):
    cohort, problems = inspect_cohort(save(folder, FORMS[form]))
    assert (summary(cohort), problems) == (EXPECTED, [])
    assert (cohort.name, cohort.has_patients, cohort.synthetic) == (
        "slides/cohort.csv",
        True,
        False,
    )


def test_a_workbook_gives_what_it_shows(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("scans")
    for row in (["Our slides"], [], *ROWS):
        sheet.append(row)
    sheet["A4"], sheet["A5"], sheet["F4"] = 7, 7.0, 0.5
    sheet["A4"].number_format = "000"
    book.save(folder / "cohort.xlsx")
    cohort = load_cohort(folder / "cohort.xlsx", name="mine")
    assert (summary(cohort), cohort.name, cohort.scans[0].place) == (EXPECTED, "mine", "row 4")

    sheet["F4"] = "=1/2"
    book.save(folder / "cohort.xlsx")
    with pytest.raises(UserError, match=r"row 4: `mpp` is.*formula"):
        load_cohort(folder / "cohort.xlsx")
    book.copy_worksheet(sheet)
    book.save(folder / "cohort.xlsx")
    with pytest.raises(UserError, match="one sheet"):
        load_cohort(folder / "cohort.xlsx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Liège", "µ", "ÅÄÖ", "São João", "Œ’s – €", "Größe", "É"])  # noqa: RUF001
@pytest.mark.parametrize("rows", [0, 3000])
def test_accents_survive_wherever_they_are(name, encoding, rows):
    text = "slide,scanner,image\n" + "S_1,A,a/1.svs\n" * rows + f"1,{name},{name}.svs\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("name", ["Liège 钡克钢儿", "Москва", "病理", "\N{MICROSCOPE}"])
def test_utf_8_is_never_taken_for_windows_1252(name):
    assert decode(f"slide,scanner\n1,{name}\n".encode()) == f"slide,scanner\n1,{name}\n"


@pytest.mark.parametrize("data", ["1,病理標本\n".encode("shift_jis"), bytes(range(256))])
def test_other_bytes_are_refused_and_not_guessed_at(data):
    with pytest.raises(UserError, match="Save it as UTF-8"):
        decode(data)


def test_an_accent_in_the_last_byte_of_a_long_table_survives():
    text = "slide,scanner\n" + "S_1,A\n" * 50_000 + "1,Café"
    assert decode(text.encode("cp1252")) == text


def test_further_readings_and_predictions(folder):
    cohort = load_cohort(
        save(
            folder,
            "slide,scanner,image,annotation,annotator,annotation_mpp,prediction,synthetic\n"
            "1,A,a.svs,a.xml,Ana,0.25,c.xml,Yes\n1,A,a.svs,b.xml,Ana,,,\n1,A,,c.xml,Bo,0.5,,\n",
        )
    )
    (scan,) = cohort.scans
    readings = [(r.annotator, r.path.name, r.annotation_mpp) for r in scan.readings]
    assert readings == [("Ana", "a.xml", 0.25), ("Ana", "b.xml", None), ("Bo", "c.xml", 0.5)]
    assert (scan.prediction.path, scan.prediction.annotation_mpp) == (folder / "c.xml", 0.25)
    assert (scan.patient, cohort.has_patients, cohort.synthetic) == ("1", False, True)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("s1,A,b.svs,b.xml,p1,,", "already in row 2"),
        ("s1,A,a.svs,a.xml,p1,,Bo", "already a reading"),
        ("s1,A,b.svs,b.xml,p1,,Bo", "`image` differs"),
        ("s1,A,a.svs,,p1,,Bo", "Give each an `annotation`"),
        ("s1,B,b.svs,,p2,,", "'p2' here and 'p1' in row 2"),
        ("s2,a,b.svs,,p2,,", "scanner 'a' differs from 'A' (row 2)"),
        ("S1,B,b.svs,,p1,,", "slide 'S1' differs"),
        ("s2,A,b.svs,,P1,,", "patient 'P1' differs"),
        ("s2,A,b.svs,,,,", "has no `patient`"),
        ("s2,A,b.svs,,#N/A,,", "spreadsheet error"),
        ("s2,A,./a.svs,,p2,,", "also the image of row 2"),
        ("s2,A,gone.svs,,p2,,", "image 'gone.svs' is not a file"),
        ("s2,A,b.svs,gone.xml,p2,,", "annotation 'gone.xml' is not a file"),
        ("#2,A,,,p2,,", "no `image`"),
        (",A,b.svs,,p2,,", "no `slide`"),
        ("s2,A,b.svs,,p2,20x,", "`mpp` is '20x'"),
        ("s2,A,b.svs,,p2,-1,", "positive"),
        ("s2,A,b.svs,,p2,inf,", "positive"),
        ("s2,A,b.svs,,p2,77,9,", "decimal comma"),
        ('s2,A,b.svs,,"p2,,\ns3,A,c.svs,,p3,,', "quotation mark"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_kept(folder, row, cause):
    head = "slide,scanner,image,annotation,patient,mpp,annotator\ns1,A,a.svs,a.xml,p1,,\n"
    cohort, problems = inspect_cohort(save(folder, head + row))
    assert summary(cohort) == [("s1", "A", "a.svs", ["a.xml"], "p1", None)]
    assert [(problem.place, problem.is_error) for problem in problems] == [("row 3", True)]
    assert cause in problems[0].message


def test_a_patient_named_once_holds_for_the_slide(folder):
    cohort = load_cohort(save(folder, "slide,scanner,image,patient\n1,A,a.svs,\n1,B,b.svs,p\n"))
    assert [scan.patient for scan in cohort.scans] == ["p", "p"]


def test_errors_are_listed_together_up_to_a_point(folder):
    rows = "".join(f"{n},A,gone{n}.svs\n" for n in range(40))
    with pytest.raises(UserError, match=r"(?s)40 errors.*row 2: .*row 26: .*and 15 more"):
        load_cohort(save(folder, "slide,scanner,image\n" + rows))
    assert refuse_on_errors([Problem("row 2", "Odd.", is_error=False)]) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no column"),
        (b"slide;image\n1;a.svs\n", r"no column 'scanner' \(found 'slide', 'image'\)"),
        (b"slide,scanner,image\n", "no rows"),
        (b"slide,scanner,image,Image\n1,A,a.svs,b.svs\n", "Keep one"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "Save it as CSV"),
        (b"PK\x03\x04 half a workbook", "not a sound .xlsx"),
    ],
)
def test_a_file_that_is_no_manifest_is_refused(folder, content, cause):
    with pytest.raises(UserError, match=cause):
        load_cohort(save(folder, content))


def test_a_missing_manifest_is_refused(folder):
    with pytest.raises(UserError, match="Set `cohort`"):
        load_cohort(folder / "gone.csv")


@pytest.mark.parametrize(("limit", "value"), [("MANIFEST_ROWS", 2), ("MANIFEST_BYTES", 50)])
def test_limits(folder, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match=r"more than 2 rows|larger than"):
        load_cohort(save(folder, CLEAN))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.sampled_from(sorted(FORMS)), st.integers(0, 200), st.integers(0, 30), st.binary(max_size=6)
)
def test_a_mangled_manifest_gives_real_files_or_our_error(folder, form, at, length, junk):
    content = FORMS[form][:at] + junk + FORMS[form][at + length :]
    with contextlib.suppress(UserError):
        assert all(scan.image.exists() for scan in load_cohort(save(folder, content)).scans)


def test_what_a_cached_rerun_imports_is_light():
    modules = ", ".join(
        f"scanvar_runner.cohort.{m}" for m in ("listing.manifest", "fingerprint", "checks")
    )
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "cv2", "openslide", "openpyxl", "pydicom"} & set(loaded)
