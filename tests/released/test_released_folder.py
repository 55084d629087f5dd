"""A study folder that an earlier release wrote opens whole, and its models still predict."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import read_csv
from PIL import Image

from scanvar_runner import api

# What was measured. Statistics are made anew from these, by today's rules.
MEASURED = {
    "scores": "source partner target fold slide mcc dice hd_um true_nodes pred_nodes",
    "summary": "source partner target n mcc_mean mcc_change",
    "probes": "side target metric before after",
    "ranking": "needs mcc_cross_scanner mcc_in_domain gain",
    "crop_scores": "target case crop label predicted score",
    "crop_summary": "target side ap balanced_accuracy status",
    "scans": "slide scanner mpp annotated_mm2 nodes",
    "cases": "case domain label crops",
    "stains": "slide scanner h_r e_g",
    "similarity": "slide ms_ssim",
}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda p: p.stem)
def folder(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path / "study"


def measured(folder, table):
    def cell(text):
        try:
            return f"{float(text):.9f}"
        except ValueError:
            return text

    columns = MEASURED[table].split()
    return sorted(
        [row.get("experiment", ""), *(cell(row[column]) for column in columns)]
        for row in read_csv(folder / f"{table}.csv")
    )


def test_every_table_comes_back_with_what_was_measured(scanvar, folder):
    before = {table: measured(folder, table) for table in MEASURED}
    tables = [path.relative_to(folder) for path in folder.glob("*.csv")]
    tables += [path.relative_to(folder) for path in folder.glob("study-*/*.csv")]
    stored = {path: path.read_bytes() for path in folder.glob("store/*/*/*")}
    assert all(before.values())
    assert {path.with_suffix("").as_posix() for path in tables} <= set(api.Study(folder).names)

    scanvar("action=report", out=folder, report=True, mlflow=True)
    assert {table: measured(folder, table) for table in MEASURED} == before
    assert all(read_csv(folder / table) for table in tables)
    assert {path: path.read_bytes() for path in folder.glob("store/*/*/*")} == stored
    page = (folder / "report.html").read_text()
    assert "no longer stored" not in page
    assert all(row[0] in page for row in before["summary"])


@pytest.mark.parametrize(
    "model", [("experiment=unet-finetune", "partner=D"), ("experiment=unet-single-reinhard",)]
)
def test_its_networks_predict_as_they_did(scanvar, folder, model):
    scanvar("cohort=slides/cohort.csv", "action=predict", *model, out=folder)
    name = model[0].removeprefix("experiment=")
    then, now = sorted(folder.glob(f"predictions/{name}-*/*"))
    masks = [path.relative_to(then) for path in then.glob("*/*_mask.png")]
    assert len(masks) == 16
    for mask in masks:
        old, new = (np.array(Image.open(side / mask)) > 0 for side in (then, now))
        assert 2 * (old & new).sum() > 0.98 * (old.sum() + new.sum())


def test_its_networks_export(scanvar, folder):
    scanvar("action=export", "experiment=unet-finetune", "partner=D", "fold=0", out=folder)
    assert len(list(folder.glob("exports/*/fold-0.onnx"))) == 1
