"""`scanvar-run`, which then writes to the file named first how long its networks computed.

That is the processor time of their steps with augmentation, their validation and their
predictions, summed over threads. It suits networks that have one core each.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scanvar_runner.cli.main import main

spent: list[float] = []


def metered(work: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **keywords: Any) -> Any:
        started = time.thread_time()
        result = work(*arguments, **keywords)
        spent.append(time.thread_time() - started)
        return result

    return run


if __name__ == "__main__":
    from scanvar_runner.learning import loop, weights

    weights.applied = metered(weights.applied)
    loop.Learner.optimizer_step = metered(loop.Learner.optimizer_step)
    loop.Learner.validation_loss = metered(loop.Learner.validation_loss)
    file = Path(sys.argv.pop(1))
    main()
    file.write_text(str(sum(spent)))
