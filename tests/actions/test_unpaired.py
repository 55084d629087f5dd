"""Scanners that share no slides, from the command to every view."""

from collections import Counter
from statistics import fmean

import pytest
import scikit_posthocs
from commands import BRIEF, copy_cohort, read_csv
from mlflow import MlflowClient
from painted import MASKS, NODE, painted_cohort, square
from scipy import stats

from scanvar_runner.cohort.demo.writer import write_demo


@pytest.fixture(scope="module")
def unpaired(tmp_path_factory):
    """Nine patients on A and nine others on D."""
    write_demo(folder := tmp_path_factory.mktemp("all"), slides=18, seed=1)

    def own_slides(row):
        is_kept = row["scanner"] == "AD"[int(row["slide"][-2:]) % 2]
        return row | {"patient": ""} if is_kept else None

    return copy_cohort(folder / "cohort.csv", tmp_path_factory.mktemp("unpaired"), own_slides)


def test_three_scanners_get_verdicts_and_dunns_table_in_every_view(scanvar, tmp_path):
    shifts = {"A": range(12), "B": range(1, 13), "C": range(15, 27)}
    scans = [(f"{s}{n}", s, NODE, square(20 + n)) for s, own in shifts.items() for n in own]
    run = scanvar(painted_cohort(tmp_path / "c", scans), *MASKS, report=True, mlflow=True)
    assert "Warning" not in run.text
    assert run.text.count("share no slides") == 1
    assert "target=" not in run.text

    mcc = [[float(r["mcc"]) for r in run.table("scores") if r["target"] == s] for s in shifts]
    _, b, c = run.table("summary")
    assert [(r["comparison"], r["verdict"]) for r in (b, c)] == [
        ("other slides", "inconclusive"),
        ("other slides", "degrades"),
    ]
    assert float(c["mcc_change"]) == pytest.approx(fmean(mcc[2]) - fmean(mcc[0]))
    test = run.table("tests")[0]
    assert (test["test"], float(test["p"])) == (
        "kruskal-wallis",
        pytest.approx(stats.kruskal(*mcc)[1]),
    )
    dunn = scikit_posthocs.posthoc_dunn(mcc, p_adjust="holm")
    found = [float(row["p"]) for row in run.table("posthoc") if row["metric"] == "mcc"]
    assert found == pytest.approx([dunn[1][2], dunn[1][3], dunn[2][3]])

    page = (run.out / "report.html").read_text()
    for text in run.text, page.replace("\N{MINUS SIGN}", "-"):
        parts = "Kruskal-Wallis", "Dunn", "case mix", f"{float(c['mcc_change_low']):+.3f}"
        assert [part for part in parts if part not in text] == []
    client = MlflowClient(f"sqlite:///{run.out / 'mlflow.db'}")
    (parent,) = client.search_runs([client.get_experiment_by_name("scanvar").experiment_id])
    assert parent.data.tags["verdict/A to C"] == "degrades"
    assert parent.data.metrics["mcc_change_low/A to C"] == float(c["mcc_change_low"])


def test_a_network_is_compared_with_the_targets_own_and_with_its_baseline(scanvar, unpaired):
    run = scanvar(f"cohort={unpaired}", *BRIEF, "budget.epochs=20", "regime=finetune", "folds=3")
    scores = run.table("scores")
    folds = Counter((r["target"], r["fold"]) for r in scores if r["source"] == r["target"])
    assert set(folds.values()) == {2 * 3}

    def mean(regime, source, target):
        place = {"regime": regime, "source": source, "target": target}
        return fmean(float(row["mcc"]) for row in scores if place.items() <= row.items())

    away = [row for row in run.table("summary") if row["source"] != row["target"]]
    assert len(away) == 4
    for row in away:
        regime, source, target = row["regime"], row["source"], row["target"]
        assert (row["comparison"], bool(row["verdict"])) == ("own model", True)
        expected = mean(regime, source, target) - mean("single", target, target)
        assert float(row["mcc_change"]) == pytest.approx(expected)
    remedies = run.table("remedies")
    assert [float(row["gain"]) for row in remedies] == pytest.approx(
        [mean("finetune", *pair) - mean("single", *pair) for pair in ("DA", "AD")]
    )
    before, after = (
        fmean(float(r[f"mcc_{when}"]) for r in remedies) for when in ("before", "after")
    )
    assert f"MCC goes from {before:z.3f} without it to {after:z.3f} with it" in run.text


def test_remedies_are_recommended_on_patients_that_none_was_fitted_on(scanvar, unpaired, demo):
    for cohort, fitted in (unpaired, 6), (demo, 8):
        common = f"cohort={cohort}", *BRIEF, "study=mitigate", "source=A", "fold=0"
        run = scanvar(*common, "target=A,D", out=f"out-{fitted}")
        (chosen,) = run.out.glob("study-*/recommendation.csv")
        assert {"nothing", "images", "labels"} <= {row["has"] for row in read_csv(chosen)}
        (judged,) = run.out.glob("study-*/validation.csv")
        assert len(read_csv(judged)) == 1 + fitted
        kinds = "overview", "annotation", "registration", "reference", "weights"
        entries = {key: entry for kind in kinds for key, entry in run.entries(kind).items()}

        def slides(value, entries=entries):
            """All that a stored result has learnt from, but to choose a first checkpoint."""
            if isinstance(value, list):
                return set().union(*map(slides, value))
            if not isinstance(value, str) or value not in entries:
                return set()
            settings = entries[value]["settings"]
            if value.startswith("overview"):
                return {settings["name"][0]}
            is_first = value.startswith("weights") and not settings["start"]
            return slides([v for k, v in settings.items() if not (is_first and k == "validation")])

        scores = run.entries("scores")
        (study,) = run.records("studies")
        cells = [c for own in study["validation"].values() for c in own if c["result"] in scores]
        assert len(cells) == 2 * (1 + fitted)
        for cell in cells:
            judges = {row["slide"] for row in scores[cell["result"]]["facts"]["rows"]}
            learnt = slides([*cell["weights"], cell["reference"]])
            assert learnt
            assert judges.isdisjoint(learnt)


def test_folds_come_from_the_manifest_if_it_has_them(scanvar, tmp_path):
    scans = [(n, "AB"[n % 2], NODE, NODE, {"fold": n % 3 + 1}) for n in range(9)]
    cohort = painted_cohort(tmp_path / "c", scans)
    run = scanvar(cohort, *MASKS)
    found = {(int(row["slide"]), int(row["fold"]), row["status"]) for row in run.table("scores")}
    assert found == {(n, n % 3 + 1, "complete") for n in range(9)}
    assert "Folds are 1 to 3" in scanvar(cohort, *MASKS, "fold=0", fails=True).text
