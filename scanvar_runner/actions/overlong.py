"""Stops a first command from starting weeks of training on a CPU."""

from collections.abc import Sequence
from dataclasses import replace

from scanvar_runner.actions.command import as_typed
from scanvar_runner.actions.estimate import duration, estimate
from scanvar_runner.actions.sweep import Sweep, plan_sweep
from scanvar_runner.engine.step import Step, upstream
from scanvar_runner.errors import UserError
from scanvar_runner.training.step import Training
from scanvar_runner.views.console import say

LONGEST_S = 12 * 3600
_WORTH_TIMING_S = 1200  # of nominal effort; no CPU is so slow that less would pass the limit
_TRAINING = ("budget", "method", "regime", "study", "encoder", "partner")


def refuse_overlong(sweep: Sweep, missing: Sequence[Step]) -> None:
    """Whoever names a budget has chosen to wait."""
    request = sweep.command.request
    unchosen = (one.plan for one in sweep.distinct if one.experiment.quicker_budget)
    keys = {step.key for plan in unchosen for step in upstream(plan.goals)} if missing else set()
    effort = sum(step.effort for step in missing if isinstance(step, Training) and step.key in keys)
    if effort <= _WORTH_TIMING_S or request.hardware.torch_device().type != "cpu":
        return
    if (seconds := estimate(missing, sweep).seconds) <= LONGEST_S:
        say(f"On this CPU that will take about {duration(seconds)}; budget=quick is far quicker.")
        return

    quicker = {
        name: replace(one, budget=one.quicker_budget or one.budget)
        for name, one in request.experiments.items()
    }
    quick = plan_sweep(
        replace(sweep.command, request=replace(request, experiments=quicker)), sweep.data
    )
    done = {step.key for step in upstream(sweep.goals)} - {step.key for step in missing}
    quick_s = estimate(upstream(quick.goals, lambda step: step.key in done), quick).seconds

    def instead(dropped: tuple[str, ...], added: str) -> str:
        kept = (own for own in request.arguments if not own.lstrip("+~").startswith(dropped))
        return as_typed([*(own for own in kept if own != "budget=auto"), added])

    offers = {
        f"A small network, in about {duration(quick_s)}": instead(("budget",), "budget=quick")
    }
    if method := sweep.command.task.untrained_method:
        offers["No training"] = instead(_TRAINING, f"method={method}")
    budget = next(iter(request.experiments.values())).budget.name.removesuffix("-modified")
    offers["This run, on a GPU or however long it takes"] = instead((), f"budget={budget}")
    raise UserError(
        f"There is no usable GPU, and on this CPU the run would take about {duration(seconds)}. "
        "Nothing was trained. Choose one:\n"
        + "\n".join(f"  {what}:\n    {command}" for what, command in offers.items())
    )
