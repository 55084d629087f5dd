"""`action=plan`: what a run would compute and what is there already, without computing it."""

from collections import Counter, defaultdict

from scanvar_runner.actions import steps
from scanvar_runner.actions.session import open_session
from scanvar_runner.publish.console import say, show_table
from scanvar_runner.study.estimate import duration, estimate
from scanvar_runner.study.settings import Request
from scanvar_runner.study.sweep import plan_sweep
from scanvar_runner.study.task import upstream

_STATES = ("done", "running", "failed", "missing")


def perform(request: Request) -> None:
    session = open_session(request)
    sweep = plan_sweep(request, session.settled())
    session.describe()
    steps.describe_sweep(sweep)
    folder = session.folder
    goals = [*session.checks, *sweep.goals]
    missing = upstream(goals, stop=folder.store.has)
    states = defaultdict(lambda: "done", {task.key: folder.progress(task) for task in missing})

    rows = []
    for plan in sweep.distinct_plans:
        tasks = upstream(plan.goals)
        counts = [
            [states[task.key] for task in tasks if task.kind == "weights"],
            [states[task.key] for task in plan.goals],
        ]
        rows.append([plan.identity.name, *(f"{c.count('done')} of {len(c)}" for c in counts)])
    say()
    show_table(["experiment", "trainings done", "cells scored"], rows)

    by_kind: dict[str, Counter[str]] = defaultdict(Counter)
    for task in upstream(goals):
        by_kind["trainings" if task.kind == "weights" else task.kind][states[task.key]] += 1
    say("\nAll tasks, each counted once however many experiments share it:")
    show_table(
        ["task", "total", *_STATES],
        ([kind, n.total(), *(n[state] for state in _STATES)] for kind, n in by_kind.items()),
    )
    for task in missing:
        if states[task.key] == "failed":
            say(f"Failed: {task.title}; see {folder.log(task)}", "red")
    if not missing:
        say("\nNothing is left to compute.")
        return
    cost = estimate(missing, sweep, request)
    time = duration(cost.seconds)
    say(f"\nEstimate for the rest, as one job on this machine: {time}, {cost.bytes / 1e9:.2f} GB.")
