"""Settings as plain JSON values, and their digests."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import Field, fields, is_dataclass
from typing import Any

from scanvar_runner.options import Choice


def plain(value: Any, special: Callable[[Any], str | None] = lambda _: None) -> Any:
    """Dataclasses and collections as dicts and lists; `special` may name a value instead."""
    if value is None or isinstance(value, str | int | float):
        return value
    if (name := special(value)) is not None:
        return name
    if is_dataclass(value):
        kind: dict[str, Any] = {"kind": type(value).__name__} if isinstance(value, Choice) else {}
        keyed = (entry.name for entry in fields(value) if _is_keyed(entry, value))
        return kind | {name: plain(getattr(value, name), special) for name in keyed}
    if isinstance(value, Mapping):
        return {name: plain(item, special) for name, item in value.items()}
    return [plain(item, special) for item in value]


def _is_keyed(entry: Field[Any], owner: Any) -> bool:
    if "added" in entry.metadata:
        return getattr(owner, entry.name) != entry.default
    return "unkeyed" not in entry.metadata


def from_plain(value: Any) -> Any:
    """Undoes `plain` as far as that takes: other settings check and convert their own fields."""
    if not isinstance(value, dict):
        return value
    values = {name: from_plain(item) for name, item in value.items()}
    return (
        Choice.kinds[values.pop("kind")](**values) if isinstance(value.get("kind"), str) else values
    )


def digest(value: Any) -> str:
    """Of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
