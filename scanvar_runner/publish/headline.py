"""The few figures that stand for a whole experiment."""

from statistics import fmean

from scanvar_runner.analysis.rows import Row, means_by

_METRICS = ("mcc", "dice", "hd_um", "hd95_um")


def headline(scores: list[Row]) -> dict[str, float]:
    """Means over slides, and the worst cross-scanner pair's mean MCC; only those that exist."""
    home = [row for row in scores if row["target"] == row["home"]]
    away = [row for row in scores if row["target"] != row["home"]]
    figures = {
        metric + suffix: fmean(row[metric] for row in rows)
        for suffix, rows in {"": scores, "_in_domain": home, "_cross_scanner": away}.items()
        for metric in _METRICS
        if rows
    }
    if away:
        figures["mcc_worst_pair"] = min(means_by(away, "mcc", "source", "target").values())
    return figures
