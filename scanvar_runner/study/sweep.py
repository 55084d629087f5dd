"""All that one command computes: its experiments, and any surveys that its study adds."""

from dataclasses import dataclass

from scanvar_runner.errors import LackingData, NotApplicable, UserError
from scanvar_runner.study.baselines import baseline_of
from scanvar_runner.study.cells import Plan
from scanvar_runner.study.crop_plan import plan_crops
from scanvar_runner.study.crop_tasks import CropTasks
from scanvar_runner.study.plan import Planner
from scanvar_runner.study.scan_tasks import CohortTasks
from scanvar_runner.study.settings import CropExperiment, Experiment, Request
from scanvar_runner.study.surveys import Surveys, plan_agreement, plan_profiles, survey_goals
from scanvar_runner.study.task import Task

Data = CohortTasks | CropTasks


@dataclass(frozen=True)
class Sweep:
    plans: dict[str, Plan]  # by the names that the study gives them
    added: frozenset[str]  # of those names, the baselines that nobody asked for
    left_out: dict[str, str]  # the reason, by what is left out
    surveys: Surveys

    @property
    def distinct_plans(self) -> list[Plan]:
        return list({plan.identity.name: plan for plan in self.plans.values()}.values())

    @property
    def goals(self) -> list[Task]:
        scores = [goal for plan in self.distinct_plans for goal in plan.goals]
        return [*scores, *survey_goals(self.surveys)]


def plan_sweep(request: Request, data: Data) -> Sweep:
    """Every remedy brings its baseline. What does not apply is left out, with the reason."""
    plans, left_out = {}, {}
    baselines = _baselines(request)
    for name, experiment in (baselines | dict(request.experiments)).items():
        title = name if request.study else experiment.title
        try:
            plans[name] = _plan(experiment, request, data)
        except (NotApplicable, LackingData) as lack:
            is_optional = name in baselines or (request.study and experiment.needs != "nothing")
            if isinstance(lack, LackingData) and not is_optional:
                raise
            left_out[title] = str(lack)
        else:
            left_out |= {f"part of {title}": plans[name].left_out} if plans[name].left_out else {}
    if not plans:
        raise UserError(" ".join(dict.fromkeys(left_out.values())))
    if not any(plan.goals for plan in plans.values()):
        raise UserError(
            "There is nothing to score: the chosen folds and scanners have no annotated scan, and "
            "no slide on two scanners. Add annotations, or leave out fold=, source=, partner= and "
            "target=. action=check reads a cohort without scoring it."
        )
    surveys: Surveys = {}
    if request.study and isinstance(data, CohortTasks):
        surveys |= plan_agreement(data) if request.study.agreement else {}
        surveys |= plan_profiles(data) if request.study.profiles else {}
    return Sweep(plans, frozenset(baselines), left_out, surveys)


def _baselines(request: Request) -> dict[str, Experiment | CropExperiment]:
    """Those that the command does not have already."""
    added: dict[str, Experiment | CropExperiment] = {}
    for name, experiment in request.experiments.items():
        baseline = baseline_of(experiment)
        if baseline and baseline not in (*request.experiments.values(), *added.values()):
            added[f"{name} (baseline)"] = baseline
    return added


def _plan(experiment: Experiment | CropExperiment, request: Request, data: Data) -> Plan:
    if isinstance(data, CropTasks):
        assert isinstance(experiment, CropExperiment)
        return plan_crops(experiment, request.selection, data)
    assert isinstance(experiment, Experiment)
    return Planner(experiment, request, data).plan()
