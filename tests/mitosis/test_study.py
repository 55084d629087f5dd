import sqlite3
from collections import defaultdict
from contextlib import closing
from statistics import fmean

import numpy as np
import pytest
from commands import read_csv
from planted_crops import planted
from sklearn import metrics

from scanvar_runner import api

SMALL = "task=mitosis", "budget=quick", "budget.width=24", "budget.depth=1", "positive=yes"
TINY = *SMALL, "method.crop_px=16", "method.patch_px=4", "held_out=d2"


@pytest.mark.parametrize("cue", ["colour", "shape"])
def test_greyscale_removes_a_planted_colour_and_spares_a_planted_shape(scanvar, tmp_path, cue):
    done = scanvar(*TINY, planted(tmp_path, cue), "probe=greyscale", "repeats=1")
    assert "trained 1 of 1 networks" in done.text
    rows = [row for row in done.table("probes") if row["metric"] == "ap" and row["side"] != "gap"]
    assert [row["side"] for row in rows] == ["home", "away"]
    for row in rows:
        assert float(row["before"]) > 0.99
        if cue == "colour":
            assert float(row["after"]) == pytest.approx(0.5, abs=0.1)
            assert float(row["change_high"]) < -0.25
        else:
            assert float(row["change_low"]) > -0.01


@pytest.mark.parametrize("regime", ["single", "pooled"])
@pytest.mark.parametrize("shared", [False, True], ids=["own cases", "cases on several domains"])
def test_no_case_is_in_two_splits(scanvar, tmp_path, regime, shared):
    cohort = planted(
        tmp_path, "shape", lambda d, n: n if shared and n < 10 else f"{d}-{n}", crops=2
    )
    brief = "budget.epochs=1", "budget.pretrain_epochs=1", "repeats=1"
    done = scanvar(*TINY, cohort, *brief, "held_out=each", "method=vit16_ssl", f"regime={regime}")
    listed = {row["image"]: row for row in read_csv(tmp_path / "crops.csv")}
    crops, weights = done.entries("crops"), done.entries("weights")

    def column(keys, name):
        return {listed[image][name] for key in keys for image in crops[key]["facts"]["names"]}

    unseen = []
    for entry in done.entries("classification").values():
        training = weights[entry["settings"]["weights"]]["settings"]
        splits = training["train"], training["validation"], entry["settings"]["cuts"]
        cases = [column(keys, "case") for keys in splits]
        assert sum(map(len, cases)) == len(set.union(*cases)) > 3 * 5
        assert weights[training["start"]]["settings"]["train"] == training["train"]
        unseen += {"d0", "d1", "d2"} - column(splits[0] + splits[1], "domain")
    assert sorted(unseen) == (["d0", "d1", "d2"] if regime == "single" else [])


def test_the_study_on_its_demo_matches_scikit_learn_and_reaches_every_view(scanvar):
    brief = ["task=mitosis", "study=colour", "demo.slides=24", "repeats=2", "budget.epochs=1"]
    brief += ["budget.pretrain_epochs=1", "budget.width=12", "budget.depth=1"]
    scanvar(*brief, "repeat=1")
    done = scanvar(*brief, "repeat=0", report=True, mlflow=True)
    assert "trained 6 of 7 networks" in done.text

    repeats = defaultdict(lambda: defaultdict(list))
    for row in done.table("crop_scores"):
        repeats[row["experiment"], row["side"]][row["repeat"]].append(row)
    summary = done.table("crop_summary")
    assert len(summary) == 6 * 2 * 2
    for row in summary:
        assert (row["status"], row["data"], row["repeats"]) == ("complete", "synthetic", "2")
        each = []
        for crops in repeats[row["experiment"], row["side"]].values():
            true, called = (np.array([c[name] for c in crops]) for name in ("label", "predicted"))
            is_true, is_called = true == "mitotic figure", called == "mitotic figure"
            each.append(
                {
                    "ap": metrics.average_precision_score(
                        is_true, [float(c["score"]) for c in crops]
                    ),
                    "balanced_accuracy": metrics.balanced_accuracy_score(true, called),
                    "f1": metrics.f1_score(is_true, is_called),
                    "recall": metrics.recall_score(is_true, is_called),
                }
            )
        for name in each[0]:
            assert float(row[name]) == pytest.approx(fmean(own[name] for own in each))

    ap = {(r["method"], r["regime"], r["probe"], r["side"]): float(r["ap"]) for r in summary}
    lost = {(m, r, s): ap[m, r, "none", s] - ap[m, r, "greyscale", s] for m, r, _, s in ap}
    costs = [row for row in done.table("contrasts") if row["metric"] == "ap_lost_to_probe"]
    assert len(costs) == 5 * 2
    for row in (row for row in costs if row["regime"] == "single"):
        more = lost[row["method"], "single", row["side"]] - lost["vit8", "single", row["side"]]
        assert float(row["change"]) == pytest.approx(more)
    (table,) = done.out.glob("report/*/colour-*.md")
    lines = [line for line in table.read_text().splitlines() if line.startswith("| vit")]
    assert len(lines) == 6
    for cells in (
        line.replace("\\", "").replace("\N{MINUS SIGN}", "-").split(" | ") for line in lines
    ):
        arm = cells[0].removeprefix("| ").split("-")
        shown = [float(cells[column].split()[0]) for column in (2, 5)]
        assert shown == pytest.approx([lost[*arm, "home"], lost[*arm, "away"]], abs=1e-3)
    assert "SYNTHETIC" in table.with_suffix(".svg").read_text()
    assert "Could not be made" not in (done.out / "report.html").read_text()
    with closing(sqlite3.connect(done.out / "mlflow.db")) as database:
        logged = dict(database.execute("SELECT key, count(*) FROM latest_metrics GROUP BY key"))
    assert (logged["ap_away"], logged["probe_change/ap_home"], logged["train_loss"]) == (12, 6, 13)
    assert len(api.Study(done.out).table("crop_scores")) == len(done.table("crop_scores"))
    assert "Computed 0 results" in scanvar(*brief).text


def test_the_quick_transformer_learns_real_atypical_mitoses(scanvar, real_data):
    table = real_data / "atypical-mitoses" / "crops.csv"
    choices = "positive=atypical", "held_out=TUPAC16", "repeats=1", "budget=quick"
    home, away = scanvar("task=mitosis", f"cohort={table}", *choices).table("crop_summary")
    assert float(home["balanced_accuracy"]) > 0.6
    assert float(away["balanced_accuracy"]) > 0.55


def test_real_crops_train_and_score_with_a_scanner_held_out(scanvar, real_data):
    table = real_data / "mitosis-crops" / "crops.csv"
    choices = "positive=atypical", "held_out=AperioCS2", "repeats=1", "budget.epochs=3"
    done = scanvar(*SMALL, f"cohort={table}", *choices)
    away = {row["crop"]: row["label"] for row in done.table("crop_scores") if row["side"] == "away"}
    assert away == {r["image"]: r["label"] for r in read_csv(table) if r["domain"] == "AperioCS2"}
    assert float(done.table("crop_summary")[1]["prevalence"]) == pytest.approx(16 / 60)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("regime=finetune", "pooled, to learn from the held-out domain's labels"),
        ("regime=adabn", "no batch norm"),
        ("normalisation=calibrate", "crops are not paired"),
        ("normalisation=reinhard regime=pooled", "none is left to normalise"),
        ("normalisation=reinhard normalisation.mosaic.tiles=4", "no effect"),
        ("regime.training.augmentation.flips=false", "no effect"),
        ("fold=0", "no option named fold"),
        ("budget.input_px=64", "no option named budget.input_px"),
        ("held_out=d9", "Choose from 'd0', 'd1', 'd2'"),
        ("positive=maybe", "Choose from 'no', 'yes'"),
        ("repeat=3", "0 to 2"),
        ("encoder=crops.csv", "method=vit16_ssl"),
        ("method=vit16_ssl encoder=crops.csv", "cannot be loaded"),
        ("action=predict", "task=segmentation only"),
    ],
)
def test_a_mistake_gets_its_cause(scanvar, tmp_path, arguments, said):
    text = scanvar(*TINY, planted(tmp_path, "shape", crops=2), *arguments.split(), fails=True).text
    assert said in text[text.index("Error: ") :]
    assert len(text[text.index("Error") :].splitlines()) == 1


def test_crops_that_are_too_small_stop_a_run_before_it_trains(scanvar, tmp_path):
    done = scanvar(*SMALL, planted(tmp_path, "shape", crops=2), fails=True)
    assert "only 16 px across, and the method needs 64" in done.text
    assert not done.entries("weights")
