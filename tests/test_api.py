import pandas as pd
import pytest
from commands import copy_cohort

from scanvar_runner import api


def test_a_run_gives_the_tables_of_the_files_with_ids_as_text(demo, tmp_path):
    names = {"A": "007", "B": "=1+1", "C": "NA", "D": "a, b"}
    cohort = copy_cohort(
        demo, tmp_path / "my (1) ü", lambda r: r | {"scanner": names[r["scanner"]]}
    )
    settings = {"cohort": cohort, "out": tmp_path / "out", "method": "hct"}
    study = api.run("mlflow.enabled=false", target=list(names.values()), fold=[0, 1], **settings)
    assert list(study.summary["target"]) == list(names.values())
    assert set(study.scores["fold"]) == {0, 1}
    written = pd.read_csv(tmp_path / "out/scores.csv")
    assert list(written.columns) == list(study.scores.columns)
    assert list(written["mcc"]) == pytest.approx(list(study.scores["mcc"]))
    assert api.Study(tmp_path / "out").table("tests").equals(study.table("tests"))


def test_mistakes_are_user_errors(tmp_path):
    with pytest.raises(api.UserError, match="Choose from"):
        api.run(method="nothing", out=tmp_path)
    with pytest.raises(api.UserError, match="not a study folder"):
        api.Study(tmp_path)
