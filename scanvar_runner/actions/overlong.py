"""Stops a first command from starting weeks of training on a CPU."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from scanvar_runner.errors import UserError
from scanvar_runner.publish.console import say
from scanvar_runner.study.estimate import duration, estimate
from scanvar_runner.study.scan_tasks import CohortTasks
from scanvar_runner.study.settings import Request
from scanvar_runner.study.sweep import Data, Sweep, plan_sweep
from scanvar_runner.study.task import Task, upstream
from scanvar_runner.study.training import Training

LONGEST_S = 12 * 3600
_WORTH_TIMING_S = 1200  # of nominal effort; no CPU is so slow that less would pass the limit
_TRAINING = ("budget", "method", "regime", "study", "encoder", "partner")


def refuse_overlong(request: Request, data: Data, missing: Sequence[Task], sweep: Sweep) -> None:
    """Whoever names a budget has chosen to wait."""
    unchosen = (plan for plan in sweep.distinct_plans if plan.experiment.quicker_budget)
    keys = {task.key for plan in unchosen for task in upstream(plan.goals)} if missing else set()
    effort = sum(task.effort for task in missing if isinstance(task, Training) and task.key in keys)
    if effort <= _WORTH_TIMING_S or request.hardware.torch_device().type != "cpu":
        return
    if (seconds := estimate(missing, sweep, request).seconds) <= LONGEST_S:
        say(f"On this CPU that will take about {duration(seconds)}; budget=quick is far quicker.")
        return

    quicker = {
        name: replace(one, budget=one.quicker_budget or one.budget)  # type: ignore[arg-type]
        for name, one in request.experiments.items()
    }
    quick = plan_sweep(replace(request, experiments=quicker), data)
    done = {task.key for task in upstream(sweep.goals)} - {task.key for task in missing}
    quick_s = estimate(upstream(quick.goals, lambda task: task.key in done), quick, request).seconds
    offers = {
        f"A small network, in about {duration(quick_s)}": _command(
            request, ("budget",), "budget=quick"
        )
    }
    if isinstance(data, CohortTasks):
        offers["No training"] = _command(request, _TRAINING, "method=hac")
    budget = next(iter(request.experiments.values())).budget.name.removesuffix("-modified")
    offers["This run, on a GPU or however long it takes"] = _command(
        request, (), f"budget={budget}"
    )
    raise UserError(
        f"There is no usable GPU, and on this CPU the run would take about {duration(seconds)}. "
        "Nothing was trained. Choose one:\n"
        + "\n".join(f"  {what}:\n    {command}" for what, command in offers.items())
    )


def _command(request: Request, dropped: tuple[str, ...], added: str) -> str:
    """The user's own, less some groups and their settings, and less Hydra's needless quotes."""
    kept = (
        re.sub(r"'([\w./-]+)'", r"\1", argument)
        for argument in request.arguments
        if not argument.lstrip("+~").startswith(dropped) and argument != "budget=auto"
    )
    typed = (re.sub(r"^(scanner|study)_file=", r"\1=", argument) for argument in kept)
    return shlex.join(["scanvar-run", *typed, added])
