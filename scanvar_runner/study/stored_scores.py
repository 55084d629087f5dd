"""A stored entry's scores as the statistics take them, whichever release stored it."""

from collections.abc import Iterator

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import SPECK_PX
from scanvar_runner.study.store import Store


def score_rows(store: Store, entry: Row) -> Iterator[Row]:
    """MCC is undefined where the annotation has one class, so such a slide has none."""
    for position, row in enumerate(entry["facts"]["rows"]):
        if "one_class" not in row:
            row = row | _completed(row, store, entry["settings"]["siblings"][position])
        yield row | {"mcc": None} if row["one_class"] else row


def _completed(row: Row, store: Store, overviews: list[str]) -> Row:
    """What the first version did not store follows from its areas."""
    scans = list(filter(None, map(store.record, overviews)))
    scanned_mm2 = max((scan["facts"]["scanned_mm2"] for scan in scans), default=float("inf"))
    pixel_mm2 = scans[0]["settings"]["overview_mpp"] ** 2 / 1e6 if scans else 0
    false_mm2 = max(row["pred_mm2"] - row["dice"] * (row["true_mm2"] + row["pred_mm2"]) / 2, 0)
    are_specks = false_mm2 < SPECK_PX * pixel_mm2 * row["false_nodes"]
    return {
        "one_class": not row["true_nodes"] or row["true_mm2"] >= scanned_mm2,
        "false_mm2": false_mm2,
        "false_objects": 0 if are_specks else row["false_nodes"],
    }
