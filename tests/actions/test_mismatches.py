"""Scans that would make a comparison invalid stop it, or are left out."""

import re

import cv2
import numpy as np
import pytest
from commands import write_csv
from frames import synthetic_scan
from painted import square
from PIL import Image


@pytest.fixture(scope="module")
def scans():
    return {(n, scanner): synthetic_scan(n, scanner) for n in range(6) for scanner in "AD"}


def written(folder, scans, mpp=lambda n, scanner: 32):
    rows = []
    for (n, scanner), (rgb, truth) in scans.items():
        files = {"image": f"{scanner}{n}.png", "annotation": f"{scanner}{n}-mask.png"}
        for name, array in zip(files.values(), (rgb, truth), strict=True):
            Image.fromarray(np.ascontiguousarray(array)).save(folder / name, compress_level=1)
        rows.append({"slide": n, "scanner": scanner, "mpp": mpp(n, scanner)} | files)
    return f"cohort={write_csv(folder / 'c.csv', rows)}", "method=hct"


def slides(run):
    return {int(row["slide"]) for row in run.table("scores")}


def test_ids_that_are_off_by_one_stop_the_run(scanvar, scans, tmp_path):
    slipped = {(n, s): scans[(n + (s == "D")) % 6, s] for n, s in scans}
    run = scanvar(*written(tmp_path, slipped), fails=True)
    assert run.text.count("shows other tissue") == 1
    assert not run.records("experiments")
    assert slides(scanvar(*written(tmp_path, slipped), "check_scans=false")) == set(range(6))


def test_one_wrong_scan_costs_its_slide_and_run_keeps_what_check_found(scanvar, scans, tmp_path):
    cohort = written(tmp_path, scans | {(2, "D"): synthetic_scan(99, "D")})
    checked = scanvar(*cohort, "action=check").table("scans")
    assert [row["place"] for row in checked if "left out" in row["problem"]] == ["row 7"]
    run = scanvar(*cohort, report=True)
    assert "The slide is left out" in run.text
    assert "LEFT OUT" in (run.out / "report.html").read_text()
    assert slides(run) == {0, 1, 3, 4, 5}
    assert run.table("scans") == checked
    assert {row["status"] for row in run.table("summary")} == {"complete"}
    assert len(scanvar(*cohort, "action=profile").table("stains")) == 10


@pytest.mark.parametrize(
    ("turn", "how"),
    [(np.fliplr, "mirrored"), (np.flipud, "mirrored"), (lambda a: a[::-1, ::-1], "turned by 180")],
)
def test_a_turned_scan_needs_a_turned_annotation(scanvar, scans, tmp_path, turn, how):
    def paler(rgb):
        return (255 * (rgb / 255) ** 0.6).astype(np.uint8)

    own = {(n, "A"): scans[n, "A"] for n in range(4)}
    right = {(n, "D"): (turn(paler(rgb)), turn(mask)) for (n, _), (rgb, mask) in own.items()}
    run = scanvar(*written(tmp_path, own | right))
    assert (slides(run), "Warning" in run.text) == (set(range(4)), False)
    copied = {(n, "D"): (right[n, "D"][0], own[n, "A"][1]) for n in range(4)}
    assert f"It is {how}" in scanvar(*written(tmp_path, own | copied), fails=True).text
    assert slides(scanvar(*written(tmp_path, own | right | {(2, "D"): copied[2, "D"]}))) == {
        0,
        1,
        3,
    }


@pytest.mark.parametrize("factor", [2, 0.5, 1.4])
def test_a_wrong_pixel_size_on_one_scan_stops_the_run(scanvar, scans, tmp_path, factor):
    cohort = written(tmp_path, scans, lambda n, s: 32 * (factor if (n, s) == (3, "D") else 1))
    text = scanvar(*cohort, fails=True).text
    found = re.search(r"row 9: Its tissue is (\S+) times the size", text)
    assert float(found[1]) == pytest.approx(factor, rel=0.05)


def test_a_poor_scan_of_the_right_slide_stays(scanvar, scans, tmp_path):
    def spoilt(n, rgb, mask):
        if n == 0:
            return np.full_like(rgb, 245), mask
        kept = np.s_[:, rgb.shape[1] * n // 12 :]
        blurred = cv2.GaussianBlur(rgb, (0, 0), n)
        return np.rot90(blurred[kept], n), np.rot90(mask[kept], n)

    poor = {(n, "D"): spoilt(n, *scans[n, "D"]) for n in range(6)}
    assert slides(scanvar(*written(tmp_path, scans | poor))) == set(range(6))


def test_copies_of_a_slide_never_count_as_patients(scanvar, scans, tmp_path):
    own = {(n, "A"): scans[n, "A"] for n in range(4)}
    cohort = written(tmp_path, own | {(4, "A"): own[0, "A"]})
    assert "row 6: Its image has the same content" in scanvar(*cohort, fails=True).text
    for kind in "BMP", "JPEG":
        Image.open(tmp_path / "A0.png").save(tmp_path / "A4.png", kind)
        run = scanvar(*cohort)
        assert "both count as one patient" in run.text
        assert [(row["n"], row["patients"]) for row in run.table("summary")] == [("5", "4")]


@pytest.mark.parametrize("turn", [np.rot90, np.fliplr, lambda array: array[5:-5, 5:-5]])
def test_a_turned_or_trimmed_copy_is_no_further_patient(scanvar, scans, tmp_path, turn):
    own = {(0, "A"): scans[0, "A"], (1, "A"): tuple(map(turn, scans[0, "A"]))}
    assert scanvar(*written(tmp_path, own)).table("summary")[0]["patients"] == "1"


def test_outlines_that_miss_the_tissue_on_one_unpaired_scanner_stop_the_run(scanvar, tmp_path):
    def scan(n):
        rgb = np.where(square(10)[..., None], (140, 80, 160 + n), 240).astype(np.uint8)
        return rgb, np.fliplr(square(10)) if n % 2 else square(10)

    cohort = written(tmp_path, {(n, "AB"[n % 2]): scan(n) for n in range(8)})
    assert "On B, 4 of 4 annotations lie mostly off" in scanvar(*cohort, fails=True).text


def test_a_slipped_decimal_point_on_an_unpaired_scan_stops_the_run(scanvar, scans, tmp_path):
    own = {(n, "A"): scans[n, "A"] for n in range(4)}
    cohort = written(tmp_path, own, lambda n, _: 32 if n else 3.2)
    assert "row 2: At 3.2 µm/px" in scanvar(*cohort, fails=True).text


def test_real_scanners_match_and_real_slides_do_not(scanvar, real_data, tmp_path):
    def check(name, files, mpp, **options):
        rows = [
            {"slide": "s", "scanner": f"S{n}", "image": f, "mpp": mpp} for n, f in enumerate(files)
        ]
        cohort = f"cohort={write_csv(tmp_path / f'{name}.csv', rows)}"
        return scanvar(cohort, "action=check", **options).text

    assert "0 error(s) and 0 warn" in check("field", sorted(real_data.glob("four-scanners/*g")), 32)
    assert "0 error(s) and 0 warn" in check("smear", sorted(real_data.glob("slides/cytology/*")), 4)
    others = sorted(real_data.glob("node-overviews/radboud/*.jpg"))[:5]
    assert check("nodes", others, 32, fails=True).count("'s' on S0 (row 2)") == 4


def test_slightly_turned_real_fields_with_their_own_masks_all_stay(scanvar, real_data, tmp_path):
    def turned(array, how):
        matrix = cv2.getRotationMatrix2D((array.shape[1] / 2, array.shape[0] / 2), 3.5, 1)
        return cv2.warpAffine(array, matrix, array.shape[1::-1], None, how, cv2.BORDER_REFLECT)

    scans = {}
    for n, path in enumerate(sorted(real_data.glob("glands/masks/*"))):
        (image,) = real_data.glob(f"glands/images/{path.stem}.*")
        rgb, mask = np.array(Image.open(image))[::2, ::2], np.array(Image.open(path))[::2, ::2] > 0
        moved = turned(rgb, cv2.INTER_LINEAR), turned(mask.view(np.uint8), cv2.INTER_NEAREST) > 0
        scans |= {(n, "A"): (rgb, mask), (n, "B"): moved}
    assert len(slides(scanvar(*written(tmp_path, scans)))) == 80
