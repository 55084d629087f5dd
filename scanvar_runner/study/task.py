"""A task: one kind of question about a cohort, such as how well a method segments it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from scanvar_runner.colour import plugged as colour
from scanvar_runner.errors import UserError
from scanvar_runner.plugins import Plugin
from scanvar_runner.study.experiment import Experiment, Groups
from scanvar_runner.study.plan import Descriptives, Plan
from scanvar_runner.study.request import Request, StudySettings
from scanvar_runner.study.session import Session
from scanvar_runner.views.presenter import Presenter


class Task(Presenter):
    """`task=NAME` reads `task/NAME.yaml`, whose `task._target_` names a subclass.

    That sets `name`, `session` and `tables`, and writes `plan` and `tabulate`. It keeps no state,
    and imports heavy libraries only inside its methods, so that a cached rerun stays quick.
    """

    session: ClassVar[type[Session]]  # opens and checks its kind of cohort
    experiment: ClassVar[type[Experiment]] = Experiment  # its settings
    methods: ClassVar[type | tuple[type, ...]] = ()  # what its options of `method` derive from
    untrained_method: ClassVar[str] = ""  # one to suggest where training would take days
    # Its own options of `action`, each as "module:function". The function takes a `Command`.
    actions: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def plan(self, experiment: Any, request: Request, data: Any) -> Plan:
        """The cells of one experiment, from its session's `data`. It reads and computes nothing.

        Raise `NotApplicable` or `LackingData` for an experiment that a study should leave out.
        """

    def descriptives(self, request: Request, data: Any) -> Descriptives:
        """What a study measures of the cohort itself, beside its experiments."""
        return {}

    def settings(self, values: dict[str, Any], groups: Groups) -> None:
        """Change the config's `values` in place, before the experiment's fields take theirs."""

    def plugged(self, key: str, target: Any, plugin: Plugin) -> Any:
        """What stands in an experiment for an ordinary class or function at `key` in the config."""
        if key in ("probe", "normalisation"):
            return colour.plugged(key, plugin)
        raise UserError(f"{key}._target_={plugin.target} must be a subclass of one of ours.")

    def refuse(self, request: Request) -> None:
        """Raise a `UserError` for settings that are valid one by one, but cannot be run."""
        if request.study and request.study != StudySettings(request.study.name):
            raise UserError(f"With task={self.name}, a study has only a name and experiments.")
