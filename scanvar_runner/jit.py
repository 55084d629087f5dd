"""Loops as machine code, which other threads can run beside."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiler(**options: Any) -> Callable[[F], F]:
    """A decorator, with numba's options."""

    def compiled(function: F) -> F:
        dispatcher: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # there is nowhere to write, as in a read-only container
            dispatcher.enable_caching()
        return cast(F, dispatcher)

    return compiled
