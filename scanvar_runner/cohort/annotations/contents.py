"""What one file holds, and how the cohort's decision says to read it. All are plain values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

CHANNELS = ("red", "green", "blue")
COLOUR = 1 << 40  # added to a packed colour, which sets it apart from any grey value


@dataclass(frozen=True)
class OutlineContents:
    groups: tuple[str, ...]  # those that could be foreground
    ignored: tuple[str, ...]
    repeats_numbers: bool  # two shapes share a name such as "Grade 2", so it is no running number
    has_classes: bool  # NDPA has only titles
    has_detections: bool


@dataclass(frozen=True)
class MaskContents:
    values: tuple[str, ...]  # in ascending order; of very many, the lowest and the highest
    count: int  # of values other than 0
    pieces: int  # connected areas of one value other than 0
    contact: float  # the share of borders that run between two values other than 0
    storage: str  # "8-bit", "16-bit" or "float"
    is_shaded: bool  # it holds probabilities, smoothed edges or the noise of JPEG
    low: float  # this and the next three are of a pixel's brightest channel
    top: float
    level: float  # the usual value of its bright parts
    plateau: float | None  # the dimmest value of a flat area that is not black
    hues: tuple[int, ...]  # of its bright parts, with one bit for each channel that is lit
    is_picture: bool  # it has shades and hardly any black
    zero_colour: str  # that its palette gives to the value 0


Contents = OutlineContents | MaskContents


@dataclass(frozen=True)
class Rule:
    """How to read one file."""

    include: tuple[str, ...] = ()  # the foreground's groups or values; if empty, all
    background: tuple[str, ...] = ("0",)  # values that are not among those all
    ignore: tuple[str, ...] = ()  # values
    threshold: float | None = None  # values from here up are foreground
    channel: str = "auto"
    by_colour: bool = False  # the indices of its palette mean nothing


def restored(fields: dict[str, Any]) -> Contents:
    """From JSON."""
    own: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
    return OutlineContents(**own) if "groups" in own else MaskContents(**own)


def value_name(value: int) -> str:
    return f"#{value - COLOUR:06x}" if COLOUR <= value < 2 * COLOUR else str(value)


def named_values(names: Iterable[str]) -> list[int]:
    """Of the names that are whole numbers, or colours such as #ff0000."""
    values = []
    for name in names:
        if re.fullmatch(r"-?[0-9]{1,12}", name):
            values.append(int(name))
        elif re.fullmatch(r"#[0-9a-fA-F]{6}", name):
            is_grey = len(set(bytes.fromhex(name[1:]))) == 1
            values.append(int(name[1:3], 16) if is_grey else COLOUR + int(name[1:], 16))
    return values


def value_names(names: Iterable[str]) -> tuple[str, ...]:
    """Those that name values, spelt as `MaskContents` spells them."""
    return tuple(map(value_name, named_values(names)))
