import pytest

from scanvar_runner.analysis.readings import (
    classifier_reading,
    jitter_reading,
    pooled_reading,
    segmenter_reading,
)
from scanvar_runner.analysis.rules import Rules

RULES = Rules("patient", 0.02, 8, 0.5, None)
ENOUGH = {"n": 20, "repeats": 3, "slides": 20}


def around(value, reach=0.01, name="change"):
    return ENOUGH | {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}


@pytest.mark.parametrize(
    ("gap", "remedies", "finding"),
    [
        (-0.2, {"reinhard": around(0.15)}, "colour shift"),
        (-0.2, {"reinhard": around(-0.15), "hue10": around(0.15)}, "colour shift, unmended"),
        (-0.2, {"reinhard": around(0.15) | {"slides": 4}}, "undecided"),
        (-0.2, {"hue10": around(0.15) | {"at_home": 0.12}}, "undecided"),
        (-0.2, {"reinhard": around(0.02), "hue10": around(0.02)}, "not a colour shift"),
        (-0.2, {"hue10": around(0.02)}, "undecided"),
        (-0.2, {"reinhard": around(0.15, 0.2)}, "undecided"),
        (-0.015, {"reinhard": around(0.015)}, "no clear gap"),
    ],
)
def test_a_segmenters_gap(gap, remedies, finding):
    row = around(gap, name="mcc_change") | {
        "verdict": "degrades",
        "margin": 0.02,
        "paired_slides": 20,
    }
    assert segmenter_reading(row, remedies, {"reinhard"}, {}).finding == finding


def test_no_verdict_gives_no_reading():
    read = segmenter_reading({"note": "no verdict: fewer than 8 patients"}, {}, (), {})
    assert read == ("no reading", "There is no verdict: fewer than 8 patients.")


@pytest.mark.parametrize(
    ("gap", "lost_at_home", "narrowing", "more", "finding"),
    [
        pytest.param(-0.05, 0.24, 0.14, {}, "in colour", id="the note"),
        pytest.param(-0.2, 0.02, 0.01, {}, "not in hue", id="grey changes nothing"),
        pytest.param(-0.14, 0.0, -0.43, {}, "undecided", id="grey harms only away"),
        pytest.param(-0.29, 0.34, 0.18, {}, "undecided", id="both sides shrink alike"),
        pytest.param(-0.05, 0.5, 0.08, {}, "undecided", id="grey leaves chance"),
        pytest.param(-0.05, 0.24, 0.14, {"change_least": -0.01}, "undecided", id="seeds disagree"),
        pytest.param(0.05, 0.24, 0.14, {}, "no clear gap", id="better away"),
        pytest.param(-0.05, 0.24, 0.14, {"n": 7}, "no reading", id="few cases"),
    ],
)
def test_a_classifiers_gap(gap, lost_at_home, narrowing, more, finding):
    row = around(gap, name="before") | around(narrowing) | {"after": gap + narrowing}
    at_home = around(-lost_at_home) | {"before": 0.85}
    grey = {"home": at_home, "away": around(narrowing - lost_at_home), "gap": row | more}
    home = around(0.85, name="ap") | {"prevalence": 0.3}
    assert classifier_reading(home, grey, RULES).finding == finding
    assert classifier_reading(home | {"ap_low": 0.3}, grey, RULES).finding == "no reading"


@pytest.mark.parametrize(
    ("change", "jitter", "finding"),
    [
        (around(0.1), 0.3, "more jitter helps"),
        (around(0.1), 0, "more jitter harms"),
        (around(0.015), 0.3, "no effect of jitter shown"),
        (around(0.1) | {"repeats": 1}, 0.3, "no reading"),
    ],
)
def test_stronger_jitter(change, jitter, finding):
    assert jitter_reading({"away": change}, (0.05, jitter), RULES).finding == finding


@pytest.mark.parametrize(
    ("ap", "finding"), [(0.9, "colour fails to transfer"), (0.52, "no reading")]
)
def test_training_with_the_domain(ap, finding):
    change = around(0.1) | {"before": 0.1, "after": 0.2}
    assert pooled_reading(change, {"ap": ap, "prevalence": 0.3}, RULES).finding == finding
