"""Tables as lists of dicts: small, and free of pandas' import time and its guesses at types."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

Row = dict[str, Any]


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return dict(groups)


def values_of(rows: Iterable[Row], column: str) -> list[float]:
    return [row[column] for row in rows if row.get(column) is not None]


def means_by(rows: Iterable[Row], metric: str, *columns: str) -> dict[tuple[Any, ...], float]:
    """Rows that have no such value are left out."""
    groups = grouped((row for row in rows if row.get(metric) is not None), *columns)
    return {name: fmean(row[metric] for row in group) for name, group in groups.items()}


def mean_and_sd(rows: Sequence[Row], columns: Iterable[str]) -> Row:
    """`<column>_mean` and the sample's `<column>_sd`; None where rows are too few."""
    figures = {}
    for column in columns:
        values = values_of(rows, column)
        figures[f"{column}_mean"] = fmean(values) if values else None
        figures[f"{column}_sd"] = stdev(values) if len(values) > 1 else None
    return figures
