"""The tasks that a command knows: those in our `conf/task`, and the one that it names."""

from functools import cache
from importlib.resources import files

import yaml

from scanvar_runner.cli.values import located
from scanvar_runner.errors import UserError
from scanvar_runner.study.task import Task


@cache
def packaged() -> dict[str, Task]:
    configs = sorted((files("scanvar_runner.conf") / "task").iterdir(), key=lambda file: file.name)
    own = (yaml.safe_load(file.read_text("utf-8"))["task"]["_target_"] for file in configs)
    return {task.name: task for task in (located(target, "task")() for target in own)}


def task_named(target: str) -> Task:
    kind = located(target, "task")
    if not (isinstance(kind, type) and issubclass(kind, Task) and hasattr(kind, "name")):
        raise UserError(f"task._target_={target} must be a subclass of Task that sets `name`.")
    if (ours := packaged().get(kind.name)) and type(ours) is not kind:
        raise UserError(f"{target} is named {kind.name}, like one of our tasks. Rename it.")
    return ours or kind()
