"""Frozen, checked settings: what a config group becomes once it has left the command line."""

import importlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, cast, dataclass_transform

import pydantic
from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from scanvar_runner.errors import UserError

T = TypeVar("T")

UNKEYED = {"unkeyed": True}  # metadata of a field that has no bearing on a result, such as a path
# Metadata of a setting that was added after a release. At its default it changes no name or key.
ADDED = {"added": True}
AS_BLUEPRINT = {"stored_as": "blueprint"}  # a field that has had another name keeps that in keys

Count = Annotated[int, Field(ge=1, strict=True)]
Whole = Annotated[int, Field(ge=0, strict=True)]
Seed = Annotated[Whole, Field(lt=2**63)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Share = Annotated[float, Field(gt=0, lt=1, strict=True)]


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("the lower end comes first")
    return ends


Range = Annotated[tuple[Positive, Positive], AfterValidator(_ascending)]

_CHECKS = ConfigDict(
    extra="forbid",
    allow_inf_nan=False,
    coerce_numbers_to_str=True,
    arbitrary_types_allowed=True,
    defer_build=True,
)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def options(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that refuses unknown names and values of the wrong type or range."""
    return cast(type[T], pydantic.dataclasses.dataclass(cls, frozen=True, config=_CHECKS))


def checked(kind: Callable[..., T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Settings as an object of an `@options` class, with any mistake named by its key."""
    try:
        return kind(**values)
    except ValidationError as error:
        mistake = error.errors()[0]
        key = prefix + ".".join(part for part in mistake["loc"] if isinstance(part, str))
        if mistake["type"] == "unexpected_keyword_argument":
            raise UserError(
                f"There is no option named {key}. With task= and method=, --help lists them."
            ) from None
        if mistake["type"] == "missing":
            raise UserError(f"{key} must be given.") from None
        cause = mistake["msg"].replace("Input", "it", 1).removeprefix("Value error, ")
        raise UserError(f"{key}={mistake['input']} cannot be used: {cause}.") from None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def taken(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """Removes the settings that are fields of a dataclass from `values`, and returns them."""
    return {entry.name: values.pop(entry.name) for entry in fields(kind) if entry.name in values}


class Choice:
    """One of several interchangeable kinds, so its class is a part of its settings.

    A subclass's fields are its settings, and go into the keys of its results. One from outside this
    package is known by its full name and a digest of its source, so an edit gives new results.
    """

    # Raise it when the same settings would give another result. Only our own classes need to.
    version: ClassVar[int] = 1
    imports: ClassVar[tuple[str, ...]] = ()  # modules that it loads only when it works
    traits: ClassVar[tuple[str, ...]] = ()  # class attributes that tables and figures show
    kinds: ClassVar[dict[str, type]] = {}  # by name. Study folders record these, so keep them

    def __init_subclass__(cls) -> None:
        if is_ours(cls.__module__) or cls.__name__ not in Choice.kinds:
            Choice.kinds[cls.__name__] = cls


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == __package__


def load_modules(names: Iterable[str], parts: Iterable[object]) -> None:
    """Those named, and those of the choices among `parts`. Ours go without the package's name.

    Call it before threads start: several that import one large library can break it.
    """
    chosen = (name for part in parts if isinstance(part, Choice) for name in part.imports)
    for name in (*names, *chosen):
        is_within = Path(__file__).with_name(name.partition(".")[0]).is_dir()
        importlib.import_module(f"{__package__}.{name}" if is_within else name)
