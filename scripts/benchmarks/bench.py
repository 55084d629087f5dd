"""What a stage is given, and what it gives back."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Work = Callable[[], Any]
SCANVAR_RUN = "-P", "-c", "from scanvar_runner.cli.main import main; main()"
_SLOW_S = 10  # a peer this slow gains nothing from warming, and is called once


@dataclass(frozen=True)
class Check:
    holds: bool
    finding: str


@dataclass(frozen=True)
class Row:
    what: str
    ours_s: float
    peer: str = ""
    peer_s: float | None = None  # None if the peer was not measured
    target: float | None = None  # how many times faster than the peer
    check: Check | None = None
    note: str = ""
    limit_s: float | None = None  # the target of a row that has no peer


@dataclass(frozen=True)
class Timed:
    result: Any
    seconds: float


@dataclass(frozen=True)
class Bench:
    folder: Path  # the stage's own, removed afterwards
    threads: int
    is_cpu_time: bool
    images: Sequence[Path]
    slides: Sequence[Path]

    def once(self, work: Work) -> Timed:
        clock = _processor_s if self.is_cpu_time else time.perf_counter
        started = clock()
        result = work()
        return Timed(result, clock() - started)

    def race(self, runners: Mapping[str, Work], rounds: int = 9) -> dict[str, Timed]:
        """Median times in turns, after a call to warm up. Our own names start with "ours"."""
        first = {name: self.once(work) for name, work in runners.items()}
        seconds: dict[str, list[float]] = {name: [] for name in runners}
        for _ in range(rounds):
            for name, work in runners.items():
                if name.startswith("ours") or first[name].seconds < _SLOW_S:
                    seconds[name].append(self.once(work).seconds)
        return {
            name: Timed(warm.result, statistics.median(seconds[name] or [warm.seconds]))
            for name, warm in first.items()
        }


def installed(makers: Mapping[str, Callable[[], Work]]) -> dict[str, Work]:
    """The work of those peers whose maker can import what it needs."""
    found = {}
    for name, make in makers.items():
        try:
            found[name] = make()
        except ImportError as error:
            print(f"{name} is not measured: {error}", file=sys.stderr)
    return found


def scanvar_run(*arguments: str, fails: bool = False) -> None:
    """The real command, in a new process and without the peers' packages."""
    command = [os.environ["SCANVAR_PYTHON"], *SCANVAR_RUN, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if bool(done.returncode) != fails:
        sys.exit(f"scanvar-run {' '.join(arguments)} exited with {done.returncode}: {done.stderr}")


def _processor_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
