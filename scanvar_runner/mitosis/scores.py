"""A classifier's stored results as rows: one for each crop, and their summary."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from scanvar_runner.lazy import Streamed
from scanvar_runner.rows import Row, grouped
from scanvar_runner.views.results import Results

if TYPE_CHECKING:
    from scanvar_runner.stats.classification import Evaluation


def tabulate(result: Results) -> dict[str, Iterable[Row]]:
    """The crops can run to millions of rows, so those are made as they are read."""
    summaries = result.remembered(lambda: summarise_crops(evaluations(result).values()))
    return {"crop_scores": Streamed(partial(_crop_rows, result)), **summaries}


def summarise_crops(evaluations: Iterable["Evaluation"]) -> dict[str, list[Row]]:
    summary, confusion = [], []
    for evaluation, side in product(evaluations, ("home", "away")):
        counts, figures = evaluation.confusion(side), evaluation.figures
        place = {"target": evaluation.target, "side": side}
        row = place | {"crops": round(counts.sum()), "cases": len(evaluation.cases(side))}
        row |= {"repeats": len(evaluation.models), "positive": evaluation.positive}
        row["prevalence"] = None
        estimates = {metric: own.estimate for (of, metric), own in figures.items() if of == side}
        estimates["ap_matched_change"] = (
            figures["gap", "ap_matched"].estimate if side == "away" else None
        )
        for name, estimate in estimates.items():
            row |= estimate.columns(name) if estimate else {}
        summary.append(row)
        for (a, label), (b, called) in product(enumerate(evaluation.classes), repeat=2):
            share = float(counts[a, b] / counts[a].sum()) if counts[a].any() else None
            cell = {"label": label, "predicted": called, "crops": float(counts[a, b])}
            confusion.append(place | cell | {"share": share})
    return {"crop_summary": summary, "confusion": confusion}


def evaluations(result: Results) -> dict[str, "Evaluation"]:
    """By target domain."""
    from scanvar_runner.stats.classification import Evaluation, Predictions

    found = {}
    for (target,), repeats in grouped(result.cells, "target").items():
        models = {}
        for cell in repeats:
            stored = result.folder.store.require(cell["result"])
            parts = [(case, domain) for case, domain in stored.facts["parts"]]
            probabilities, labels, owners = (
                stored.arrays[n] for n in ("chances", "labels", "parts")
            )
            models[cell["fold"]] = Predictions(probabilities, labels, owners, parts)
        classes, positive = stored.facts["classes"], result.record.settings["positive"]
        found[target] = Evaluation(models, frozenset(parts), target, classes, positive)
    return found


def _crop_rows(result: Results) -> Iterator[Row]:
    for cell in result.cells:
        stored = result.folder.store.require(cell["result"])
        classes, parts = stored.facts["classes"], stored.facts["parts"]
        probabilities = stored.arrays["chances"]
        place = {"target": cell["target"], "repeat": cell["fold"]}
        about = [
            place
            | {"case": case, "domain": own, "side": "away" if own == cell["target"] else "home"}
            for case, own in parts
        ]
        for name, part, label, predicted, score in zip(
            json.loads(stored.arrays["names"].tobytes()),
            stored.arrays["parts"].tolist(),
            stored.arrays["labels"].tolist(),
            probabilities.argmax(1).tolist(),
            probabilities[:, classes.index(result.record.settings["positive"])].tolist(),
            strict=True,
        ):
            said = {"label": classes[label], "predicted": classes[predicted], "score": score}
            yield about[part] | {"crop": name} | said
