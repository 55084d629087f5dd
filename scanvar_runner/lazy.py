"""A sequence that holds nothing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Loaded(Sequence[U], Generic[T, U]):
    """Items loaded as they are reached, so that a cohort is never in memory whole."""

    def __init__(self, items: Sequence[T], load: Callable[[T], U]) -> None:
        self._items, self._load = items, load

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._load(self._items[index])

    def __iter__(self) -> Iterator[U]:
        return map(self._load, self._items)
