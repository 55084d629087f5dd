"""`action=run`: from slides to tables and MLflow."""

from collections import Counter
from collections.abc import Sequence

from scanvar_runner.actions import steps
from scanvar_runner.errors import UserError
from scanvar_runner.publish import terminal
from scanvar_runner.publish.console import errors, say
from scanvar_runner.publish.progress import ProgressDisplay
from scanvar_runner.segmentation.methods import Network
from scanvar_runner.study import records
from scanvar_runner.study.plan import Plan, plan_experiments
from scanvar_runner.study.settings import Request
from scanvar_runner.study.task import upstream


def perform(request: Request) -> None:
    study = steps.open_study(request)
    plans = plan_experiments(request, study.data)
    goals = [goal for plan in plans for goal in plan.goals]
    steps.describe_cohort(study.data.cohort)
    if not goals:
        raise UserError(
            "No annotated slide is in the chosen folds and scanners, so there is nothing to "
            "score. Choose others, or leave fold=, source=, partner= and target= out."
        )
    _describe_budget(plans)

    runner = study.runner()
    missing = runner.missing([*study.data.goals, *goals])
    if any(task.kind == "weights" for task in missing):
        say("Running on {device}, training in {precision}.".format_map(request.hardware.describe()))
    with ProgressDisplay(missing) as display:
        runner.watchers = [display]
        steps.read_cohort(study, runner)
        with study.folder.records_lock():
            for plan in plans:
                records.save_experiment(study.folder, plan, study.data, request.statistics)
        failures = runner.run(goals)

    results, fault = steps.publish(request, study.folder)
    by_name = {result.record.name: result for result in results}
    terminal.show_results([by_name[plan.identity.name] for plan in plans if plan.goals])
    ours = {plan.identity.name for plan in plans}
    for name, result in by_name.items():
        if name not in ours and result.status == "outdated":
            say(f"{name} ran before the cohort's files changed. Repeat it.", "yellow")
    computed = Counter(task.kind for task in runner.computed)
    trainings = sum(task.kind == "weights" for task in upstream(goals))
    say(
        f"Computed {computed.total()} results and reused the rest"
        + (f"; trained {computed['weights']} of {trainings} networks." if trainings else ".")
    )
    steps.show_where(request, study.folder, fault)
    if fault:
        say(f"Warning: {fault}", "yellow", errors)
    steps.refuse_on_failures(failures)


def _describe_budget(plans: Sequence[Plan]) -> None:
    for budget in dict.fromkeys(plan.experiment.budget for plan in plans):
        learns = any(isinstance(plan.experiment.method, Network) for plan in plans)
        sizes = f"width {budget.width}, {budget.input_px} px, {budget.epochs} epochs"
        say(f"budget={budget.name}: {sizes if learns else 'nothing is trained'}.")
