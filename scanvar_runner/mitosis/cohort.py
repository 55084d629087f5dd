"""What a cohort of crops is made of, before any image is opened."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from scanvar_runner.options import UNKEYED, Count, options

MITOSIS, IMPOSTER, BACKGROUND = "mitotic figure", "imposter", "background"


@options
class CropInputs:
    """How files become labelled crops."""

    domain: Literal["tumour", "scanner"]
    positive: str
    cut_px: Annotated[Count, Field(ge=16, le=512, multiple_of=2)]
    background_share: Annotated[float, Field(ge=0, le=10, strict=True)]


@dataclass(frozen=True)
class Mark:
    """A labelled place in an image."""

    name: str
    label: str
    centre_px: tuple[int, int] | None = None  # x and y; None if the image is itself the crop


@dataclass(frozen=True)
class Source:
    path: Path | None = field(metadata=UNKEYED)  # None if the file is missing
    place: str = field(metadata=UNKEYED)  # for messages
    name: str
    marks: tuple[Mark, ...]
    size_px: tuple[int, int] | None = None  # that the marks were made on

    @property
    def is_field(self) -> bool:
        """Whether all its cells of interest are marked, so that the rest is background."""
        return self.size_px is not None


@dataclass(frozen=True)
class Part:
    """A case's images in one domain. Usually a case has only one part."""

    case: str
    domain: str
    sources: tuple[Source, ...]
    tumour: str = ""
    scanner: str = ""

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(mark.label for source in self.sources for mark in source.marks)


@dataclass(frozen=True)
class CropCohort:
    name: str
    parts: tuple[Part, ...]  # in order of case and domain
    synthetic: bool

    @cached_property
    def domains(self) -> tuple[str, ...]:
        return tuple(sorted({part.domain for part in self.parts}))
