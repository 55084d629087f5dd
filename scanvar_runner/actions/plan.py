"""`action=plan`: what a run would compute and what is there already, without computing it."""

from collections import Counter, defaultdict

from scanvar_runner.actions.command import Command
from scanvar_runner.actions.estimate import duration, estimate
from scanvar_runner.actions.sweep import plan_sweep
from scanvar_runner.engine.step import upstream
from scanvar_runner.views.catalogue import Catalogue
from scanvar_runner.views.console import say, show_table

_STATES = ("done", "running", "failed", "missing")


def perform(command: Command) -> None:
    session = command.task.session(command.request)
    sweep = plan_sweep(command, session.screened())
    session.describe()
    sweep.describe()
    folder = session.folder
    goals = [*session.data.checks, *sweep.goals]
    missing = upstream(goals, stop=folder.store.has)
    states = defaultdict(lambda: "done", {step.key: folder.progress(step) for step in missing})

    # One that has neither run nor been named goes by its id, as nothing yet sets it apart.
    names, rows = Catalogue(folder).names | sweep.given_names, []
    for one in sweep.distinct:
        steps = upstream(one.plan.goals)
        counts = [
            [states[step.key] for step in steps if step.kind == "weights"],
            [states[step.key] for step in one.plan.goals],
        ]
        name = names.get(one.identity.name) or one.identity.name
        rows.append([name, *(f"{c.count('done')} of {len(c)}" for c in counts)])
    say()
    show_table(["experiment", "trainings done", "cells scored"], rows)

    by_kind: dict[str, Counter[str]] = defaultdict(Counter)
    for step in upstream(goals):
        by_kind["trainings" if step.kind == "weights" else step.kind][states[step.key]] += 1
    say("\nAll steps, each counted once however many experiments share it:")
    show_table(
        ["step", "total", *_STATES],
        ([kind, n.total(), *(n[state] for state in _STATES)] for kind, n in by_kind.items()),
    )
    for step in missing:
        if states[step.key] == "failed":
            say(f"Failed: {step.title}; see {folder.log(step)}", "red")
    if not missing:
        say("\nNothing is left to compute.")
        return
    cost = estimate(missing, sweep)
    time = duration(cost.seconds)
    say(f"\nEstimate for the rest, as one job on this machine: {time}, {cost.bytes / 1e9:.2f} GB.")
