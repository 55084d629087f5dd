"""A task and a metric from outside the package, as the manual shows them."""

import importlib

import numpy as np
import pytest
from commands import finish, forget_lab_code, start
from mlflow import MlflowClient
from PIL import Image

from scanvar_runner import api


def runs(out):
    client = MlflowClient(f"sqlite:///{out / 'mlflow.db'}")
    return client, client.search_runs([client.get_experiment_by_name("scanvar").experiment_id])


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def flat(tmp_path):
    """Two scanners whose scans each have one known grey."""
    rows = ["slide,scanner,image,mpp"]
    for scanner, grey in ("A", 200), ("B", 150):
        for n in range(3):
            Image.new("RGB", (80, 80), (grey + n,) * 3).save(tmp_path / f"{scanner}{n}.png")
            rows.append(f"{scanner}{n},{scanner},{scanner}{n}.png,32")
    (tmp_path / "flat.csv").write_text("\n".join(rows))
    return "cohort=flat.csv", "task=brightness", "artefacts=keep"


def test_a_task_gets_tables_a_report_section_and_mlflow_runs(scanvar, lab, flat):
    run = scanvar(lab[0], *flat, mlflow=True, report=True)
    assert [float(row["grey"]) for row in run.table("brightness")] == [200, 201, 202, 150, 151, 152]
    assert [
        (r["scanner"], r["grey_mean"], r["status"]) for r in run.table("brightness_summary")
    ] == [
        ("A", "201.0", "complete"),
        ("B", "151.0", "complete"),
    ]
    assert len(run.table("scans")) == 6
    assert not (run.out / "scores.csv").exists()
    page = (run.out / "report.html").read_text()
    assert "<h2>Brightness by scanner</h2>" in page
    for text in run.text, page:
        assert "Brightness (levels)" in text
        assert "151.0 ± 1.0" in text
    client, (tracked,) = runs(run.out)
    assert tracked.data.metrics == {"grey": 176}
    assert tracked.data.params["task"] == "brightness"
    assert len(client.list_artifacts(tracked.info.run_id, "tables")) == 2
    assert "Computed 0 results" in scanvar(lab[0], *flat).text
    assert "6 scans" in scanvar(lab[0], *flat, "action=check").text
    study = api.run(lab[0], *flat, "mlflow.enabled=false", out=run.out, report=False)
    assert study.table("brightness").grey.mean() == 176


def test_an_edited_task_computes_anew_and_outdates_its_other_experiments(
    scanvar, lab, flat, tmp_path
):
    scanvar(lab[0], *flat, "seed=1")
    edit(tmp_path / "lab_task.py", ".mean()", ".mean() / 2")
    rows = scanvar(lab[0], *flat).table("brightness_summary")
    found = {
        (row["seed"], row["grey_mean"], row["status"]) for row in rows if row["scanner"] == "A"
    }
    assert found == {("0", "100.5", "complete"), ("1", "201.0", "outdated")}


def test_the_folder_opens_without_the_task_and_keeps_its_tables(scanvar, lab, tmp_path):
    before = scanvar(*lab[:2], "task=brightness").table("brightness")
    forget_lab_code()
    (tmp_path / "lab_task.py").rename(tmp_path / "away.txt")
    run = scanvar(lab[1], "method=hct", report=True)
    assert run.table("brightness") == before
    for text in run.text, (run.out / "report.html").read_text():
        assert "Experiments of task=brightness are not shown" in text
    (tmp_path / "away.txt").rename(tmp_path / "lab_task.py")
    scanvar(lab[0], "task=brightness", "action=report", report=True)
    page = (run.out / "report.html").read_text()
    assert all(f"<h2>{title}</h2>" in page for title in ("Brightness by scanner", "Findings"))


def test_the_manuals_command_runs_as_a_sweep(lab, flat, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ".")
    quiet = "mlflow.enabled=false", "report=false"
    text = finish(start("--config-dir", "lab", "-m", *flat, "seed=0,1", *quiet, cwd=tmp_path))
    assert text.count("151.0 ± 1.0") == 2


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("method=hct", "method=hct is for task=segmentation, not brightness"),
        ("normalisation=reinhard", "task=brightness takes no normalisation"),
        ("action=predict", "action=predict is for task=segmentation only"),
    ],
)
def test_what_a_task_does_not_take_is_refused(scanvar, lab, flat, argument, message):
    assert message in scanvar(lab[0], *flat, argument, fails=True).text


def test_a_metric_is_added_to_finished_work_and_reaches_every_view(scanvar, lab):
    command = *lab[:2], "method=hct"
    before = scanvar(*command, mlflow=True)
    (first,) = runs(before.out)[1]
    scores, stored = before.table("scores"), set(before.out.glob("store/*/*"))
    run = scanvar(*command, "metrics=iou", mlflow=True, report=True)
    assert {path.parent.name for path in set(run.out.glob("store/*/*")) - stored} == {"metric"}
    rows = run.table("scores")
    assert [{name: row[name] for name in scores[0]} for row in rows] == scores
    dice = np.array([float(row["dice"]) for row in rows])
    iou = dice / (2 - dice)
    assert [float(row["iou"]) for row in rows] == pytest.approx(iou)
    on_a = iou[[row["target"] == "A" for row in rows]].mean()
    assert float(run.table("summary")[0]["iou_mean"]) == pytest.approx(on_a)
    assert [row["test"] for row in run.table("tests") if row["metric"] == "iou"] == ["wilcoxon"]
    page = (run.out / "report.html").read_text()
    assert "<th>IoU</th>" in page
    assert f"{on_a:.3f} ± " in page
    (tracked,) = runs(run.out)[1]
    assert tracked.info.run_id == first.info.run_id
    assert tracked.data.metrics["iou_in_domain"] == pytest.approx(on_a)
    assert "iou" in api.Study(run.out).scores
    assert scanvar(*command).table("scores") == rows


def test_an_edited_metric_is_measured_again_and_its_old_values_go(scanvar, lab, tmp_path):
    scanvar(*lab, "metrics=iou", "method=dark")
    edit(tmp_path / "lab_code.py", "/ union if", "* 0 + 7 if")
    rows = scanvar(*lab, "metrics=iou", "method=hct").table("summary")
    assert {(row["method"], row["iou_mean"]) for row in rows} == {("hct", "7.0"), ("dark", "")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["+metrics.dice._target_=lab_code.overlap"], "metrics.dice needs another name"),
        (["metrics=iou", "+metrics.iou.level=3"], "does not fit the settings under metrics.iou"),
        (["+metrics.odd._target_=lab_levels.odd"], "It must give a finite number or None"),
        (["+metrics.iou=3"], "metrics.iou=3 cannot be used"),
    ],
)
def test_a_mistaken_metric_is_named(scanvar, lab, tmp_path, arguments, message):
    (tmp_path / "lab_levels.py").write_text("def odd(truth, predicted, spacing_um): return truth")
    assert message in scanvar(*lab, "method=hct", *arguments, fails=True).text


def test_a_metric_that_fails_costs_no_scores(scanvar, lab, tmp_path):
    (tmp_path / "lab_levels.py").write_text("def odd(truth, predicted, spacing_um): return 1 / 0")
    run = scanvar(*lab[:2], "method=hct", "+metrics.odd._target_=lab_levels.odd", fails=True)
    assert len(run.table("scores")) == 20
    assert "odd" not in run.table("scores")[0]


def test_code_that_was_imported_before_an_edit_does_not_run(scanvar, lab, flat, tmp_path):
    importlib.import_module("lab_task")
    edit(tmp_path / "lab_task.py", ".mean()", ".mean() * 2")
    assert scanvar(lab[0], *flat).table("brightness")[0]["grey"] == "400.0"
    edit(tmp_path / "lab_task.py", " * 2", " * 30")
    edit(tmp_path / "lab_task.py", "brightness_summary", "means")
    run = scanvar(lab[0], "task=brightness", "action=report")
    assert {row["status"] for row in run.table("means")} == {"outdated"}
    assert not (run.out / "brightness_summary.csv").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("brightness_summary", "summary", "has a table named summary, as our tasks do"),
        ('{"brightness": scans', '{"bright": scans', "gives rows for 'bright'"),
        ('"grey": grey}', '"gray": grey}', "gives rows for 'gray'"),
        ('"grey": grey}', '"grey": grey * float("nan")}', "with None in place of NaN"),
        ("session = ScanSession", "", "must be a Task that sets `name` and `session`"),
        ("@options", "", "Put @options above class Settings"),
        ("channel: Whole", "level: Whole", "level must be given"),
    ],
)
def test_a_slip_in_a_task_is_named(scanvar, lab, flat, tmp_path, old, new, message):
    edit(tmp_path / "lab_task.py", old, new)
    assert message in scanvar(lab[0], *flat, fails=True).text


def test_a_tasks_rows_about_the_cohort_do_not_trouble_other_tasks(scanvar, lab, tmp_path):
    with (tmp_path / "lab_task.py").open("a") as file:
        file.write("""
    tables += (Table("sizes", "slide scanned_mm2 cohort data status"),)

    def descriptives(self, request, data):
        return {"sizes": [({"slide": own.scan.slide}, own.overview) for own in data.scans]}
""")
    assert len(sizes := scanvar(*lab[:2], "task=brightness").table("sizes")) == 20
    assert scanvar(lab[1], "method=hct").table("sizes") == sizes
