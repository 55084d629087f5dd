import pytest

from scanvar_runner.analysis.readings import (
    classifier_reading,
    jitter_readings,
    pooled_readings,
    segmenter_reading,
)
from scanvar_runner.analysis.rules import Rules

RULES = Rules("patient", 0.02, 8, 0.5, None)


def around(value, reach=0.01, name="change"):
    return {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}


@pytest.mark.parametrize(
    ("gap", "remedy", "has_normaliser", "finding"),
    [
        (-0.2, around(0.15), False, "colour shift"),
        (-0.2, around(0.15) | {"at_home": 0.12}, True, "undecided"),
        (-0.2, around(0.02), True, "not a colour shift"),
        (-0.2, around(0.02), False, "undecided"),
        (-0.2, around(0.15, 0.2), True, "undecided"),
        (-0.015, around(0.015), True, "no clear gap"),
    ],
)
def test_a_segmenters_gap(gap, remedy, has_normaliser, finding):
    row = around(gap, name="mcc_change") | {"verdict": "degrades", "margin": 0.02}
    assert segmenter_reading(row, {"hue10": remedy}, {}, has_normaliser).finding == finding


def test_no_verdict_gives_no_reading():
    read = segmenter_reading({"note": "no verdict: fewer than 8 patients"}, {}, {}, True)
    assert read == ("no reading", "Fewer than 8 patients.")


@pytest.mark.parametrize(
    ("gap", "lost_at_home", "narrowing", "more", "finding"),
    [
        (-0.05, 0.24, 0.14, {}, "in colour"),
        (-0.2, 0.02, 0.01, {}, "not in hue"),
        (-0.12, 0.16, -0.08, {}, "undecided"),
        (-0.05, 0.5, 0.05, {}, "undecided"),
        (-0.05, 0.24, 0.14, {"change_least": -0.01}, "undecided"),
        (0.05, 0.24, 0.14, {}, "no clear gap"),
        (-0.05, 0.24, 0.14, {"n": 7}, "no reading"),
    ],
)
def test_a_classifiers_gap(gap, lost_at_home, narrowing, more, finding):
    row = around(gap, name="before") | around(narrowing) | {"after": gap + narrowing, "n": 20}
    at_home = around(-lost_at_home) | {"after": 0.85 - lost_at_home}
    grey = {"home": at_home, "away": around(narrowing - lost_at_home), "gap": row | more}
    home = around(0.85, name="ap") | {"prevalence": 0.3}
    assert classifier_reading(home, grey, RULES).finding == finding
    assert classifier_reading(home | {"ap_low": 0.3}, grey, RULES).finding == "no reading"


def test_the_direction_of_the_open_experiments():
    gain = around(0.1) | {"n": 9, "before": 0.1, "after": 0.2}
    assert next(jitter_readings(gain, (0.05, 0.3), RULES)).finding == "more jitter helps"
    assert next(jitter_readings(gain, (0.05, 0), RULES)).finding == "more jitter harms"
    assert next(pooled_readings(gain, RULES)).finding == "colour fails to transfer"
    assert not list(pooled_readings(gain | {"n": 4}, RULES))
