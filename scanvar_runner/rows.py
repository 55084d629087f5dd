"""Tables as lists of dicts: small, and free of pandas' import time and its guesses at types."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from statistics import fmean, stdev
from typing import Any, TypeVar

Row = dict[str, Any]
R = TypeVar("R", bound=Mapping[str, Any])


def as_row(record: Any) -> Row:
    """A dataclass as columns. Records within it add theirs, and what is None adds none."""
    row: Row = {}
    for name, value in vars(record).items():
        if hasattr(value, "columns"):
            row |= value.columns(name)
        elif value is not None:
            row |= as_row(value) if is_dataclass(value) else {name: value}
    return row


def grouped(rows: Iterable[R], *columns: str) -> dict[tuple[Any, ...], list[R]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return dict(groups)


def values_of(rows: Iterable[R], column: str) -> list[float]:
    return [row[column] for row in rows if row.get(column) is not None]


def means_by(rows: Iterable[R], metric: str, *columns: str) -> dict[tuple[Any, ...], float]:
    """Rows that have no such value are left out."""
    groups = grouped((row for row in rows if row.get(metric) is not None), *columns)
    return {name: fmean(row[metric] for row in group) for name, group in groups.items()}


def mean_and_sd(rows: Sequence[R], columns: Iterable[str]) -> Row:
    """`<column>_mean` and the sample's `<column>_sd`; None where rows are too few."""
    figures = {}
    for column in columns:
        figures[f"{column}_mean"] = mean(values := values_of(rows, column))
        figures[f"{column}_sd"] = stdev(values) if len(values) > 1 else None
    return figures


def mean(values: Iterable[float]) -> float | None:
    return fmean(known) if (known := list(values)) else None
