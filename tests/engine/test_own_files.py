"""Nothing that a lab keeps in the study folder is lost, and nothing of ours stays damaged."""

import shutil

import pytest
from commands import BRIEF, read_csv, write_csv
from mlflow import MlflowClient
from painted import MASKS, NODE, painted_cohort


@pytest.fixture
def cohort(tmp_path):
    return painted_cohort(tmp_path / "c", [(n, "A", NODE, NODE) for n in range(3)])


@pytest.mark.parametrize("name", ["cases.csv", "probes.csv", "remedies.csv", "experiments/a.json"])
def test_a_labs_file_under_a_name_of_ours_is_kept(scanvar, cohort, tmp_path, name):
    out = scanvar(cohort, *MASKS, out="c").out
    shutil.copy(out / "cohort.csv", out / name)
    run = scanvar(
        f"cohort={out / name if name.endswith('csv') else out / 'cohort.csv'}",
        "method=hct",
        out="c",
    )
    assert (out / name).read_bytes() == (out / "cohort.csv").read_bytes()
    assert len(run.table("summary")) == 2


@pytest.mark.parametrize("name", ["scans.csv", "summary.csv", "report.html"])
def test_a_labs_file_where_ours_is_due_is_named_and_kept(scanvar, cohort, name):
    out = scanvar(cohort, *MASKS, report=True).out
    (out / name).write_text("slide,scanner,my notes\n")
    text = scanvar("action=report", report=True, fails=True).text
    assert f"{name} was not written by scanvar-run" in text
    assert (out / name).read_text() == "slide,scanner,my notes\n"


@pytest.mark.parametrize("pattern", ["report.html", "report/*/heat-map.svg", "scores.csv"])
@pytest.mark.parametrize("kept", [0, 30, 400])
def test_a_truncated_view_is_made_again(scanvar, cohort, pattern, kept):
    (path,) = scanvar(cohort, *MASKS, report=True).out.glob(pattern)
    whole = path.read_bytes()
    path.write_bytes(whole[:kept])
    scanvar(cohort, *MASKS, report=True)
    assert path.stat().st_size == len(whole)


def test_folders_that_share_a_database_keep_their_own_artifacts(scanvar, cohort, tmp_path):
    uri = f"sqlite:///{tmp_path / 'first/mlflow.db'}"
    scanvar(cohort, *MASKS, mlflow=True, out="first")
    scanvar(cohort, "method=hct", f"mlflow.uri={uri}", mlflow=True, out="second")
    scanvar("action=report", mlflow=True, out="first")
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("scanvar").experiment_id])
    assert len(runs) == 2
    for run in runs:
        folder = tmp_path / {"masks": "first", "hct": "second"}[run.data.params["method"]]
        assert run.info.artifact_uri.startswith(folder.as_uri())
        (table,) = folder.glob("mlflow-artifacts/*/artifacts/tables/scores.csv")
        assert table.read_bytes() == (folder / "scores.csv").read_bytes()


def test_the_commands_settings_reach_a_study_that_names_its_budget(scanvar, demo, tmp_path):
    (tmp_path / "s.yaml").write_text("experiments: {a: {budget: quick, method: unet}}")
    common = f"cohort={demo}", "study=s.yaml", *BRIEF[1:3], "source=A", "target=A", "fold=0"
    (weights,) = scanvar(*common, "budget.epochs=2").entries("weights").values()
    assert len(weights["facts"]["curves"]) == 2
    text = scanvar(*common, "method=hac", "method.iterations=3", fails=True).text
    assert "No experiment of the study has a setting method.iterations" in text


def test_a_labs_picture_column_and_manifest_are_kept(scanvar, cohort, tmp_path):
    out = tmp_path / "c"
    cohort = f"cohort={(out / 'cohort.csv').rename(out / 'cases.csv')}"
    scanvar(cohort, "action=check", out=out)
    (out / "contact-sheets/page-007.png").write_text("mine")
    scanvar(cohort, "action=check", out=out)
    assert (out / "contact-sheets/page-007.png").exists()
    write_csv(out / "scans.csv", [row | {"notes": "mine"} for row in read_csv(out / "scans.csv")])
    assert "was not written by" in scanvar(cohort, *MASKS, out=out, fails=True).text
    assert read_csv(out / "scans.csv")[0]["notes"] == "mine"
