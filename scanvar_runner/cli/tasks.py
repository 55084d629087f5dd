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
    needed = ("name", "session")
    if not (
        isinstance(kind, type) and issubclass(kind, Task) and all(hasattr(kind, n) for n in needed)
    ):
        raise UserError(f"task._target_={target} must be a Task that sets `name` and `session`.")
    if type(ours := packaged().get(kind.name)) is kind:
        return packaged()[kind.name]
    if ours:
        raise UserError(f"{target} is named {kind.name}, like one of our tasks. Rename it.")
    if "__dataclass_fields__" not in vars(kind.experiment):
        raise UserError(f"Put @options above class {kind.experiment.__name__}.")
    taken = {table.name: table for task in packaged().values() for table in task.tables}
    for table in (table for table in kind.tables if taken.get(table.name, table) is not table):
        raise UserError(f"{target} has a table named {table.name}, as our tasks do. Rename it.")
    return kind()
