import json
import shutil
from collections import Counter

import numpy as np
import pytest
import tifffile
from commands import read_csv, write_csv
from PIL import Image

from scanvar_runner.mitosis.cohort import Mark, Source
from scanvar_runner.mitosis.cutting import cut
from scanvar_runner.mitosis.demo import write_demo

CHECK = "task=mitosis", "action=check"


@pytest.fixture
def midog(tmp_path):
    write_demo(tmp_path / "midog", slides=4, seed=0)
    return tmp_path / "midog"


def edit(folder, change):
    listed = json.loads((folder / "MIDOG++.json").read_text())
    change(listed)
    (folder / "MIDOG++.json").write_text(json.dumps(listed))


def test_the_published_files_give_the_published_counts(scanvar, real_data):
    cohort = f"cohort={real_data / 'midogpp'}"
    done = scanvar(*CHECK, cohort, fails=True)
    assert "503 of the 503 annotated images are missing" in done.text
    assert "50 images have no annotations" in done.text
    crops, kinds = Counter(), {}
    for row in done.table("cases"):
        crops[row["label"]] += int(row["crops"])
        kinds[int(row["case"])] = row["tumour"], row["scanner"]
    assert crops == {"mitotic figure": 11_937, "imposter": 14_349}
    lines = (real_data / "midogpp" / "datasets_xvalidation.csv").read_text().splitlines()
    cells = [line.replace("Hamamm", "Hamam").split(";") for line in lines[1:]]
    assert kinds == {int(row[0]): (row[2], row[3]) for row in cells}
    assert len(kinds) == 503
    assert len({scanner for _, scanner in kinds.values()}) == 4
    assert "images are missing" in scanvar("task=mitosis", cohort, fails=True).text


def test_crops_are_centred_on_their_boxes_and_cut_once(scanvar, midog):
    done = scanvar(*CHECK, f"cohort={midog}")
    boxes = {b["id"]: b for b in json.loads((midog / "MIDOG++.json").read_text())["annotations"]}
    seen = 0
    for key, entry in done.entries("crops").items():
        facts = entry["facts"]
        for name, label, crop in zip(
            facts["names"], facts["labels"], done.arrays(key)["crops"], strict=True
        ):
            file, mark = name.split()
            padded = np.pad(
                tifffile.imread(midog / "images" / file), [(64, 64)] * 2 + [(0, 0)], "reflect"
            )
            if label != "background":
                seen += 1
                x, y = np.array(boxes[int(mark)]["bbox"][:2]) + 25
                assert np.abs(crop - padded[y : y + 128, x : x + 128].astype(int)).mean() < 0.5
                assert (label == "mitotic figure") == (boxes[int(mark)]["category_id"] == 1)
    assert seen == len(boxes)
    assert {row["data"] for row in done.table("cases")} == {"synthetic"}
    before = done.entries("crops")
    assert scanvar(*CHECK, f"cohort={midog}", "domain=scanner").entries("crops") == before


@pytest.mark.parametrize("seed", range(3))
def test_background_is_tissue_that_shows_no_marked_cell(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rgba = np.full((500, 700, 4), (220, 150, 200, 255), np.uint8)
    rgba[:, :200, :3], rgba[:100, 200:] = (240, 236, 238), 0
    marks = tuple(
        Mark("", "imposter", tuple(p)) for p in rng.integers(0, (700, 500), (4, 2)).tolist()
    )
    for x, y in (mark.centre_px for mark in marks):
        rgba[max(y - 25, 0) : y + 25, max(x - 25, 0) : x + 25] = (20, 20, 90, 255)
    tifffile.imwrite(tmp_path / "field.tiff", rgba, photometric="rgb", extrasamples=["unassalpha"])
    crops = cut(Source(tmp_path / "field.tiff", "", "", marks, (700, 500)), 128, 10, rng)
    background = np.array([crop for mark, crop in crops if mark.label == "background"])
    assert len(background) == 40
    assert background.min() >= 150
    assert (background[:, 64, 64] == (220, 150, 200)).all()


def test_an_image_with_no_annotations_gives_no_background(scanvar, midog):
    edit(midog, lambda j: j.update(annotations=[b for b in j["annotations"] if b["image_id"] != 2]))
    done = scanvar(*CHECK, f"cohort={midog}")
    assert "002.tiff" in done.text
    assert {row["case"] for row in done.table("cases")} == {"1", "3", "4"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda j: j["annotations"][0].update(bbox=[300, 300, 50, 50]), "COCO's width"),
        (lambda j: j["annotations"][0].update(bbox=[900, 0, 950, 50]), "outside their image"),
        (lambda j: j["annotations"][0].update(category_id=7), "not listed"),
        (lambda j: j["annotations"][0].pop("bbox"), "annotations.0.bbox"),
        (lambda j: j["images"][0].update(id=2), "repeats the image id"),
        (lambda j: j["images"][0].update(width=1536), "drawn on 1536"),
        (lambda j: j["images"][0].update(tumor_type="other"), "Correct one"),
        (lambda j: j["images"][0].update(file_name="002.tiff"), "same content"),
        (lambda j: j["images"][0].update(file_name="gone.tiff"), "1 of the 4 annotated images"),
    ],
)
def test_a_faulty_folder_is_refused_with_its_cause(scanvar, midog, change, said):
    edit(midog, change)
    assert said in scanvar(*CHECK, f"cohort={midog}", fails=True).text


def test_a_table_of_crops_lists_every_fault_by_row(scanvar, tmp_path):
    for n in range(4):
        Image.new("RGB", (32, 32), (n, 99, 99)).save(tmp_path / f"{n}.png")
    shutil.copy(tmp_path / "0.png", tmp_path / "copy.png")
    (tmp_path / "torn.png").write_bytes((tmp_path / "3.png").read_bytes()[:60])
    cells = [
        "0.png a 1",
        "1.png A 2",
        "gone.png a 3",
        "0.png a 4",
        "copy.png a 5",
        "torn.png a 6",
        "2.png  7",
    ]
    rows = [
        dict(zip(("image", "label", "case"), c.split(" "), strict=True), domain="d") for c in cells
    ]
    table = write_csv(tmp_path / "crops.csv", rows)
    text = scanvar(*CHECK, f"cohort={table}", fails=True).text
    for said in (
        "row 3: The label 'A'",
        "row 4: The image",
        "row 5: 0.png",
        "row 6: Its image",
        "case 6: torn.png",
        "row 8: It has no `label`",
    ):
        assert said in text
    assert [row["case"] for row in read_csv(tmp_path / "out" / "cases.csv")] == ["1", "5", "6"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"case": "101.0"}, "Error: row 3: The case '101.0' differs from '101'"),
        ({"domain": "Aperio_CS2"}, "Error: row 3: The domain"),
        ({"label": "NA"}, "Error: row 3: Its label is 'NA'"),
        ({"domain": "XR"}, "Warning: cohort: The cases '101' have crops in several domains"),
        ({"domain": "XR", "case": "10-1", "label": "b"}, "Warning: cohort: XR has no crop of 'a'"),
    ],
)
def test_ids_that_could_leak_or_mislead_are_pointed_out(scanvar, tmp_path, change, said):
    for n in range(2):
        Image.new("RGB", (64, 64), (n, 99, 99)).save(tmp_path / f"{n}.png")
    first = {"image": "0.png", "label": "a", "case": "101", "domain": "AperioCS2"}
    table = write_csv(tmp_path / "crops.csv", [first, first | {"image": "1.png"} | change])
    assert said in scanvar(*CHECK, f"cohort={table}", fails=said.startswith("Error")).text
