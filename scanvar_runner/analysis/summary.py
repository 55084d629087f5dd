"""One experiment's per-slide scores, condensed into its summary, tests and post-hoc tables."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from scanvar_runner.analysis.comparisons import MEANINGS, Pair, scanner_pairs
from scanvar_runner.analysis.headline import METRICS, headline, measured
from scanvar_runner.analysis.rows import Row, grouped, mean_and_sd
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.analysis.significance import compare_scanners
from scanvar_runner.analysis.verdicts import judge

_COUNTED = ("true_nodes", "pred_nodes", "found_nodes", "false_nodes")


def summarise(scores: Sequence[Row], rules: Rules, learns: bool) -> dict[str, list[Row]]:
    """Rows of `summary`, `tests`, `posthoc` and `headlines`.

    Targets are compared within a series: the scores that share a source and, where one model per
    partner is scored on several targets, that partner.
    """
    pairs = list(scanner_pairs(scores, rules.fewest_patients, learns))
    verdicts = {(pair.source, pair.series, pair.target): judge(pair, rules) for pair in pairs}
    tables: dict[str, list[Row]] = {"summary": [], "tests": [], "posthoc": []}
    block_of = {row["slide"]: row[rules.blocks] for row in scores}
    for (source, partner, home), series in grouped(scores, "source", "series", "home").items():
        targets = {target: rows for (target,), rows in grouped(series, "target").items()}
        for target, rows in targets.items():
            where = {name: rows[0][name] for name in ("source", "partner", "series", "target")}
            verdict = verdicts.get((source, partner, target), {"verdict": "in-domain"})
            tables["summary"].append(where | _means(rows) | {"in_domain": home} | verdict)
        for table, row in _tests(targets, block_of, rules):
            tables[table].append({"source": source, "partner": partner} | row)
    return tables | {"headlines": _headlines(scores, pairs)}


def _tests(
    targets: Mapping[str, list[Row]], block_of: Mapping[str, str], rules: Rules
) -> Iterator[tuple[str, Row]]:
    for metric in METRICS:
        values = {
            target: {row["slide"]: row[metric] for row in measured(rows, metric)}
            for target, rows in targets.items()
        }
        found = compare_scanners(values, block_of, rules.fewest_patients)
        outcome = {"test": found.test, "n": found.n, "statistic": found.statistic, "p": found.p}
        about = {"blocks": rules.blocks, "slides_left_out": found.left_out, "note": found.reason}
        yield "tests", {"metric": metric} | outcome | about
        for (a, b), pair in found.pairs.items():
            yield "posthoc", {"metric": metric, "scanner_a": a, "scanner_b": b} | pair._asdict()


def _headlines(scores: Sequence[Row], pairs: list[Pair]) -> list[Row]:
    """For all pairs, and then for each kind of comparison if there are several."""
    kinds = [[p for p in pairs if p.comparison and p.comparison.kind == kind] for kind in MEANINGS]
    used = [own for own in kinds if own]
    return [headline(scores, own) for own in (pairs, *(used if len(used) > 1 else ()))]


def _means(rows: list[Row]) -> Row:
    means: Row = {
        "n": len(rows),
        "patients": len({row["patient"] for row in rows}),
        "folds": len({row["fold"] for row in rows}),
        "mcc_slides": len(measured(rows, "mcc")),
    }
    for metric in METRICS:
        means |= mean_and_sd(measured(rows, metric), [metric])
    false_mm2 = [row["pred_mm2"] for row in rows if not row["true_nodes"]]
    means["node_free_slides"] = len(false_mm2)
    means["false_mm2_mean"] = fmean(false_mm2) if false_mm2 else None
    means["missed_slides"] = sum(row["missed"] for row in rows if row["true_nodes"])
    means["transferred_slides"] = sum(row["truth"] == "transferred" for row in rows)
    means["unnormalised_slides"] = sum(row["unnormalised"] for row in rows)
    return means | {count: sum(row[count] for row in rows) for count in _COUNTED}
