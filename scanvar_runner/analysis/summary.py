"""One experiment's per-slide scores, condensed into its summary, tests and post-hoc tables."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from scanvar_runner.analysis.rows import Row, grouped, mean_and_sd
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.analysis.statistics import (
    BySlide,
    compare_scanners,
    more_patients,
    paired_change,
)

TESTED = ("mcc", "dice", "hd_um", "hd95_um")
MOST_MORE_PATIENTS = 1000  # stands for any larger number too
_COUNTED = ("true_nodes", "pred_nodes", "found_nodes", "false_nodes")


def summarise(scores: Sequence[Row], rules: Rules) -> dict[str, list[Row]]:
    """Rows of `summary`, `tests` and `posthoc`.

    Targets are compared within a series: the scores that share a source and, where one model per
    partner is scored on several targets, that partner.
    """
    tables: dict[str, list[Row]] = {"summary": [], "tests": [], "posthoc": []}
    block_of = {row["slide"]: row[rules.blocks] for row in scores}
    for (source, partner, home), series in grouped(scores, "source", "series", "home").items():
        targets = {target: rows for (target,), rows in grouped(series, "target").items()}
        for target, rows in targets.items():
            where = {name: rows[0][name] for name in ("source", "partner", "series", "target")}
            change = (
                {"verdict": "in-domain"}
                if target == home
                else _change(targets.get(home, []), rows, block_of, rules)
            )
            tables["summary"].append(where | _means(rows) | {"in_domain": home} | change)
        for metric in TESTED:
            values = {target: _by_slide(rows, metric) for target, rows in targets.items()}
            found = compare_scanners(values, block_of)
            where = {"source": source, "partner": partner, "metric": metric}
            tables["tests"].append(
                where
                | {"test": found.test, "n": found.n, "statistic": found.statistic, "p": found.p}
                | {"blocks": rules.blocks, "slides_left_out": found.left_out, "note": found.reason}
            )
            test = "nemenyi" if found.test == "friedman" else found.test
            tables["posthoc"] += [
                where | {"scanner_a": a, "scanner_b": b, "p": p, "test": test, "n": found.n}
                for (a, b), p in found.pairs.items()
            ]
    return tables


def _means(rows: list[Row]) -> Row:
    means: Row = {
        "n": len(rows),
        "patients": len({row["patient"] for row in rows}),
        "folds": len({row["fold"] for row in rows}),
    }
    means |= mean_and_sd(rows, TESTED)
    means["missed_slides"] = sum(row["missed"] for row in rows)
    means["transferred_slides"] = sum(row["truth"] == "transferred" for row in rows)
    means["unnormalised_slides"] = sum(row["unnormalised"] for row in rows)
    return means | {count: sum(row[count] for row in rows) for count in _COUNTED}


def _change(home: list[Row], away: list[Row], block_of: dict[str, str], rules: Rules) -> Row:
    before, after = _by_slide(home, "mcc"), _by_slide(away, "mcc")
    change = paired_change(before, after, block_of)
    if change is None:
        return {"note": "no verdict: not scored in-domain; add that scanner to target="}
    paired = [row for row in home if row["slide"] in after]
    low, high = change.interval or (None, None)
    row: Row = {"mcc_change": change.mean, "mcc_change_low": low, "mcc_change_high": high}
    row |= {"paired_slides": len(paired), "margin": rules.margin}
    if low is None or high is None or len({r["patient"] for r in paired}) < rules.fewest_patients:
        return row | {"note": f"no verdict: fewer than {rules.fewest_patients} patients"}
    if fmean(r["mcc"] for r in paired) < rules.lowest_in_domain_mcc:
        return row | {"note": f"no verdict: in-domain MCC is under {rules.lowest_in_domain_mcc}"}
    if low > -rules.margin:
        return row | {"verdict": "holds"}
    if high < -rules.margin:
        return row | {"verdict": "degrades"}
    patients = len({r["patient"] for r in paired})
    more = more_patients(change.mean, (low, high), -rules.margin, patients)
    return row | {
        "verdict": "inconclusive",
        "more_patients": math.ceil(min(more, MOST_MORE_PATIENTS)),
    }


def _by_slide(rows: Iterable[Row], metric: str) -> BySlide:
    return {row["slide"]: row[metric] for row in rows}
