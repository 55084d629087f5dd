"""All that one command computes: its experiments, and any surveys that its study adds."""

from dataclasses import dataclass

from scanvar_runner.errors import LackingData, UserError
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
    left_out: dict[str, str]  # the reason, by the same names
    surveys: Surveys

    @property
    def distinct_plans(self) -> list[Plan]:
        return list({plan.identity.name: plan for plan in self.plans.values()}.values())

    @property
    def goals(self) -> list[Task]:
        scores = [goal for plan in self.distinct_plans for goal in plan.goals]
        return [*scores, *survey_goals(self.surveys)]


def plan_sweep(request: Request, data: Data) -> Sweep:
    """A study that recommends leaves out, with the reason, what the lab lacks data for."""
    plans, left_out = {}, {}
    for name, experiment in request.experiments.items():
        try:
            plans[name] = _plan(experiment, request, data)
        except LackingData as lack:
            if not (request.study and request.study.recommend) or experiment.needs == "nothing":
                raise
            left_out[name] = str(lack)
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
    return Sweep(plans, left_out, surveys)


def _plan(experiment: Experiment | CropExperiment, request: Request, data: Data) -> Plan:
    if isinstance(data, CropTasks):
        assert isinstance(experiment, CropExperiment)
        return plan_crops(experiment, request.selection, data)
    assert isinstance(experiment, Experiment)
    return Planner(experiment, request, data).plan()
