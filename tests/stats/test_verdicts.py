import numpy as np
import pytest
from scores import RULES, score

from scanvar_runner.rows import as_row
from scanvar_runner.segmentation.results.summary import summarise
from scanvar_runner.stats.comparisons import scanner_pairs
from scanvar_runner.stats.verdicts import judge


def verdict_of(rows, learns=False):
    return as_row(judge(next(scanner_pairs(rows, RULES.fewest_patients, learns)), RULES))


def paired(in_domain, changes):
    return [
        score("A", target, n, in_domain + (target == "B") * change)
        for target in "AB"
        for n, change in enumerate(changes)
    ]


@pytest.mark.parametrize(
    ("in_domain", "changes", "verdict", "why"),
    [
        (0.9, [-0.012, -0.008] * 30, "holds", "within their margins"),
        (0.9, [-0.012, -0.008] * 7, "no loss seen", "14 patients cannot rule out failure on 19%"),
        (0.9, [-0.1, -0.12] * 5, "degrades", "MCC"),
        (0.9, [-0.1, 0.06] * 5, "inconclusive", "MCC"),
        (0.9, [-0.1, -0.12] * 3, None, "fewer than 8 patients"),
        (0.3, [0.0, 0.001] * 40, "inconclusive", "in-domain MCC is under 0.5"),
        (0.45, [-0.32, -0.34] * 5, "degrades", "MCC"),
        (0.7, [0.2] * 57 + [-0.7] * 3, "inconclusive", "fails outright for 3 of 60"),
    ],
)
def test_verdicts(in_domain, changes, verdict, why):
    row = summarise(paired(in_domain, changes), RULES, False)["summary"][1]
    assert row.get("verdict") == verdict
    assert why in row.get("verdict_reason", row.get("note"))
    assert row["mcc_change"] == pytest.approx(np.mean(changes))
    assert row["mcc_sd"] == pytest.approx(np.std(changes, ddof=1))
    assert verdict != "no loss seen" or row["more_patients"] == 46


@pytest.mark.parametrize("patients", [8, 14, 30, 59, 60, 80, 120])
def test_a_scanner_that_fails_on_one_slide_in_twenty_seldom_holds(patients):
    """The verdict depends on the number that fail, so each is weighed by its binomial chance."""
    from scipy.stats import binom

    noise = np.random.default_rng(patients).normal(0.01, 0.005, patients)
    holds = [
        verdict_of(paired(0.9, np.where(np.arange(patients) < failed, -0.9, noise)))["verdict"]
        == "holds"
        for failed in range(9)
    ]
    assert binom.pmf(range(9), patients, 0.05) @ holds <= 0.05
    assert not holds[-1]


def test_a_harmless_scanner_with_noisy_counts_holds_with_sixty_patients():
    rng, holds = np.random.default_rng(0), 0
    for _ in range(200):
        rows = [
            score("A", target, n, rng.normal(0.9, 0.02), true_nodes=5)
            | {"found_nodes": rng.binomial(5, 0.97), "false_objects": rng.poisson(0.2)}
            for target in "AB"
            for n in range(60)
        ]
        holds += verdict_of(rows)["verdict"] == "holds"
    assert holds / 200 >= 0.9


@pytest.mark.parametrize(
    ("away", "reason"),
    [({"found_nodes": 8}, "objects found"), ({"false_objects": 2}, "false objects")],
)
def test_the_worst_measure_decides_and_is_named(away, reason):
    rows = [row | {"true_nodes": 10, "found_nodes": 10} for row in paired(0.9, [0] * 60)]
    row = verdict_of([row | away if row["target"] == "B" else row for row in rows])
    assert (row["verdict"], row["mcc_change"]) == ("degrades", 0)
    assert row["verdict_reason"].endswith(f"margin in {reason}")


def test_a_false_node_that_grows_on_node_free_slides_degrades():
    free = {"true_nodes": 0, "found_nodes": 0, "true_mm2": 0, "false_objects": 1}
    rows = paired(0.9, [0] * 10) + [
        score("A", target, n, None, pred_mm2=area + n / 100, **free)
        for target, area in (("A", 0.1), ("B", 40))
        for n in range(10, 20)
    ]
    assert verdict_of(rows)["verdict_reason"].endswith("margin in false area")


def test_the_first_comparison_that_the_data_allow_is_taken():
    def rows(on_a, on_b, sources):
        slides = {"A": on_a, "B": on_b}
        return [
            score(s, t, n, 0.9 - 0.3 * (t == "B") - 0.1 * (s != t))
            for s in sources
            for t in "AB"
            for n in slides[t]
        ]

    def compared(*arguments, learns=True):
        row = verdict_of(rows(*arguments), learns)
        return row["comparison"], round(row["mcc_change"], 6), row["paired_slides"]

    assert compared(range(30), range(20, 50), "AB") == ("same slides", -0.4, 10)
    assert compared(range(10), range(5), "AB") == ("same slides", -0.4, 5)
    assert compared(range(30), range(30, 50), "AB") == ("own model", -0.1, 20)
    assert compared(range(30), range(27, 50), "AB") == ("own model", -0.1, 23)
    assert compared(range(30), range(30, 50), "A") == ("other slides", -0.4, 0)
    assert compared(range(30), range(30, 50), "AB", learns=False) == ("other slides", -0.4, 0)


def test_a_slide_with_no_mcc_on_one_scanner_leaves_both_sides_of_the_headline():
    hard = [score("A", "A", n, 0.2) for n in range(10, 15)]
    hard += [score("A", "B", n, None, true_nodes=0) for n in range(10, 15)]
    (found,) = summarise(paired(0.9, [-0.07] * 10) + hard, RULES, False)["headlines"]
    assert (found["mcc_in_domain"], found["mcc_cross_scanner"]) == pytest.approx((0.9, 0.83))


def test_the_verdict_and_the_test_agree_on_whether_scanners_are_paired():
    rows = paired(0.9, [0] * 7) + [
        score("A", t, n, None, true_nodes=0) for t in "AB" for n in (8, 9)
    ]
    rows += [
        score("A", t, f"{t}{n}", mcc + n / 1000)
        for t, mcc in (("A", 0.9), ("B", 0.5))
        for n in range(30)
    ]
    tables = summarise(rows, RULES, False)
    assert (tables["summary"][1]["comparison"], tables["tests"][0]["test"]) == (
        "other slides",
        "mann-whitney",
    )


@pytest.mark.parametrize(("mcc", "verdict"), [(0.8, "holds"), (0, "inconclusive")])
def test_failures_on_slides_that_only_the_target_has_rule_out_comfort(mcc, verdict):
    rows = paired(0.9, [0] * 60) + [score("A", "B", n, mcc) for n in range(60, 90)]
    row = verdict_of(rows)
    assert (row["verdict"], row["mcc_change"]) == (verdict, 0)
