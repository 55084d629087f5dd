import pytest

from scanvar_runner.stats.interpretation import (
    Recolouring,
    of_classifier,
    of_jitter,
    of_pooling,
    of_segmenter,
)
from scanvar_runner.stats.intervals import Change
from scanvar_runner.stats.probing import Effect
from scanvar_runner.stats.rules import Rules
from scanvar_runner.stats.verdicts import Verdict

RULES = Rules("patient", 0.02, 8, 0.5, None)


def around(value, reach=0.01, repeats=None):
    return Change(value, (value - reach, value + reach), 20, repeats or (value,) * 3)


def effect(change, before=0.0, n=20, slides=20, **spread):
    return Effect(around(before), before + change, around(change, **spread), n, slides)


def normaliser(change, **more):
    return Recolouring(effect(change, **more), is_normaliser=True)


@pytest.mark.parametrize(
    ("gap", "remedies", "finding"),
    [
        (-0.2, {"reinhard": normaliser(0.15)}, "colour shift"),
        (
            -0.2,
            {"reinhard": normaliser(-0.15), "hue": Recolouring(effect(0.15))},
            "colour shift, unmended",
        ),
        (-0.2, {"reinhard": normaliser(0.15, slides=4)}, "undecided"),
        (-0.2, {"hue": Recolouring(effect(0.15), at_home=0.12)}, "undecided"),
        (
            -0.2,
            {"reinhard": normaliser(0.02), "hue": Recolouring(effect(0.02))},
            "not a colour shift",
        ),
        (-0.2, {"hue": Recolouring(effect(0.02))}, "undecided"),
        (-0.2, {"reinhard": normaliser(0.15, reach=0.2)}, "undecided"),
        (-0.015, {"reinhard": normaliser(0.015)}, "no clear gap"),
    ],
)
def test_a_segmenters_gap(gap, remedies, finding):
    verdict = Verdict("degrades", mcc_change=around(gap), margin=0.02, paired_slides=20)
    assert of_segmenter(verdict, remedies, {}).finding == finding


def test_no_verdict_gives_no_reading():
    read = of_segmenter(Verdict(note="no verdict: fewer than 8 patients"), {}, {})
    assert read == ("no reading", "There is no verdict: fewer than 8 patients.")


@pytest.mark.parametrize(
    ("gap", "lost_at_home", "narrowing", "more", "finding"),
    [
        pytest.param(-0.05, 0.24, 0.14, {}, "in colour", id="the note"),
        pytest.param(-0.2, 0.02, 0.01, {}, "not in hue", id="grey changes nothing"),
        pytest.param(-0.14, 0.0, -0.43, {}, "undecided", id="grey harms only away"),
        pytest.param(-0.29, 0.34, 0.18, {}, "undecided", id="both sides shrink alike"),
        pytest.param(-0.05, 0.5, 0.08, {}, "undecided", id="grey leaves chance"),
        pytest.param(
            -0.05, 0.24, 0.14, {"repeats": (-0.01, 0.2, 0.23)}, "undecided", id="seeds disagree"
        ),
        pytest.param(0.05, 0.24, 0.14, {}, "no clear gap", id="better away"),
        pytest.param(-0.05, 0.24, 0.14, {"n": 7}, "no reading", id="few cases"),
    ],
)
def test_a_classifiers_gap(gap, lost_at_home, narrowing, more, finding):
    grey = {"home": effect(-lost_at_home, 0.85), "away": effect(narrowing - lost_at_home)}
    grey["gap"] = effect(narrowing, gap, **more)
    assert of_classifier(grey, around(0.85), 0.3, RULES).finding == finding
    assert of_classifier(grey, around(0.85, 0.6), 0.3, RULES).finding == "no reading"


@pytest.mark.parametrize(
    ("change", "jitter", "finding"),
    [
        (effect(0.1), 0.3, "more jitter helps"),
        (effect(0.1), 0, "more jitter harms"),
        (effect(0.015), 0.3, "no effect of jitter shown"),
        (effect(0.1, repeats=(0.1,)), 0.3, "no reading"),
    ],
)
def test_stronger_jitter(change, jitter, finding):
    assert of_jitter({"away": change}, (0.05, jitter), RULES).finding == finding


@pytest.mark.parametrize(
    ("ap", "finding"), [(0.9, "colour fails to transfer"), (0.52, "no reading")]
)
def test_training_with_the_domain(ap, finding):
    assert of_pooling(effect(0.1, 0.1), ap, 0.3, RULES).finding == finding
