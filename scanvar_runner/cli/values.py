"""Parts of a config as checked objects, with any mistake named by its key."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from omegaconf import OmegaConf
from pydantic import ValidationError

from scanvar_runner.errors import UserError
from scanvar_runner.options import Choice, is_ours
from scanvar_runner.plugins import Plugin
from scanvar_runner.study.keys import remember_settings

T = TypeVar("T")


def built(value: Any, key: str) -> Any:
    """Each mapping that names a `_target_` class as an object of it; an empty one as None."""
    if not isinstance(value, dict):
        return value
    fields = {name: built(v, f"{key}.{name}") for name, v in value.items() if name != "_target_"}
    if "_target_" not in value:
        return fields or None
    target = _located(name := value["_target_"], key)
    if not (
        isinstance(target, type) and (issubclass(target, Choice) or is_ours(target.__module__))
    ):
        return _plugged(
            target, Plugin(name, {k: v for k, v in value.items() if k != "_target_"}), key
        )
    if is_ours(target.__module__):
        return checked(target, fields, f"{key}.")
    try:
        remember_settings(made := checked(target, fields, f"{key}."), fields)
    except TypeError as error:
        raise UserError(f"{key}._target_={name} cannot be made: {error}.") from None
    return made


def is_subclass(name: str, base: type) -> bool:
    """Of the method that a `_target_` names."""
    return isinstance(target := _located(name, "method"), type) and issubclass(target, base)


def _located(name: str, key: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{key}._target_={name} cannot be imported ({error}). Check its name, and that its "
            "folder is on PYTHONPATH."
        ) from None


def _plugged(target: Any, plugin: Plugin, key: str) -> Any:
    """An ordinary class or function, in the role that its config group gives it."""
    from scanvar_runner.colour import plugged as colour
    from scanvar_runner.segmentation import plugged as segmentation

    def takes(images: int) -> bool:
        try:
            inspect.signature(target).bind(*[None] * images, **plugin.arguments)
        except TypeError:
            return False
        return True

    is_class = isinstance(target, type)
    if key == "method" and takes(0) and (not is_class or hasattr(target, "state_dict")):
        return segmentation.PluggedNetwork(plugin)
    images = {"method": 1, "probe": 1, "normalisation": 2}.get(key)
    if images is None:
        raise UserError(f"{key}._target_={plugin.target} must be a subclass of one of ours.")
    if not takes(0 if is_class else images):
        raise UserError(
            f"{plugin.target}{inspect.signature(target)} does not fit the settings under {key}: "
            f"{', '.join(plugin.arguments) or 'none'}."
        )
    if key == "probe" and "strength" in plugin.arguments:
        return checked(
            colour.GradedPluggedProbe, {"plugin": plugin, "strength": plugin.arguments["strength"]}
        )
    roles = {"method": segmentation.PluggedSegmenter, "probe": colour.PluggedProbe}
    return roles.get(key, colour.PluggedNormaliser)(plugin=plugin)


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
