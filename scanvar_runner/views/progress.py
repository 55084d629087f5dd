"""The one progress display: a bar in a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from scanvar_runner.engine.runner import Runner, Watcher
from scanvar_runner.engine.step import Step
from scanvar_runner.views.console import errors, say
from scanvar_runner.views.wording import printable

_LOG_EVERY_S = 30


class ProgressDisplay(Watcher):
    """Time remaining is the effort that is left, at the pace seen so far for each kind of step."""

    def __init__(self, runner: Runner, goals: Sequence[Step]) -> None:
        steps, runner.watchers = runner.missing(goals), [self]
        self.expect(steps)
        self._lock = threading.Lock()
        self._bar = Progress(
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            console=errors,
            transient=True,
            refresh_per_second=4,
            disable=not (steps and errors.is_terminal),
        )
        self._row = self._bar.add_task("starting", total=1)

    def expect(self, steps: Sequence[Step]) -> None:
        self._share = {step.key: 0.0 for step in steps}
        self._total: dict[str, float] = {}
        for step in steps:
            self._total[step.kind] = self._total.get(step.kind, 0) + step.effort
        self._done = dict.fromkeys(self._total, 0.0)
        self._spent = dict.fromkeys(self._total, 0.0)
        self._started = self._updated = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def progressed(self, step: Step, share_done: float, curves: list[dict[str, float]]) -> None:
        with self._lock:
            if step.key not in self._share:  # a damaged entry, being rebuilt
                return
            now = time.monotonic()
            self._done[step.kind] += (share_done - self._share[step.key]) * step.effort
            self._spent[step.kind] += now - self._updated
            self._share[step.key], self._updated = share_done, now
            self._show(step.title)

    def waiting(self, step: Step) -> None:
        self._show(f"waiting for another job: {step.title}")

    def _show(self, doing: str) -> None:
        now = time.monotonic()
        # The nominal pace counts as one second of evidence, which steadies the first estimates.
        left_s = sum(
            max(total - self._done[kind], 0) * (self._spent[kind] + 1) / (self._done[kind] + 1)
            for kind, total in self._total.items()
        )
        share = (now - self._started) / (now - self._started + left_s + 1e-9)
        text = f"{timedelta(seconds=round(left_s))} remaining, {printable(doing)}"
        self._bar.update(self._row, completed=share, description=text)
        if self._bar.disable and now - self._logged >= _LOG_EVERY_S:
            self._logged = now
            say(f"{share:4.0%} {text}", to=errors)
