"""`action=run`: from slides to tables, the report and MLflow."""

from collections import Counter

from scanvar_runner.actions import steps
from scanvar_runner.actions.overlong import refuse_overlong
from scanvar_runner.actions.session import Session, open_session
from scanvar_runner.cohort.problems import listing
from scanvar_runner.files import write_json
from scanvar_runner.publish.console import say, show_table
from scanvar_runner.publish.live import LiveCurves
from scanvar_runner.publish.recommendation import recommend, validation_figures
from scanvar_runner.publish.results import Results
from scanvar_runner.publish.tables import refresh_tables
from scanvar_runner.publish.terminal import show_recommendation, show_results
from scanvar_runner.publish.tracking import Tracker
from scanvar_runner.study import records, versions
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.normalising import FitCalibration
from scanvar_runner.study.records import ExperimentRecord
from scanvar_runner.study.runner import Runner
from scanvar_runner.study.settings import Request
from scanvar_runner.study.sweep import Data, Sweep, plan_sweep
from scanvar_runner.study.task import Task, upstream
from scanvar_runner.study.training import Training


def perform(request: Request) -> None:
    session = open_session(request)
    folder, data = session.folder, session.data
    sweep = plan_sweep(request, data)
    session.describe()
    steps.describe_sweep(sweep)
    missing = upstream(sweep.goals, stop=folder.store.has)
    _prepare(sweep, missing, request)

    with steps.working(session, sweep.goals) as runner:
        # Only now is it known which scans match, and which registrations hold.
        if (settled := session.settled()) is not data:
            sweep = plan_sweep(request, settled)
        missing = runner.missing(sweep.goals)
        refuse_overlong(request, settled, missing, sweep)
        saved = _save(session, settled, sweep)
        study = request.study and records.save_study(folder, request.study, sweep.plans)
        if request.shard_note:
            write_json(
                request.shard_note,
                {"out": str(folder.root), "experiments": [record.name for record in saved]},
            )
        if missing:
            refresh_tables(folder)  # so that if we are killed, they say that work is unfinished
        with LiveCurves(Tracker(folder, request.mlflow), saved) as live:
            runner.watchers = [*runner.watchers, live]
            failures = runner.run(sweep.goals)
    steps.save_surveys(session, sweep.surveys, runner)
    results = refresh_tables(folder)

    if not request.shard_note:
        steps.show_own_surveys(session, sweep.surveys)
        _show_results(sweep, results, folder)
        if study and (study.tables or study.validation):
            say(f"\nThe experiments of study {study.name}", "bold")
            show_table(["name", "experiment"], ((own, full) for full, own in study.names.items()))
            by_name = {result.record.name: result for result in results}
            advice = list(recommend(list(validation_figures(folder, study, by_name))))
            show_recommendation(advice)
            if study.validation and not advice:
                say("Nothing is recommended, as nothing was judged on a second scanner.", "yellow")
    _show_calibrations(sweep, folder)
    _show_work(sweep, runner)
    undrawn = steps.draw_report(request, folder)
    fault = steps.track(request, folder)
    if study and (study.tables or study.validation):
        say(f"The study's own tables: {folder.root / study.name}")
    steps.show_where(request, folder, undrawn, fault)
    steps.warn(undrawn, fault)
    steps.refuse_on_failures(failures)


def _save(session: Session, settled: Data, sweep: Sweep) -> list[ExperimentRecord]:
    added = {sweep.plans[name].identity.name for name in sweep.added & sweep.plans.keys()}
    saved, shared = [], session.versions()
    for plan in sweep.distinct_plans:
        versions.note(session.folder, own := list(versions.of_files(plan.experiment)))
        about = session.data, settled, session.request.statistics, shared + own
        is_added = plan.identity.name in added
        saved.append(records.save_experiment(session.folder, plan, *about, is_added=is_added))
    return saved


def _prepare(sweep: Sweep, missing: list[Task], request: Request) -> None:
    """A missing GPU or a mistyped encoder should stop the run now, and only once."""
    if any(isinstance(task, Training) for task in missing):
        say("Running on {device}, training in {precision}.".format_map(request.hardware.describe()))
    keys = {task.key for task in missing}
    unfinished = (p.experiment for p in sweep.distinct_plans if any(g.key in keys for g in p.goals))
    for experiment in {
        repr((e.method, e.trainer, getattr(e, "optimiser", None))): e for e in unfinished
    }.values():
        experiment.try_out()


def _show_results(sweep: Sweep, results: list[Results], folder: StudyFolder) -> None:
    own = [plan.identity.name for plan in sweep.distinct_plans if plan.goals]
    show_results(folder, results, own)
    outdated = [r.record.name for r in results if r.status == "outdated"]
    if stale := [name for name in outdated if name not in own]:
        say(
            f"Outdated, as their files have changed or are read otherwise: {listing(stale)}.",
            "yellow",
        )


def _show_calibrations(sweep: Sweep, folder: StudyFolder) -> None:
    """The worst, if any had to do without some of its slides."""
    tasks = (task for task in upstream(sweep.goals) if isinstance(task, FitCalibration))
    fits = [(r["facts"], task.title) for task in tasks if (r := folder.store.record(task.key))]
    if short := [fit for fit in fits if fit[0]["unregistered"]]:
        facts, title = min(short, key=lambda fit: fit[0]["slides"])
        say(
            f"{len(short)} calibrations left out slides that could not be registered; {title} "
            f"rests on {facts['slides']} and lost {facts['unregistered']}.",
            "yellow",
        )


def _show_work(sweep: Sweep, runner: Runner) -> None:
    computed = Counter(task.kind for task in runner.computed)
    trainings = [task for task in upstream(sweep.goals) if isinstance(task, Training)]
    new = computed[Training.kind]
    trained = f"; trained {new} of {len(trainings)} networks" if trainings else ""
    if (reused := sum(map(runner.folder.store.has, trainings)) - new) > 0:
        trained += f" and reused {reused}"
    say(f"Computed {computed.total()} results and reused the rest{trained}.")
