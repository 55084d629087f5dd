"""Parts of a config as checked objects, with any mistake named by its key."""

from typing import Any

from omegaconf import OmegaConf

from scanvar_runner.engine.keys import remember_settings
from scanvar_runner.errors import UserError
from scanvar_runner.options import Choice, checked, is_ours
from scanvar_runner.plugins import Plugin, afresh
from scanvar_runner.study.task import Task


def built(value: Any, key: str, task: Task) -> Any:
    """Each mapping that names a `_target_` as an object; an empty one as None.

    Hydra's `instantiate` would call a lab's function, where the task has to wrap it for later.
    """
    if not isinstance(value, dict):
        return value
    given = {name: own for name, own in value.items() if name != "_target_"}
    fields = {name: built(own, f"{key}.{name}", task) for name, own in given.items()}
    if "_target_" not in value:
        return fields or None
    target = located(name := value["_target_"], key)
    if isinstance(target, type) and is_ours(target.__module__):
        return checked(target, fields, f"{key}.")
    if not (isinstance(target, type) and issubclass(target, Choice)):
        return task.plugged(key, target, Plugin(name, given))
    try:
        remember_settings(made := checked(target, fields, f"{key}."), fields)
    except TypeError as error:
        raise UserError(f"{key}._target_={name} cannot be made: {error}.") from None
    return made


def located(name: str, key: str) -> Any:
    try:
        return afresh(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{key}._target_={name} cannot be imported ({error}). Check its name, and that its "
            "folder is on PYTHONPATH."
        ) from None


def resolved(config: Any) -> dict[str, Any]:
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return values
