"""Time and disk for unfinished steps, from small samples on this machine. Nothing is stored."""

from collections.abc import Sequence

from scanvar_runner.actions.sweep import Sweep
from scanvar_runner.engine.runner import thread_count
from scanvar_runner.engine.step import Cost, Step

_ENTRY_BYTES = 16_000  # a record and compressed masks, in whole disk blocks
_START_UP_S = 5.0


def estimate(missing: Sequence[Step], sweep: Sweep) -> Cost:
    request, timed = sweep.command.request, dict[object, Cost]()
    seconds, size = _START_UP_S, 0.0
    for step in missing:
        cost = step.cost(request.hardware, timed)
        seconds += cost.seconds / (1 if step.runs_alone(request.hardware) else thread_count())
        size += cost.bytes + _ENTRY_BYTES
    return Cost(seconds, size)


def duration(seconds: float) -> str:
    if seconds > 48 * 3600:
        return f"{seconds / 86400:.0f} days"
    return f"{seconds / 3600:.1f} h" if seconds > 5400 else f"{seconds / 60:.1f} min"
