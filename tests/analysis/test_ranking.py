import numpy as np
import pytest
from commands import BRIEF
from scipy import stats

from scanvar_runner.analysis.ranking import Entrant, rank
from scanvar_runner.analysis.statistics import holm, more_patients, paired_change

NOISE = np.random.default_rng(0).normal(0, 0.01, (9, 12))


def entrant(name, home, away, noise, sources="AB", baseline="plain", repeat_of=None):
    scores = [
        {"source": source, "home": source if source in "AB" else "A", "target": target}
        | {"slide": f"s{n}", "patient": f"p{n}", "dice": 0, "hd_um": 0, "hd95_um": 0}
        | {"mcc": home if source == target else away + NOISE[noise, n]}
        for source in sources
        for target in "AB"
        for n in range(12)
    ]
    return Entrant(name, "", repeat_of or name, None if name == "plain" else baseline, scores, [])


def test_regimes_are_ranked_and_compared_with_their_baseline():
    rows = rank(
        [
            entrant("plain", 0.9, 0.7, 0),
            entrant("level but worse", 0.72, 0.72, 1),
            entrant("good", 0.9, 0.85, 2),
            entrant("pooled", None, 0.88, 3, sources=["all"]),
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


def test_repeats_give_the_spread_over_seeds():
    rows = rank([entrant(f"{n}", 0.9, n / 10, 0, baseline=None, repeat_of="x") for n in (6, 7, 8)])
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
        "unet single reinhard": "nothing",
        "hct single none": "nothing",
    }
    assert {row["baseline"] for row in rows.values()} == {
        "",
        rows["unet single none"]["experiment"],
    }
    assert [row["rank"] for row in rows.values()] == list("12345")
