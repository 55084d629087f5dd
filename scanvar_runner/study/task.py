"""A unit of work, whose result is stored under a key made from all that decides it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from scanvar_runner.learning.hardware import Hardware
from scanvar_runner.options import load_modules
from scanvar_runner.study.keys import digest, plain

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Result:
    facts: dict[str, Any]  # JSON values
    arrays: Mapping[str, "np.ndarray"] = field(default_factory=dict)


class Workspace(Protocol):
    """What a running task may use."""

    hardware: Hardware
    checkpoint_every_s: float

    def load(self, task: "Task") -> Result: ...

    def facts(self, task: "Task") -> dict[str, Any]: ...

    def check_stopped(self) -> None:
        """Raises if the run is ending. Long tasks call it often."""

    def checkpoint(self, task: "Task") -> Path: ...

    def report(self, task: "Task", share_done: float, curves: list[dict[str, float]]) -> None: ...


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """Its fields make its key, and those that hold tasks are what it needs."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when the same fields would give another result
    imports: ClassVar[tuple[str, ...]] = ()  # our modules that it loads only when it runs

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    def effort(self) -> float:
        """Roughly its seconds on a laptop, to weigh tasks against each other in the progress."""
        return 0.02

    def runs_alone(self, hardware: Hardware) -> bool:
        """Whether it takes the GPU or all cores. Other tasks run side by side, in threads."""
        return False

    def load_modules(self) -> None:
        load_modules(self.imports, (getattr(self, entry.name) for entry in fields(self)))

    @abstractmethod
    def run(self, work: Workspace) -> Result: ...

    @cached_property
    def settings(self) -> dict[str, Any]:
        return plain(self, lambda v: v.key if isinstance(v, Task) and v is not self else None)

    @cached_property
    def key(self) -> str:
        return f"{self.kind}/{digest([self.kind, self.version, self.settings])}"

    @property
    def file_name(self) -> str:
        return self.key.replace("/", "-")

    @cached_property
    def needs(self) -> tuple["Task", ...]:
        return tuple(_tasks_in(getattr(self, entry.name) for entry in fields(self)))


def upstream(goals: Iterable[Task], stop: Callable[[Task], bool] = lambda _: False) -> list[Task]:
    """The goals and all that they need, each once and after its needs, short of any `stop`."""
    seen: set[str] = set()
    ordered = []

    def visit(tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.key not in seen:
                seen.add(task.key)
                if not stop(task):
                    visit(task.needs)
                    ordered.append(task)

    visit(goals)
    return ordered


def _tasks_in(values: Iterable[Any]) -> Iterator[Task]:
    for value in values:
        if isinstance(value, Task):
            yield value
        elif isinstance(value, tuple):
            yield from _tasks_in(value)


@dataclass(frozen=True)
class Place:
    """Where a task stands in a sweep. Its data say the same, so this is not in its key."""

    source: str
    partner: str
    fold: int
