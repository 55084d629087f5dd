"""The few figures that stand for a whole experiment."""

from statistics import fmean

from scanvar_runner.analysis.rows import Row, means_by

_METRICS = ("mcc", "dice", "hd_um", "hd95_um")


def in_domain(scores: list[Row]) -> list[Row]:
    return [row for row in scores if row["target"] == row["home"]]


def cross_scanner(scores: list[Row]) -> list[Row]:
    return [row for row in scores if row["target"] != row["home"]]


def headline(scores: list[Row]) -> dict[str, float]:
    """Means over slides, and the worst cross-scanner pair's mean MCC; only those that exist."""
    away = cross_scanner(scores)
    parts = {"": scores, "_in_domain": in_domain(scores), "_cross_scanner": away}
    figures = {
        metric + suffix: fmean(row[metric] for row in rows)
        for suffix, rows in parts.items()
        for metric in _METRICS
        if rows
    }
    if away:
        figures["mcc_worst_pair"] = min(means_by(away, "mcc", "source", "target").values())
    return figures


def consistency_headline(rows: list[Row]) -> dict[str, float]:
    if not (compared := [row for row in rows if row.get("dice") is not None]):
        return {}
    return {
        "consistency_dice": fmean(row["dice"] for row in compared),
        "consistency_worst_pair": min(means_by(compared, "dice", "source", "target").values()),
    }
