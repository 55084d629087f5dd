import numpy as np
import pytest
from sklearn import metrics

from scanvar_runner.mitosis.scores import summarise_crops
from scanvar_runner.rows import as_row
from scanvar_runner.stats.classification import Evaluation, Predictions, effects

CLASSES = ["background", "imposter", "mitosis"]


def scored(rng, cases=12, crops=300, skill=1.5, case_spread=0.0):
    owners, labels = rng.integers(cases, size=crops), rng.integers(3, size=crops)
    skills = skill + case_spread * rng.standard_normal(cases)
    logits = rng.standard_normal((crops, 3)) + skills[owners, None] * np.eye(3)[labels]
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    return Predictions(
        probabilities, labels, owners, [(f"c{n}", "HA"[n % 2]) for n in range(cases)]
    )


def evaluation(*models):
    return Evaluation(dict(enumerate(models)), frozenset(models[0].parts), "A", CLASSES, "mitosis")


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(6))
def test_metrics_match_scikit_learn_with_ties_absent_classes_and_resampled_cases(seed):
    rng = np.random.default_rng(seed)
    model = scored(rng)
    labels = np.maximum(model.labels, seed % 2)
    model = Predictions(model.probabilities.round(1 + seed), labels, model.owners, model.parts)
    weights = np.vstack([np.ones(12), rng.integers(0, 4, (3, 12))])
    mix = rng.integers(1, 9, (4, 3))
    found = model.metrics(weights, 2, mix)
    for draw, counts in enumerate(weights.astype(int)):
        taken = np.repeat(np.arange(len(labels)), counts[model.owners])
        true, probabilities = labels[taken], model.probabilities[taken]
        called = probabilities.argmax(1)
        assert {name: values[draw] for name, values in found.items()} == pytest.approx(
            {
                "ap": metrics.average_precision_score(true == 2, probabilities[:, 2]),
                "ap_matched": metrics.average_precision_score(
                    true == 2,
                    probabilities[:, 2],
                    sample_weight=mix[draw, true] / np.bincount(true)[true],
                ),
                "balanced_accuracy": metrics.balanced_accuracy_score(true, called),
                "f1": metrics.f1_score(true == 2, called == 2),
                "recall": metrics.recall_score(true == 2, called == 2),
                "prevalence": np.mean(true == 2),
            }
        )


def test_a_side_with_no_positive_crop_has_no_ap_rather_than_a_perfect_one():
    model = scored(np.random.default_rng(0))
    model.labels[model.owners % 2 == 1] = 1
    home, away = summarise_crops([evaluation(model)])["crop_summary"]
    assert 0.5 < home["ap_low"] < home["ap"] < home["ap_high"]
    assert not {"ap", "f1", "recall", "ap_matched_change"} & set(away)


def test_a_rarer_positive_class_is_no_gap():
    rng = np.random.default_rng(0)
    model = scored(rng, crops=20_000)
    kept = (model.owners % 2 == 0) | (model.labels < 2) | (rng.random(20_000) < 0.2)
    thinned = Predictions(
        model.probabilities[kept], model.labels[kept], model.owners[kept], model.parts
    )
    home, away = summarise_crops([evaluation(thinned)])["crop_summary"]
    assert away["ap"] < home["ap"] - 0.2
    assert away["ap_matched_change"] == pytest.approx(0, abs=0.025)


def test_changes_are_paired_on_the_cases_and_repeats_that_both_have():
    model, other = (scored(np.random.default_rng(seed)) for seed in (0, 1))
    kept = model.owners < 8
    fewer = Predictions(
        model.probabilities[kept], model.labels[kept], model.owners[kept], model.parts[:8]
    )
    rows = [as_row(effect) for _, _, effect in effects(evaluation(model, other), evaluation(fewer))]
    assert len(rows) == 15
    for row in rows:
        assert (row["n"], row["repeats"]) == (4, 1)
        assert [row["change_low"], row["change_high"]] == pytest.approx([0, 0], abs=1e-12)


def test_intervals_cover_the_true_gap_when_cases_differ():
    """Both sides come from one population. Resampling crops would cover far less often."""
    rng = np.random.default_rng(0)
    models = (scored(rng, cases=24, crops=1200, case_spread=0.8) for _ in range(120))
    gaps = [evaluation(model).figures["gap", "ap"].estimate.columns("gap") for model in models]
    assert np.mean([gap["gap_low"] < 0 < gap["gap_high"] for gap in gaps]) > 0.9
    assert np.mean([gap["gap_high"] - gap["gap_low"] for gap in gaps]) < 0.45
