"""Runs the tasks that the store lacks, beside any other processes that work in the same folder."""

import errno
import threading
import time
import traceback
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import SoftFileLease, Timeout

from scanvar_runner.errors import UserError
from scanvar_runner.files import lease, write_whole
from scanvar_runner.learning.hardware import Hardware, cores
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.task import Result, Task, upstream

_MOST_THREADS = 8  # each may hold a few hundred MB of a slide
_POLL_S = 0.25


def thread_count() -> int:
    """How many scans or tasks are worked on side by side."""
    return min(cores(), _MOST_THREADS)


@dataclass(frozen=True)
class Failure:
    task: Task
    message: str
    log: Path
    error: UserError | None


def _bare(error: Exception) -> UserError | None:
    """Without the frames that it passed through, which hold pixels and weights."""
    if not isinstance(error, UserError):
        return None
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


class _Abandoned(BaseException):
    """Ends a task in a thread, which signals do not reach."""


class Watcher:
    """Told how work is going. May be called from several threads."""

    def progressed(self, task: Task, share_done: float, curves: list[dict[str, float]]) -> None:
        pass

    def waiting(self, task: Task) -> None:
        pass


class Runner:
    """Also the `Workspace` of the tasks that it runs."""

    def __init__(
        self,
        folder: StudyFolder,
        hardware: Hardware,
        checkpoint_every_s: float,
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self.folder = folder
        self.hardware = hardware
        self.checkpoint_every_s = checkpoint_every_s
        self.watchers = watchers
        self.computed: list[Task] = []
        self._stopping = threading.Event()
        # One object per key while we wait: it is what times a silent holder.
        self._leases: dict[str, SoftFileLease] = {}

    def missing(self, goals: Iterable[Task]) -> list[Task]:
        return upstream(goals, stop=self.folder.store.has)

    def run(self, goals: Iterable[Task]) -> list[Failure]:
        """Reach every goal that can be reached: a failure stops only what needs its result."""
        pending = {task.key: task for task in self.missing(goals)}
        for task in pending.values():
            task.load_modules()
        failures: list[Failure] = []
        lost: set[str] = set()

        def is_ready(task: Task) -> bool:
            return not any(need.key in pending for need in task.needs)

        def advance(task: Task) -> None:
            outcome = False if any(n.key in lost for n in task.needs) else self._attempt(task)
            if outcome is None:
                return
            if outcome is not True:
                lost.add(task.key)
            if isinstance(outcome, Failure):
                failures.append(outcome)
            del pending[task.key]
            self.report(task, 1, [])

        pool = ThreadPoolExecutor(thread_count())
        try:
            while tasks := list(pending.values()):
                shared = [t for t in tasks if is_ready(t) and not t.runs_alone(self.hardware)]
                list(pool.map(advance, sorted(shared, key=lambda task: -task.effort)))
                for task in tasks:
                    if task.runs_alone(self.hardware) and is_ready(task):
                        # Outside the main thread Lightning leaves signals alone. It would turn
                        # SIGTERM into an exit with status 0.
                        pool.submit(advance, task).result()
                if len(pending) == len(tasks):
                    for watcher in self.watchers:
                        watcher.waiting(tasks[0])
                    time.sleep(_POLL_S)
        except BaseException:
            self._stopping.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return failures

    def load(self, task: Task) -> Result:
        """A stored result, rebuilt first if it turns out to be damaged."""
        result = self.folder.store.load(task.key)
        if result is None:
            self._compute(task)
            result = self.folder.store.load(task.key)
        if result is None:
            raise UserError(f"{self.folder.root} does not give back {task.key}. Check the disk.")
        return result

    def facts(self, task: Task) -> dict[str, Any]:
        record = self.folder.store.record(task.key)
        return record["facts"] if record else self.load(task).facts

    def checkpoint(self, task: Task) -> Path:
        return self.folder.checkpoint(task)

    def check_stopped(self) -> None:
        if self._stopping.is_set():
            raise _Abandoned

    def report(self, task: Task, share_done: float, curves: list[dict[str, float]]) -> None:
        self.check_stopped()
        for watcher in self.watchers:
            watcher.progressed(task, share_done, curves)

    def _attempt(self, task: Task) -> bool | Failure | None:
        """True once the result is stored, or None while another process holds the task."""
        if self.folder.store.has(task):
            return True
        claim = self._leases.get(task.key) or lease(self.folder.lock(task))
        try:
            claim.acquire(blocking=False)
        except Timeout:
            self._leases[task.key] = claim
            return None
        log = self.folder.log(task)
        try:
            if not self.folder.store.has(task):
                self._compute(task)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            if self.folder.store.has(task):  # we were frozen, and another process took over
                return True
            write_whole(log, f"{task.title}\n{traceback.format_exc()}".encode())
            cause = (
                str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            )
            return Failure(task, cause, log, _bare(error))
        finally:
            claim.release()
        log.unlink(missing_ok=True)
        return True

    def _compute(self, task: Task) -> None:
        self.report(task, 0, [])
        started = time.perf_counter()
        result = task.run(self)
        self.folder.store.put(task, result, time.perf_counter() - started)
        self.folder.checkpoint(task).unlink(missing_ok=True)
        self.computed.append(task)
