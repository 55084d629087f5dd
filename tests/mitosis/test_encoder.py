import numpy as np
import pytest
import torch
from commands import read_csv
from PIL import Image
from planted_crops import planted
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tiny_encoders import save_vit

from scanvar_runner.mitosis.pooling import centre_pooled

TASK = "task=mitosis", "positive=yes", "held_out=d2", "method.crop_px=16", "repeats=1"
TRANSFORMER = "method.patch_px=4", "budget=quick", "budget.width=24", "budget.depth=1"
TINT = -70, 35, -70  # it makes purple cells green


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    save_vit(folder := tmp_path_factory.mktemp("encoder"))
    return "method=encoder", f"method.model={folder}", "method.input_px=32"


def test_pooling_is_a_gaussian_mean_about_the_centre():
    grid = torch.rand(2, 9, 9, 3)
    blurred = gaussian_filter(grid.numpy(), 1.5, radius=4, axes=(1, 2))
    assert centre_pooled(grid, 72, 12).numpy() == pytest.approx(blurred[:, 4, 4], abs=1e-6)


def test_scores_equal_scikit_learns_on_the_stored_features(scanvar, tmp_path, encoder):
    cohort = planted(tmp_path, "shape", crops=3)  # so one class is twice as common
    done = scanvar(*TASK, *encoder, cohort)
    listed = {row["image"]: row["label"] for row in read_csv(tmp_path / "crops.csv")}
    crops, stored = done.entries("crops"), done.entries("features")

    def examples(keys):
        names = [n for key in keys for n in crops[stored[key]["settings"]["cut"]]["facts"]["names"]]
        return np.vstack([done.arrays(key)["features"] for key in keys], dtype=float), names

    (head,), (goal,) = done.entries("weights").values(), done.entries("classification").values()
    features, learnt = examples(head["settings"]["train"] + head["settings"]["validation"])
    tests, scored = examples(goal["settings"]["features"])
    assert not {name.rpartition("-")[0] for name in learnt} & {n.rpartition("-")[0] for n in scored}
    assert not any(name.startswith("d2") for name in learnt)

    # For two classes scikit-learn has one column of weights, so its penalty counts double.
    scaler, c = StandardScaler().fit(features), 2 / head["facts"]["penalty"] / features.size
    theirs = LogisticRegression(C=c, class_weight="balanced", tol=1e-9, max_iter=9999)
    theirs.fit(scaler.transform(features), [listed[name] for name in learnt])
    ours = {row["crop"]: float(row["score"]) for row in done.table("crop_scores")}
    expected = theirs.predict_proba(scaler.transform(tests))[:, 1]
    assert [ours[name] for name in scored] == pytest.approx(expected, abs=5e-3)


def test_features_are_stored_once_for_all_splits_and_probes_reach_every_view(
    scanvar, tmp_path, encoder
):
    study = *TASK, *encoder, planted(tmp_path, "colour", crops=4), "held_out=each"
    scanvar(*study, "fold_seed=1", "regime=pooled")
    done = scanvar(*study, "probe=greyscale", "repeats=2", report=True, mlflow=True)
    assert len(done.entries("features")) == 60 * 2  # each case in colour and in grey
    assert len(done.entries("weights")) == 1 + 3
    for row in done.table("probes"):
        if row["metric"] == "balanced_accuracy" and row["side"] == "away":
            assert float(row["before"]) > 0.95
            assert float(row["after"]) == pytest.approx(0.5, abs=0.15)
    report = (done.out / "report.html").read_text()
    assert "logistic regression" in report
    assert "Could not be made" not in report


@pytest.mark.parametrize(
    ("method", "remedy"),
    [
        ("encoder", "regime=adabn"),
        ("encoder", "normalisation=reinhard"),
        ("vit8", "normalisation=reinhard"),
    ],
)
def test_a_remedy_mends_a_tinted_domain_from_other_cases_alone(
    scanvar, tmp_path, encoder, method, remedy
):
    cohort = planted(tmp_path, "colour", crops=8, tint=TINT)
    done = scanvar(*TASK, *(encoder if method == "encoder" else TRANSFORMER), cohort, remedy)
    changes = {
        row["side"]: row for row in done.table("contrasts") if row["metric"] == "balanced_accuracy"
    }
    assert float(changes["home"]["change"]) == 0
    assert float(changes["away"]["before"]) < 0.75
    assert float(changes["away"]["after"]) > 0.9

    def scores():
        rows = done.table("crop_scores")
        name = changes["away"]["experiment"]
        return {row["crop"]: row["score"] for row in rows if row["experiment"] == name}

    before = scores()
    Image.open(tmp_path / "d2-0-0.png").point(lambda level: level // 2).save(
        tmp_path / "d2-0-0.png"
    )
    scanvar(*TASK, *(encoder if method == "encoder" else TRANSFORMER), cohort, remedy)
    moved = {crop for crop, score in scores().items() if score != before[crop]}
    assert {crop for crop in moved if crop.startswith("d2-0-")} == {"d2-0-0.png"}
    assert len(moved) > 1


def test_a_domain_too_small_to_measure_is_refused(scanvar, tmp_path, encoder):
    cohort = planted(tmp_path, "colour", lambda d, n: d if d == "d2" else f"{d}-{n}", crops=2)
    assert "too small" in scanvar(*TASK, *encoder, cohort, "regime=adabn", fails=True).text
