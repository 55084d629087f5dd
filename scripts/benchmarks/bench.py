"""What a stage is given, and what it gives back."""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

Work = Callable[[], Any]
Clock = Callable[[], float]
_SCANVAR_RUN = "-c", "from scanvar_runner.cli.main import main; main()"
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
class Growth:
    """One feature on a small input and on one ten times larger."""

    inputs: str
    what: str
    command_s: Sequence[float]
    api_s: Sequence[float]
    peak_mb: Sequence[float]


@dataclass(frozen=True)
class Timed:
    result: Any
    seconds: float


@dataclass(frozen=True)
class Bench:
    folder: Path  # the stage's own, removed afterwards
    threads: int
    images: Sequence[Path]
    slides: Sequence[Path]

    def once(self, work: Work, clock: Clock = time.perf_counter) -> Timed:
        started = clock()
        result = work()
        return Timed(result, clock() - started)

    def race(
        self, runners: Mapping[str, Work], rounds: int = 9, clock: Clock = time.perf_counter
    ) -> dict[str, Timed]:
        """Median times in turns, after a call to warm up. Our own names start with "ours"."""
        first = {name: self.once(work, clock) for name, work in runners.items()}
        seconds: dict[str, list[float]] = {name: [] for name in runners}
        for _ in range(rounds):
            for name, work in runners.items():
                if name.startswith("ours") or first[name].seconds < _SLOW_S:
                    seconds[name].append(self.once(work, clock).seconds)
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


def scanvar_run(*arguments: str, error: str = "") -> None:
    """The real command, in a new process and without the peers' packages."""
    _python(*_SCANVAR_RUN, *arguments, error=error)


def measured(kind: str, *arguments: str) -> Any:
    """What `inside.py` finds in a new process."""
    return json.loads(_python("-m", "benchmarks.inside", kind, *arguments).splitlines()[-1])


def _python(*arguments: str, error: str = "") -> str:
    """What the product's interpreter prints. It must fail with `error` if one is given."""
    command = [os.environ["SCANVAR_PYTHON"], "-P", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if bool(done.returncode) != bool(error) or error not in done.stderr:
        sys.exit(f"{' '.join(arguments)} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def in_new_process(work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def peak_mb() -> float:
    # On Linux `ru_maxrss` starts at the parent's.
    if (status := Path("/proc/self/status")).exists():
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
