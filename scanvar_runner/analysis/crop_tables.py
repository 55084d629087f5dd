"""Rows that summarise classifiers, and that compare them."""

from collections.abc import Iterable, Iterator
from itertools import product

from scanvar_runner.analysis.classification import METRICS, SIDES, Draws, Trial, narrowed
from scanvar_runner.analysis.rows import Row


def summarise_crops(trials: Iterable[Trial]) -> dict[str, list[Row]]:
    summary, confusion = [], []
    for trial, side in product(trials, SIDES):
        counts, figures = trial.confusion(side), trial.figures
        place = {"target": trial.target, "side": side}
        row = place | {"crops": round(counts.sum()), "cases": len(trial.cases(side))}
        row |= {"repeats": len(trial.models), "positive": trial.positive}
        row["prevalence"] = figures[side, "prevalence"].mean
        for metric in METRICS:
            row |= figures[side, metric].columns(metric)
        gap = figures["gap", "ap_matched"].columns("ap_matched_change")
        summary.append(row | (gap if side == "away" else {}))
        for (a, label), (b, called) in product(enumerate(trial.classes), repeat=2):
            share = float(counts[a, b] / counts[a].sum()) if counts[a].any() else None
            cell = {"label": label, "predicted": called, "crops": float(counts[a, b])}
            confusion.append(place | cell | {"share": share})
    return {"crop_summary": summary, "confusion": confusion}


def changes(before: Trial, after: Trial) -> Iterator[Row]:
    """Of every metric: at home, away, and in the gap between them."""
    if pair := narrowed([before, after]):
        for side, metric in product((*SIDES, "gap"), METRICS):
            yield from _change(pair[0], side, metric, *(t.figures[side, metric] for t in pair))


def changes_in_cost(before: tuple[Trial, Trial], after: tuple[Trial, Trial]) -> Iterator[Row]:
    """Of what a probe takes from the AP. Each pair is a model without the probe, and with it."""
    if four := narrowed([*before, *after]):
        for side in SIDES:
            a, a_probed, b, b_probed = (trial.figures[side, "ap"] for trial in four)
            yield from _change(four[0], side, "ap_lost_to_probe", a - a_probed, b - b_probed)


def _change(trial: Trial, side: str, metric: str, before: Draws, after: Draws) -> Iterator[Row]:
    if before.mean is not None:
        row = {"target": trial.target, "side": side, "metric": metric, "n": before.cases}
        row |= {"repeats": len(trial.models), "before": before.mean, "after": after.mean}
        yield row | before.columns("before") | (after - before).columns("change")
