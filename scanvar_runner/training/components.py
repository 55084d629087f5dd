"""Objects that a config names by `_target_`. Planning needs them, so nothing here loads torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from scanvar_runner.errors import UserError

# As `options.UNKEYED`. That module needs pydantic, which a bare GPU machine lacks.
_UNKEYED = {"unkeyed": True}
_THREAD_SAFE = (
    "pytorch_lightning.callbacks.EarlyStopping",
    "pytorch_lightning.callbacks.GradientAccumulationScheduler",
    "pytorch_lightning.callbacks.LearningRateMonitor",
    "pytorch_lightning.loggers.CSVLogger",
)


@dataclass(frozen=True)
class Component:
    """A class with its arguments, of which each training makes an object of its own."""

    target: str
    arguments: Mapping[str, Any] = field(hash=False)
    source: str | None = None  # a digest of a user's module, so that editing it changes the keys
    # Gives the class with its arguments bound. One that is read back from a record has none.
    load: Callable[[], Any] | None = field(
        default=None, compare=False, repr=False, metadata=_UNKEYED
    )

    def factory(self) -> Any:
        """A `functools.partial` of the class. Calling this imports it."""
        assert self.load is not None
        try:
            return self.load()
        except Exception as error:
            raise self._unusable(error) from error

    def make(self, *positional: Any, **named: Any) -> Any:
        """A new object. `named` arguments replace those of the config."""
        factory = self.factory()
        try:
            return factory(*positional, **named)
        except Exception as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> UserError:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".:")
        return UserError(f"{self.target} cannot be made: {cause}. Check its name and arguments.")


def _adam() -> Any:
    import torch

    return torch.optim.Adam


ADAM = Component("torch.optim.Adam", {"weight_decay": 0.0}, load=_adam)


@dataclass(frozen=True)
class TrainerSettings:
    """The `trainer` block. Callbacks can change the weights, so they alone are keyed."""

    callbacks: tuple[Component, ...] = ()
    logger: Component | None = field(default=None, compare=False, metadata=_UNKEYED)
    profiler: Component | None = field(default=None, compare=False, metadata=_UNKEYED)
    # For their files. It is text, since a `Path` among settings is fingerprinted as an input.
    folder: str = field(default=".", compare=False, metadata=_UNKEYED)

    @property
    def components(self) -> list[Component]:
        return list(filter(None, (*self.callbacks, self.logger, self.profiler)))

    @property
    def is_thread_safe(self) -> bool:
        """Profilers are global, and unknown code may draw from torch's global generator."""
        return all(component.target in _THREAD_SAFE for component in self.components)

    @property
    def stops_early(self) -> bool:
        return any(callback.target.endswith("EarlyStopping") for callback in self.callbacks)


PLAIN_TRAINER = TrainerSettings()
