"""A classifier's stored scores, as trials and as a row for each crop."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.study.records import ExperimentRecord
from scanvar_runner.study.store import Store

if TYPE_CHECKING:
    from scanvar_runner.analysis.classification import Trial


def trials(store: Store, record: ExperimentRecord, cells: Sequence[Row]) -> dict[str, "Trial"]:
    """By target domain."""
    from scanvar_runner.analysis.classification import Scored, Trial

    found = {}
    for (target,), repeats in grouped(cells, "target").items():
        models = {}
        for cell in repeats:
            stored = store.require(cell["result"])
            parts = [(case, domain) for case, domain in stored.facts["parts"]]
            chances, labels, owners = (stored.arrays[n] for n in ("chances", "labels", "parts"))
            models[cell["fold"]] = Scored(chances, labels, owners, parts)
        classes, positive = stored.facts["classes"], record.settings["positive"]
        found[target] = Trial(models, frozenset(parts), target, classes, positive)
    return found


def crop_rows(store: Store, record: ExperimentRecord, cells: Sequence[Row]) -> Iterator[Row]:
    for cell in cells:
        stored = store.require(cell["result"])
        classes, parts = stored.facts["classes"], stored.facts["parts"]
        chances = stored.arrays["chances"]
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
            chances.argmax(1).tolist(),
            chances[:, classes.index(record.settings["positive"])].tolist(),
            strict=True,
        ):
            said = {"label": classes[label], "predicted": classes[predicted], "score": score}
            yield about[part] | {"crop": name} | said
