"""In what precision an experiment's networks ran. Its shards may have met unlike hardware."""

from collections.abc import Iterable, Sequence

from scanvar_runner.engine.needs import keys_in
from scanvar_runner.engine.store import Store
from scanvar_runner.rows import Row


def precisions(store: Store, weights: Iterable[str], goals: Sequence[Row]) -> list[str]:
    """Those of its trainings, and of its encoder's features if those differ among themselves."""
    trainings = _stored(store, weights)
    if features := _named(trainings, "features"):
        predictions = _stored(store, _named(goals, "prediction"))
        features |= _named([*goals, *predictions], "features")
    encoded = _recorded(_stored(store, features))
    return sorted(_recorded(trainings) | (encoded if len(encoded) > 1 else set()))


def _stored(store: Store, keys: Iterable[str]) -> list[Row]:
    return list(filter(None, map(store.record, keys)))


def _named(entries: Iterable[Row], kind: str) -> set[str]:
    """The keys of that kind that the entries were made from."""
    keys = keys_in([entry["settings"] for entry in entries])
    return {key for key in keys if key.startswith(f"{kind}/")}


def _recorded(entries: Iterable[Row]) -> set[str]:
    return {entry["facts"]["precision"] for entry in entries if "precision" in entry["facts"]}
