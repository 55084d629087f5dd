"""What a cohort is made of, before any file is opened."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from scanvar_runner.options import Positive, options


@dataclass(frozen=True)
class Reading:
    """One annotator's outlines of one scan."""

    annotator: str
    path: Path
    annotation_mpp: float | None = None


@dataclass(frozen=True)
class Scan:
    """One glass slide as one scanner recorded it."""

    slide: str
    scanner: str
    patient: str
    image: Path
    place: str  # where the user finds it, for messages: "row 7", or a path within a folder
    mpp: float | None = None
    readings: tuple[Reading, ...] = ()  # the first is the ground truth
    prediction: Reading | None = None
    fold: str = ""  # as the manifest names it, if the split was made elsewhere


@dataclass(frozen=True)
class Cohort:
    """Scans in the order in which the user listed them."""

    name: str
    scans: tuple[Scan, ...]
    has_patients: bool  # if not, each slide stands as its own patient
    synthetic: bool = False

    @cached_property
    def scanners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(scan.scanner for scan in self.scans))


@options
class ScannerSettings:
    """How to read one scanner's files."""

    mpp: Positive | None = None  # used only when neither the manifest nor the file gives one
    icc: bool = False
    annotation_origin: Literal["auto", "bounds", "level0"] = "auto"  # "auto": the format's own


@options
class Labels:
    """Which annotation groups are foreground, and which are cut out of it."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ("exclusion", "negative", "hole", "holes", "_2")
