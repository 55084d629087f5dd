import numpy as np
import pytest
from commands import BRIEF
from scipy import stats
from scores import RULES, score

from scanvar_runner.rows import as_row
from scanvar_runner.stats.intervals import more_patients, paired_change
from scanvar_runner.stats.rank_tests import holm
from scanvar_runner.stats.ranking import Candidate, rank

NOISE = np.random.default_rng(0).normal(0, 0.01, (9, 12))


def ranked(candidates):
    return list(map(as_row, rank(candidates)))


def candidate(name, home, away, noise, sources="AB", baseline="plain", repeat_of=None):
    scores = [
        score(source, target, n, home if source == target else away + NOISE[noise, n])
        for source in sources
        for target in "AB"
        for n in range(12)
    ]
    return Candidate(
        name, "", "quick", repeat_of or name, name, baseline or name, RULES, scores, []
    )


def test_regimes_are_ranked_and_compared_with_their_baseline():
    rows = ranked(
        [
            candidate("plain", 0.9, 0.7, 0),
            candidate("level but worse", 0.72, 0.72, 1),
            candidate("good", 0.9, 0.85, 2),
            candidate("pooled", None, 0.88, 3, sources=["all"]),
        ]
    )
    assert [row["experiment"] for row in rows] == ["pooled", "good", "level but worse", "plain"]
    pooled, good, level, _ = rows
    assert good["gain"] == pytest.approx(0.15 + (NOISE[2] - NOISE[0]).mean())
    assert good["gap_closed"] == pytest.approx(0.75, abs=0.03)
    assert pooled["gain"] == pytest.approx(0.18, abs=0.01)
    assert level["in_domain_change"] == pytest.approx(-0.18)
    assert level["from_baseline_in_domain"] == pytest.approx(-0.18, abs=0.01)
    assert level["p"] == pytest.approx(stats.wilcoxon(0.02 + NOISE[1] - NOISE[0]).pvalue)
    assert good["p_holm"] == pytest.approx(3 * good["p"])


def scored(name, mcc, baseline=None, budget="quick"):
    """`mcc` is by (source, target)."""
    scores = [score(*pair, n, value) for pair, value in mcc.items() for n in range(4)]
    return Candidate(name, "", budget, name, name, baseline or name, RULES, scores, [])


def test_a_method_that_trains_nothing_meets_every_budget():
    mcc = {("A", "A"): 0.9, ("A", "B"): 0.5}
    rows = ranked(
        [scored(budget or "hct", mcc, budget=budget) for budget in ("quick", "paper", "")]
    )
    assert [(row["league"], row["experiment"]) for row in rows] == [
        (1, "quick"), (1, "hct"), (2, "paper"), (2, "hct")
    ]  # fmt: skip


def test_a_model_with_no_source_is_ranked_on_the_same_pairs_as_its_rivals():
    plain = scored("plain", {("", "A"): 0.9, ("", "B"): 0.3})
    mended = scored("mended", {("A", "A"): 0.9, ("A", "B"): 0.55}, "plain")
    rows = ranked([plain, mended])
    assert [(r["experiment"], r["mcc_cross_scanner"]) for r in rows] == [
        ("mended", 0.55),
        ("plain", 0.3),
    ]
    assert rows[0]["gain"] == pytest.approx(0.25)


def test_other_sources_are_another_league_and_pooling_is_compared_fairly():
    home = {"A": 0.9, "B": 0.9, "C": 0.7, "D": 0.7}
    plain = scored("plain", {(s, t): home[s] - 0.2 * (s != t) for s in home for t in home})
    easy = scored("easy", {("A", t): 0.9 - 0.2 * (t != "A") for t in home}, "plain")
    pooled = scored("pooled", {("all", t): home[t] for t in home}, "plain")
    rows = {(row["league"], row["experiment"]): row for row in ranked([plain, easy, pooled])}
    assert rows.keys() == {(1, "plain"), (1, "pooled"), (2, "easy"), (2, "pooled")}
    assert rows[2, "easy"]["gain"] == pytest.approx(0)
    assert rows[1, "pooled"]["from_baseline_in_domain"] == pytest.approx(0)
    assert rows[1, "pooled"]["gap_closed"] == pytest.approx(1)


def test_repeats_give_the_spread_over_seeds():
    rows = ranked(
        [candidate(f"{n}", 0.9, n / 10, 0, baseline=None, repeat_of="x") for n in (6, 7, 8)]
    )
    assert [row["mcc_cross_scanner_sd_over_seeds"] for row in rows] == pytest.approx([0.1] * 3)


def test_holm_has_known_answers():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_the_patients_said_to_be_needed_about_decide_it():
    def change(n):
        values = -0.01 + 0.04 * stats.norm.ppf((np.arange(n) + 0.5) / n)
        slides = [f"s{k}" for k in range(n)]
        return paired_change(
            dict.fromkeys(slides, 0), dict(zip(slides, values, strict=True)), {s: s for s in slides}
        )

    few = change(20)
    assert few.interval[0] < -0.02
    total = 20 + round(more_patients(few.mean, few.interval, -0.02, 20))
    assert change(total).interval[0] > -0.02 > change(int(0.75 * total)).interval[0]


def test_the_command_ranks_with_what_each_regime_needs(scanvar, demo, tmp_path):
    (tmp_path / "s.yaml").write_text("""experiments:
      a: {regime: single}
      b: {regime: finetune}
      c: {regime: adversarial}
      d: {normalisation: reinhard}
      e: {method: hct}
    """)
    run = scanvar(f"cohort={demo}", *BRIEF, "study=s.yaml", "source=A", "fold=0")
    rows = {f"{r['method']} {r['regime']} {r['normalisation']}": r for r in run.table("ranking")}
    assert {name: row["needs"] for name, row in rows.items()} == {
        "unet single none": "nothing",
        "unet finetune none": "labels",
        "unet adversarial none": "images",
        "unet single reinhard": "images",
        "hct single none": "nothing",
    }
    assert {row["baseline"] for row in rows.values()} == {
        "",
        rows["unet single none"]["experiment"],
    }
    assert [row["rank"] for row in rows.values()] == list("12345")


def test_the_baseline_is_found_by_its_settings_and_not_its_name(scanvar, demo):
    common = f"cohort={demo}", *BRIEF, "source=A", "fold=0"

    def adabn(run):
        (row,) = (row for row in run.table("ranking") if row["regime"] == "adabn")
        return row["baseline"], row["gain"]

    before = adabn(scanvar(*common, "regime=adabn"))
    assert all(before)
    for other in ("regime.standardised=true", "+regime.pooled=true"):
        run = scanvar(*common, "regime=single", other)
        assert adabn(run) == before
    assert {row["baseline"] for row in run.table("ranking")} == {"", before[0]}
