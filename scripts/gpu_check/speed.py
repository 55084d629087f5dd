"""The paper's U-Net beside a plain Lightning loop, and what follows for the whole protocol."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.training import Fit, Job, fit_ours, fit_plain, synthetic_job

from scanvar_runner.actions.estimate import duration
from scanvar_runner.actions.sweep import plan_sweep
from scanvar_runner.cli.arguments import as_overrides
from scanvar_runner.cli.composing import command_from
from scanvar_runner.engine.gpus import free_memory
from scanvar_runner.engine.step import upstream
from scanvar_runner.segmentation.plan.training import Train
from scanvar_runner.segmentation.regimes import Budget

_SCANS = 400  # in the paper's cohort
_SLIDES = 64  # that one of its folds trains on


class Timing(NamedTuple):
    start_s: float  # beyond the work of the first epoch: set-up, and any compiling
    epoch_s: float
    image_s: float  # counted as in `Protocol.images`


class _Enough(Exception):
    pass


class Protocol(NamedTuple):
    budget: Budget
    trainings: int
    images: float  # over all epochs; a validation image counts as a third
    scans: int


def protocol(*settings: str) -> Protocol:
    command = command_from(as_overrides(["study=paper", "budget=paper", *settings]))
    sweep = plan_sweep(command, command.task.session(command.request).data)
    trainings = [step for step in upstream(sweep.goals) if isinstance(step, Train)]
    budget = next(one.experiment.budget for one in sweep.distinct if one.experiment.learns)
    images = sum(step.images_seen for step in trainings)
    return Protocol(budget, len(trainings), images, len(sweep.data.cohort.scans))


def plain_image_s(budget: Budget, folder: Path, seconds: float) -> float:
    return _timed(fit_plain, _job(budget, folder), seconds).image_s


def _job(budget: Budget, folder: Path) -> Job:
    sizes = budget.width, budget.input_px, budget.epochs, budget.learning_rate
    return synthetic_job(folder, _SLIDES, *sizes)


def report(out: Path, size: Sequence[str], seconds: float) -> Iterator[str]:
    """`out` has the demo, on which the protocol is planned and from which it is scaled up."""
    budget, trainings, images, scans = protocol(*size, f"out={out}")
    # The plain loop goes first, or it would inherit our settings of cuDNN.
    plain, first, ours = (
        _timed(fit, _job(budget, out.parent), own_s)
        for fit, own_s in ((fit_plain, seconds), (fit_ours, 0), (fit_ours, seconds))
    )
    yield (
        f"At width {budget.width} and {budget.input_px} px we train on "
        f"{_SLIDES / ours.epoch_s:.1f} images a second, and a plain Lightning loop on "
        f"{_SLIDES / plain.epoch_s:.1f}: {plain.epoch_s / ours.epoch_s:.1f} times as many. Our "
        f"first training takes {first.start_s:.1f} s to start, and the next {ours.start_s:.1f} s."
    )
    images *= _SCANS / scans
    total_s = first.start_s + trainings * ours.start_s + images * ours.image_s
    yield (
        f"Projected for study=paper at budget={budget.name} on {_SCANS} scans: {duration(total_s)} "
        f"for its {trainings} trainings on {images:,.0f} images. Reading the slides is extra."
    )


def _timed(fit: Fit, job: Job, seconds: float) -> Timing:
    """Stops a whole training that many seconds after its first epoch, and not before its third."""
    ends = [time.perf_counter()]

    def on_epoch(_: object) -> None:
        ends.append(time.perf_counter())
        if len(ends) > 3 and ends[-1] - ends[1] > seconds:
            raise _Enough

    with suppress(_Enough):
        fit(replace(job, on_epoch=on_epoch))
    free_memory()
    epoch_s = (ends[-1] - ends[1]) / (len(ends) - 2)
    images = len(job.train) + len(job.validation) / 3
    return Timing(max(ends[1] - ends[0] - epoch_s, 0), epoch_s, epoch_s / images)
