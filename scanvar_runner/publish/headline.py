"""The few figures that stand for a whole experiment."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean

from scanvar_runner.study.records import Row

METRICS = ("mcc", "dice", "hd_um", "hd95_um")


def means_by(scores: Iterable[Row], metric: str, group: Callable[[Row], object]) -> dict:
    values = defaultdict(list)
    for row in scores:
        values[group(row)].append(row[metric])
    return {name: fmean(found) for name, found in values.items()}


def headline(scores: list[Row]) -> dict[str, float]:
    """Means over slides, and the worst cross-scanner pair's mean MCC; only those that exist."""
    figures = {}
    for metric in METRICS if scores else ():
        figures[metric] = fmean(row[metric] for row in scores)
        figures |= {
            f"{metric}_{where}": mean for where, mean in means_by(scores, metric, _domain).items()
        }
    if away := [row for row in scores if _domain(row) == "cross_scanner"]:
        pairs = means_by(away, "mcc", lambda row: (row["source"], row["target"]))
        figures["mcc_worst_pair"] = min(pairs.values())
    return figures


def _domain(row: Row) -> str:
    return "in_domain" if row["target"] == row["home"] else "cross_scanner"
