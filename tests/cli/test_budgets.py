"""`--cfg job` against what a run is given."""

from dataclasses import asdict

import pytest
import yaml
from commands import finish, start

from scanvar_runner.cli.composing import command_from


@pytest.mark.parametrize(
    ("arguments", "name", "width", "epochs", "is_named"),
    [
        ("", "quick", 8, 60, False),
        ("cohort=lab.csv", "paper", 32, 200, False),
        ("cohort=lab.csv method=encoder +method.digest=unread", "head", 64, 100, False),
        ("cohort=lab.csv budget=quick", "quick", 8, 60, True),
        ("budget=paper budget.epochs=200", "paper", 32, 200, True),
        ("cohort=lab.csv budget.epochs=2", "paper-modified", 32, 2, False),
        ("task=mitosis", "quick", 48, 14, False),
        ("task=mitosis cohort=lab.csv", "paper", 192, 50, False),
        ("task=mitosis budget=paper budget.width=12", "paper-modified", 12, 50, True),
    ],
)
def test_the_budget_that_is_shown_is_the_one_that_runs(
    scanvar, arguments, name, width, epochs, is_named
):
    shown = yaml.safe_load(scanvar("--cfg=job", *arguments.split()).text)["budget"]
    (experiment,) = command_from(arguments.split()).request.experiments.values()
    assert asdict(experiment.budget) == shown | {"name": name}
    assert (shown["width"], shown["epochs"]) == (width, epochs)
    assert (experiment.quicker_budget is None) == is_named


def test_the_shown_config_has_no_password_from_the_environment(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://lab:secret@127.0.0.1/runs")
    text = finish(start("--cfg", "job", cwd="."))
    assert "epochs: 60" in text
    assert "secret" not in text
