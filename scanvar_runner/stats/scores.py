"""What is known of each scan under one model: the records that all decisions rest on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict, TypeVar


@dataclass(frozen=True)
class Metric:
    """A figure's column name, and how every table, figure and message shows it."""

    name: str
    label: str
    unit: str = ""
    digits: int = 3
    definition: str = ""  # a digest of the code and settings of one from outside this package

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


class Tested(TypedDict):
    """Which model met which scan. `Pairing` explains the scanners' roles."""

    source: str
    partner: str
    series: str
    home: str
    target: str
    fold: int
    slide: str
    patient: str


class ScanScore(Tested):
    """A prediction against its annotation. It has an entry for every other metric too."""

    mcc: float | None  # None where the annotation has one class
    true_mm2: float
    pred_mm2: float
    true_nodes: int
    found_nodes: int
    false_objects: int


class ScanAgreement(Tested):
    """A prediction against that for the same slide on the in-domain scanner."""

    dice: float | None  # None where both are empty, and absent where registration failed


T = TypeVar("T", bound=Tested)


def in_domain(scores: Iterable[T]) -> list[T]:
    return [row for row in scores if row["target"] == row["home"]]


def cross_scanner(scores: Iterable[T]) -> list[T]:
    return [row for row in scores if row["target"] != row["home"]]


def measured(scores: Iterable[ScanScore], metric: str) -> list[ScanScore]:
    """The slides that enter a metric's means and tests.

    Overlap and distance mean nothing where nothing is annotated. Such a slide would reward a model
    that predicts nothing, and make a disaster of one stray pixel.
    """
    return [row for row in scores if row["true_nodes"] and row.get(metric) is not None]
