"""Settings as plain JSON values, and their digests."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from typing import Any

from scanvar_runner.errors import UserError
from scanvar_runner.options import Choice, is_ours
from scanvar_runner.plugins import code_of, named_files, refuse_changed_files, resolved

_GIVEN = "_given_settings"


def plain(value: Any, special: Callable[[Any], str | None] | None = None) -> Any:
    """Dataclasses and collections as dicts and lists.

    For the key of a step, `special` may name a value instead, and each choice adds its version.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if special and (name := special(value)) is not None:
        return name
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Choice) or is_dataclass(value):
        own = {
            entry.metadata.get("stored_as", entry.name): getattr(value, entry.name)
            for entry in (fields(value) if is_dataclass(value) else ())
            if _is_keyed(entry, value)
        }
        if isinstance(value, Choice):
            own = _identified(value, own)
            own |= {"version": value.version} if special and _is_revised(value) else {}
        return plain(own, special)
    if isinstance(value, Mapping):
        return {name: plain(item, special) for name, item in value.items()}
    return [plain(item, special) for item in value]


def _is_revised(choice: Choice) -> bool:
    return isinstance(choice.version, int) and choice.version > 1


def remember_settings(choice: Choice, given: Mapping[str, Any]) -> None:
    """A lab's class may take settings in an `__init__` of its own, and not as fields."""
    object.__setattr__(choice, _GIVEN, (dict(given), named_files(given)))


def _identified(choice: Choice, settings: dict[str, Any]) -> dict[str, Any]:
    kind: Any = type(choice)
    if is_ours(kind.__module__):
        return {"kind": kind.__name__} | settings
    given, files = getattr(choice, _GIVEN, ({}, {}))
    declared: set[str] = {entry.name for entry in fields(choice)} if is_dataclass(choice) else set()
    settings = {name: v for name, v in given.items() if name not in declared} | settings
    for name in settings.keys() & {"kind", "origin"}:
        raise UserError(f"{kind.__name__} has a setting named {name}, which is taken. Rename it.")
    traits = {name: getattr(choice, name) for name in choice.traits}
    origin = {"code": code_of(kind), "files": files, "traits": traits, "given": sorted(given)}
    return settings | {"kind": f"{kind.__module__}.{kind.__qualname__}", "origin": origin}


def choice_name(recorded: Mapping[str, Any]) -> str:
    """Our class's name, or the full name of a lab's class or function."""
    return recorded["plugin"]["target"] if recorded.get("plugin") else recorded["kind"]


def trait(recorded: Mapping[str, Any], name: str, base: type) -> Any:
    """Of a stored choice, without running or even finding a lab's code."""
    if "origin" in recorded:
        return recorded["origin"]["traits"][name]
    return getattr(Choice.kinds.get(recorded["kind"], base), name)


def _is_keyed(entry: Field[Any], owner: Any) -> bool:
    if "added" in entry.metadata:
        return getattr(owner, entry.name) != entry.default
    return "unkeyed" not in entry.metadata


def from_plain(value: Any) -> Any:
    """Undoes `plain` as far as that takes: other settings check and convert their own fields."""
    if not isinstance(value, dict):
        return value
    values = {name: v if name == "arguments" else from_plain(v) for name, v in value.items()}
    if not isinstance(kind := values.get("kind"), str):
        return values
    if origin := values.get("origin"):
        given = {name: values[name] for name in origin["given"] if name in values}
        refuse_changed_files(kind, given, origin["files"])
        remember_settings(made := resolved(kind, origin["code"])(**given), given)
        return made
    if kind not in Choice.kinds:
        raise UserError(f"The experiment used a class {kind}. Give its config to this command too.")
    del values["kind"]
    return Choice.kinds[kind](**values)


def digest(value: Any) -> str:
    """Of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
