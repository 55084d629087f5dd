"""Parts of a config as checked objects, with any mistake named by its key."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hydra.utils import get_class
from omegaconf import OmegaConf
from pydantic import ValidationError

from scanvar_runner.errors import UserError

T = TypeVar("T")


def built(value: Any, key: str) -> Any:
    """Each mapping that names a `_target_` class as an object of it; an empty one as None."""
    if not isinstance(value, dict):
        return value
    fields = {name: built(v, f"{key}.{name}") for name, v in value.items() if name != "_target_"}
    if "_target_" in value:
        return checked(get_class(value["_target_"]), fields, f"{key}.")
    return fields or None


def checked(kind: Callable[..., T], values: Mapping[str, Any], prefix: str = "") -> T:
    try:
        return kind(**values)
    except ValidationError as error:
        mistake = error.errors()[0]
        key = prefix + ".".join(part for part in mistake["loc"] if isinstance(part, str))
        if mistake["type"] == "unexpected_keyword_argument":
            raise UserError(
                f"There is no option named {key}. With task= and method=, --help lists them."
            ) from None
        cause = mistake["msg"].replace("Input", "it", 1).removeprefix("Value error, ")
        raise UserError(f"{key}={mistake['input']} cannot be used: {cause}.") from None


def resolved(config: Any) -> dict[str, Any]:
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return values


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
