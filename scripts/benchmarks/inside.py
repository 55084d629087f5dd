"""Measurements from within a process of the product's. Its last line of output is the result."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.bench import peak_mb
from scanvar_runner.cli.main import main


def memory() -> float:
    """The peak of the command, in MB."""
    main()
    return peak_mb()


def networks() -> float:
    """Seconds in training steps with their augmentation, validation and prediction."""
    from scanvar_runner.training import loop, weights

    spent = []

    def metered(work: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            started = time.perf_counter()
            result = work(*arguments, **keywords)
            spent.append(time.perf_counter() - started)
            return result

        return run

    weights.applied = metered(weights.applied)
    loop.TrainingModule.optimizer_step = metered(loop.TrainingModule.optimizer_step)
    loop.TrainingModule.validation_loss = metered(loop.TrainingModule.validation_loss)
    main()
    return sum(spent)


def calls() -> list[float]:
    """Seconds for each call of the API. Each argument is a list of overrides, as JSON."""
    from scanvar_runner import api

    seconds = []
    for overrides in map(json.loads, sys.argv[1:]):
        started = time.perf_counter()
        api.run(*overrides)
        seconds.append(time.perf_counter() - started)
    return seconds


if __name__ == "__main__":
    measure = {"memory": memory, "networks": networks, "calls": calls}[sys.argv.pop(1)]
    print(json.dumps(measure()))
