"""All that one command computes: its experiments, and what its study measures of the cohort."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from scanvar_runner.actions.command import Command, goals_of
from scanvar_runner.engine import needs, records, versions
from scanvar_runner.engine.keys import digest, plain
from scanvar_runner.engine.records import ExperimentRecord, StudyRecord
from scanvar_runner.engine.step import Step, upstream
from scanvar_runner.errors import LackingData, NotApplicable, UserError
from scanvar_runner.plugins import outside_code
from scanvar_runner.study.experiment import Experiment, Identity, identify
from scanvar_runner.study.plan import Descriptives, Plan
from scanvar_runner.study.request import TWIN, StudySettings
from scanvar_runner.study.session import CohortData, Session
from scanvar_runner.views.console import say
from scanvar_runner.views.results import version_of
from scanvar_runner.views.wording import one_line


@dataclass(frozen=True)
class Planned:
    experiment: Experiment
    identity: Identity
    plan: Plan
    is_added: bool  # it is a baseline that nobody asked for


@dataclass(frozen=True)
class Sweep:
    command: Command
    data: CohortData
    by_name: dict[str, Planned]  # by the names that the study gives them
    left_out: dict[str, str]  # the reason, by what is left out
    descriptives: Descriptives

    @property
    def distinct(self) -> list[Planned]:
        return list({one.identity.name: one for one in self.by_name.values()}.values())

    @property
    def goals(self) -> list[Step]:
        return [*(g for one in self.distinct for g in one.plan.goals), *goals_of(self.descriptives)]

    def describe(self) -> None:
        budgets = [plain(one.experiment.budget) for one in self.distinct if one.experiment.learns]
        sizes = (f"budget={b['name']}: {self.command.task.budget_sizes(b)}." for b in budgets)
        for text in dict.fromkeys(sizes):
            say(text)
        for name, reason in self.left_out.items():
            say(f"Left out {name}: {reason}", "yellow")

    def save(self, session: Session, checks: Collection[str]) -> list[ExperimentRecord]:
        """The session has the cohort as it was listed, and the sweep as it is after screening.

        `checks` are the keys of all that went into reading the cohort.
        """
        saved, listed, shared = [], session.data, session.versions()
        columns = session.columns()
        for one in self.distinct:
            own = list(versions.of_files(one.experiment))
            versions.note(session.folder, [*own, *map(version_of, one.plan.metrics)])
            tested = [cell for cell in one.plan.cells if not cell.is_validation]
            trainings = (training for cell in one.plan.cells for training in cell.trainings)
            record = ExperimentRecord(
                name=one.identity.name,
                settings=one.identity.settings,
                statistics=plain(session.request.statistics),
                synthetic=listed.cohort.synthetic,
                cohort_content=listed.content,
                patients=self.data.patients,
                left_out=sorted(listed.patients.keys() - self.data.patients.keys()),
                versions=shared + own,
                needs=one.experiment.needs,
                cells=[cell.row for cell in tested],
                artefacts=one.identity.settings.get("artefacts", "remove"),
                trainings={t.key: {"title": t.title} | asdict(t.place) for t in trainings},
                metrics=plain(one.plan.metrics),
                code=outside_code(self.command.task),
                columns=columns,
                warnings=session.warnings,
                model=one.experiment.model,
            )
            asked = [row for row, cell in zip(record.cells, tested, strict=True) if cell.selected]
            steps = upstream(step for cell in tested for step in cell.goals)
            needs.save(session.folder, record.name, [*checks, *(step.key for step in steps)])
            records.save_experiment(session.folder, record, asked, is_added=one.is_added)
            saved.append(record)
        for experiment, given in self.given_names.items():
            records.save_naming(session.folder, experiment, records.Naming(given))
        return saved

    @property
    def given_names(self) -> dict[str, str]:
        """By id. A baseline or twin that only came along keeps its own, since others share it."""
        request = self.command.request
        return {
            one.identity.name: one_line(
                request.name and f"{request.name} {entry if request.study else ''}"
            )
            for entry, one in self.by_name.items()
            if request.name is not None and not (one.is_added or entry.endswith(TWIN))
        }

    def save_study(self, study: StudySettings) -> StudyRecord:
        names = {short: one.identity.name for short, one in self.by_name.items()}
        budgets = (
            f"-{one.experiment.budget.name}" for one in self.distinct if one.experiment.learns
        )
        tables = {
            title: plain(own) | {"experiments": [names[n] for n in own.experiments if n in names]}
            for title, own in (study.tables or {}).items()
        }
        validation = {
            one.identity.name: [cell.row for cell in one.plan.cells if cell.is_validation]
            for one in self.distinct
            if study.recommend and not one.experiment.probe
        }
        name = f"study-{study.name}{next(budgets, '')}-{digest(names)[:8]}"
        record = StudyRecord(name, {full: own for own, full in names.items()}, tables, validation)
        records.save_study(self.command.folder, record)
        return record


def plan_sweep(command: Command, data: CohortData) -> Sweep:
    """Every remedy brings its baseline. What does not apply is left out, with the reason."""
    task, request = command.task, command.request
    planned, left_out, added = {}, {}, dict[str, Experiment]()
    for name, experiment in request.experiments.items():
        baseline = experiment.baseline()
        if baseline and baseline not in (*request.experiments.values(), *added.values()):
            added[f"{name} (baseline)"] = baseline
    for name, experiment in (added | dict(request.experiments)).items():
        about = {"task": task.name, "groups": plain(experiment.groups)}
        title = name if request.study else records.title_of(about)
        try:
            plan = task.plan(experiment, request, data)
        except (NotApplicable, LackingData) as lack:
            is_optional = name in added or (request.study and experiment.needs != "nothing")
            if isinstance(lack, LackingData) and not is_optional:
                raise
            left_out[title] = str(lack)
            continue
        experiment, inputs = (_settled(own, plan) for own in (experiment, request.inputs))
        identity = identify(task.name, experiment, inputs, data.cohort.name)
        planned[name] = Planned(experiment, identity, plan, name in added)
        left_out |= {f"part of {title}": plan.left_out} if plan.left_out else {}
    if not planned:
        raise UserError(" ".join(dict.fromkeys(left_out.values())))
    if not any(one.plan.goals for one in planned.values()):
        raise UserError(
            "There is nothing to score: the chosen folds and scanners have no annotated scan, and "
            "no slide on two scanners. Add annotations, or leave out fold=, source=, partner= and "
            "target=. action=check reads a cohort without scoring it."
        )
    return Sweep(command, data, planned, left_out, task.descriptives(request, data))


def _settled(settings: Any, plan: Plan) -> Any:
    own = {f.name: plan.settled[f.name] for f in fields(settings) if f.name in plan.settled}
    return replace(settings, **own) if own else settings
