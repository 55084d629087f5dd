"""Time and disk for unfinished tasks, from a few real steps on this machine. Nothing is stored."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scanvar_runner.errors import UserError
from scanvar_runner.study.crop_tasks import CutCrops
from scanvar_runner.study.reading import ReadOverview
from scanvar_runner.study.runner import thread_count
from scanvar_runner.study.settings import Request
from scanvar_runner.study.sweep import Sweep
from scanvar_runner.study.task import Task, upstream
from scanvar_runner.study.training import Training

_ENTRY_BYTES = 16_000  # a record and compressed masks, in whole disk blocks
_START_UP_S = 5.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: float


def estimate(missing: Sequence[Task], sweep: Sweep, request: Request) -> Cost:
    threads = thread_count()
    # MLflow holds a copy of the weights under each experiment that uses them.
    unprobed = (plan for plan in sweep.distinct_plans if not plan.experiment.probe)
    copies = Counter(task.key for plan in unprobed for task in upstream(plan.goals))
    samples: dict[object, Cost] = {}
    seconds, size = _START_UP_S, 0.0
    for task in missing:
        if isinstance(task, Training):
            shape = repr(task.blueprint), task.schedule.batch_size
            step = samples[shape] = samples.get(shape) or _image_cost(task, request)
            held = 1 + request.mlflow.enabled * copies[task.key]
            cost = Cost(step.seconds * task.images_seen, step.bytes * held)
        elif isinstance(task, ReadOverview):
            scanner = task.scan.scanner
            cost = samples[scanner] = samples.get(scanner) or _reading_cost(task)
        elif isinstance(task, CutCrops):
            crops = task.part.counts.total() * (1 + task.background_share)
            cost = Cost(task.effort, crops * task.side_px**2 * 3)
        else:
            cost = Cost(task.effort, 0)
        seconds += cost.seconds / (1 if task.runs_alone(request.hardware) else threads)
        size += cost.bytes + _ENTRY_BYTES
    return Cost(seconds, size)


def duration(seconds: float) -> str:
    if seconds > 48 * 3600:
        return f"{seconds / 86400:.0f} days"
    return f"{seconds / 3600:.1f} h" if seconds > 5400 else f"{seconds / 60:.1f} min"


def _image_cost(task: Training, request: Request) -> Cost:
    from scanvar_runner.learning.pace import seconds_per_image

    request.hardware.take_cores(task.blueprint)
    network = task.blueprint.build(seed=None)
    size = sum(value.nbytes for value in network.state_dict().values())
    batch = max(2, task.schedule.batch_size)
    return Cost(seconds_per_image(network, task.blueprint.input_px, batch, request.hardware), size)


def _reading_cost(task: ReadOverview) -> Cost:
    task.load_modules()
    started = time.perf_counter()
    try:
        arrays = task.read().arrays
    except UserError as error:
        raise UserError(f"{task.scan.place}: {error}") from error
    return Cost(time.perf_counter() - started, sum(array.nbytes for array in arrays.values()))
