"""Experiments go by names that people can read."""

import shutil

import pytest
import torch
from commands import BRIEF, copy_cohort
from mlflow import MlflowClient


@pytest.fixture
def pair(demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", lambda row: row if row["scanner"] in "AD" else None)
    return f"cohort={cohort}", "source=A", "fold=0"


def run_names(run):
    client = MlflowClient(f"sqlite:///{run.out / 'mlflow.db'}")
    found = client.search_runs([client.get_experiment_by_name("scanvar").experiment_id])
    return {
        one.data.tags["experiment"]: one.info.run_name
        for one in found
        if "experiment" in one.data.tags
    }


def test_a_name_is_used_everywhere_and_changes_no_key(scanvar, pair):
    name = "Otsu, <b>v2</b> für ${x}"
    (experiment,) = {
        row["experiment"] for row in scanvar(*pair, "method=hct", mlflow=True).table("scores")
    }
    run = scanvar(*pair, "method=hct", f"name={name}", mlflow=True, report=True)
    assert "Computed 0 results" in run.text
    assert name in run.text
    for table in "scores", "summary", "tests", "ranking":
        assert {(row["experiment"], row["name"]) for row in run.table(table)} == {
            (experiment, name)
        }
    assert run_names(run) == {experiment: f"{name} (synthetic)"}
    figures = list((run.out / "report" / experiment).glob("*.svg"))
    for path in run.out / "report.html", *figures:
        assert "Otsu, &lt;b&gt;v2&lt;/b&gt; für" in path.read_text("utf-8")
    assert figures

    assert scanvar(*pair, "method=hct").table("summary")[0]["name"] == name
    assert name in scanvar(*pair, "method=hct", "action=plan").text
    assert "not yet run" in scanvar(*pair, "method=hac", "action=plan", "name=not yet run").text
    assert "Found" in scanvar(pair[0], "action=predict", f"experiment={name}").text
    assert scanvar(*pair, "method=hct", "name=").table("summary")[0]["name"] == "hct-single"


def test_a_baseline_and_a_twin_keep_their_own_names(scanvar, pair):
    run = scanvar(*pair, "method=hct", "normalisation=reinhard", "probe=greyscale", "name=grey")
    names = {(row["normalisation"], row["probe"]): row["name"] for row in run.table("summary")}
    assert names.pop(("reinhard", "greyscale")) == "grey"
    assert set(names.values()) == {"hct-single", "hct-single-reinhard"}


def test_a_sweep_over_training_settings_ranks_in_one_table(scanvar, pair):
    scanvar("-m", *pair, *BRIEF, "budget.learning_rate=0.01,0.001")
    scanvar(*pair, "method=hct")
    run = scanvar(*pair, *BRIEF, "budget.learning_rate=0.01", "optimiser=sgd")
    ranking = run.table("ranking")
    assert [(row["league"], row["rank"]) for row in ranking] == [("1", n) for n in "1234"]
    assert {row["name"]: row["varied"].split()[:2] for row in ranking} == {
        "hct-single": [],
        "unet-single learning_rate=0.01": ["learning_rate=0.01"],
        "unet-single learning_rate=0.001": ["learning_rate=0.001"],
        "unet-single learning_rate=0.01 optimiser=SGD": ["learning_rate=0.01", "optimiser=SGD"],
    }


def test_models_are_told_apart_by_their_files(scanvar, pair, tmp_path):
    declared = (
        "method=external",
        "method.input_px=32",
        "method.scaling=unit",
        "method.output=logits",
    )
    for path in "v1/model.pt2", "v2/model.pt2", "v2/other.pt2":
        (file := tmp_path / path).parent.mkdir(exist_ok=True)
        torch.nn.init.constant_((network := torch.nn.Conv2d(3, 1, 1)).bias, -3)
        torch.export.save(torch.export.export(network, (torch.zeros(1, 3, 32, 32),)), file)
        run = scanvar(*pair, *declared, f"method.path={path}")
    shutil.rmtree(tmp_path / "v1")
    assert {row["name"] for row in scanvar("action=report").table("ranking")} == {
        "external-single model.pt2 folder=v1",
        "external-single model.pt2 folder=v2",
        "external-single other.pt2",
    }
    assert "external-single other.pt2" in run.text


def test_no_two_experiments_share_a_name(scanvar, pair):
    for setting in "+scanner.A.mpp=0.5", "+scanner.D.mpp=0.5":
        names = {row["name"] for row in scanvar(*pair, "method=hct", setting).table("ranking")}
    assert len(names) == 2
    for frame in "tissue", "scan":
        scanvar(*pair, "method=hac", f"frame={frame}")
    run = scanvar(*pair, "method=hct", "name=hac-single frame=scan")
    assert len({row["name"] for row in run.table("ranking")}) == 5
