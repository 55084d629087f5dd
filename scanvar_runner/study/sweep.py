"""All that one command computes: its experiments, and any surveys that its study adds."""

from dataclasses import dataclass

from scanvar_runner.errors import UserError
from scanvar_runner.study.plan import Plan, plan_experiments
from scanvar_runner.study.scan_tasks import CohortTasks
from scanvar_runner.study.settings import Request
from scanvar_runner.study.surveys import Surveys, plan_agreement, plan_profiles, survey_goals
from scanvar_runner.study.task import Task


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


def plan_sweep(request: Request, data: CohortTasks) -> Sweep:
    plans, left_out = plan_experiments(request, data)
    if not any(plan.goals for plan in plans.values()):
        raise UserError(
            "There is nothing to score: the chosen folds and scanners have no annotated scan, and "
            "no slide on two scanners. Add annotations, or leave out fold=, source=, partner= and "
            "target=. action=check reads a cohort without scoring it."
        )
    surveys: Surveys = {}
    if request.study and request.study.agreement:
        surveys |= plan_agreement(data)
    if request.study and request.study.profiles:
        surveys |= plan_profiles(data)
    return Sweep(plans, left_out, surveys)
