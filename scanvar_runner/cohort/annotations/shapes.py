"""Outlines as every format's parser returns them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.text import parse_number
from scanvar_runner.errors import UserError

ELLIPSE_VERTICES = 720


@dataclass(frozen=True, eq=False)
class Shape:
    """An area. Rings are (vertices, 2) floats in the file's own coordinates."""

    group: str  # its class or layer
    outer: np.ndarray
    holes: tuple[np.ndarray, ...] = ()
    is_negative: bool = False  # cut out of its group
    title: str = ""  # its own name, where that may stand for a class
    is_open: bool = False  # a line whose ends do not meet
    is_detection: bool = False  # made by an algorithm in QuPath


@dataclass
class Drawing:
    """Everything in one annotation file. Parsers fill it through `add`, which holds the limits."""

    origin: str  # "level0", "bounds", or "glass_centre" for nanometres from there
    stated_mpp: float | None = None  # of the image it was drawn on
    shapes: list[Shape] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    vertices: int = 0
    rings: int = 0

    def add(self, shape: Shape) -> None:
        rings = (shape.outer, *shape.holes)
        self.rings += len(rings)
        self.vertices += sum(map(len, rings))
        if self.vertices > limits.ANNOTATION_VERTICES or self.rings > limits.ANNOTATION_RINGS:
            raise UserError(
                f"It has over {limits.ANNOTATION_VERTICES:,} vertices or "
                f"{limits.ANNOTATION_RINGS:,} outlines. Simplify them, or export a mask."
            )
        if not all((np.abs(ring) <= limits.COORDINATE).all() for ring in rings):
            raise UserError("It has a coordinate that is far off any slide. Export it again.")
        if len(shape.outer) < (2 if shape.is_open else 3):
            self.skipped["outline of under 3 points"] += 1
        else:
            self.shapes.append(shape)


def number(text: str | None, what: str) -> float:
    value = parse_number(text or "")
    if value is None:
        found = "missing" if text is None else f"'{text[:40]}', which is not a number"
        raise UserError(f"The {what} is {found}. Correct it, or export the file again.")
    return value


def ring(points: Sequence[tuple[str | None, str | None]], owner: str) -> np.ndarray:
    what = f"value of a coordinate of {owner}"
    return np.array([(number(x, what), number(y, what)) for x, y in points]).reshape(-1, 2)


def rectangle(corners: np.ndarray) -> np.ndarray:
    """The upright rectangle around the points."""
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def ellipse(corners: np.ndarray) -> np.ndarray:
    """The ellipse within the upright rectangle around the points."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTICES, endpoint=False)
    return (low + high) / 2 + (high - low) / 2 * np.column_stack([np.cos(angles), np.sin(angles)])


def check_nesting(depth: int) -> None:
    if depth > limits.ANNOTATION_NESTING:
        raise UserError(
            f"Its groups are nested in a circle or over {limits.ANNOTATION_NESTING} deep. "
            "Flatten them."
        )
