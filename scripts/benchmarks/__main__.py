"""Time each stage beside its peers, check that their outputs agree, and print a Markdown table.

The exit status is 1 if outputs disagree. A missed target is only marked.
"""

import argparse
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import table
from benchmarks.bench import Bench, Row
from scanvar_runner.engine.hardware import cores

# Each is a module here, with a function `rows(bench: Bench) -> Iterator[Row | Growth]`.
STAGES = (
    "hac",
    "cohort",
    "hct",
    "normalisers",
    "exported_maps",
    "hausdorff",
    "overview",
    "tiles",
    "giant",
    "training",
    "device",
    "sweep",
    "commands",
    "features",
)
# These run whole studies, for up to an hour each, and so only when they are named.
STUDIES = ("mitigate", "false_nodes", "controls", "encoder", "crops", "whole_job")


def main() -> int:
    given = _arguments()
    _limit_threads(given.threads)
    rows = []
    with TemporaryDirectory(prefix="scanvar-benchmark-") as folder:
        for stage in given.stages or STAGES:
            started = time.perf_counter()
            (own := Path(folder, stage)).mkdir(exist_ok=True)
            bench = Bench(own, given.threads, given.images, given.slides)
            for row in import_module(f"benchmarks.{stage}").rows(bench):
                print(table.line(row), file=sys.stderr)
                rows.append(row)
            print(f"{stage} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
    print(table.page(rows, given.threads))
    return int(any(isinstance(row, Row) and row.check and not row.check.holds for row in rows))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    add = parser.add_argument
    add(
        "stages",
        nargs="*",
        metavar="stage",
        help=f"by default {', '.join(STAGES)}; also {', '.join(STUDIES)}",
    )
    add("--threads", type=int, help="for us and the peers alike; by default all")
    files = {"nargs": "+", "type": Path, "default": [], "metavar": "FILE"}
    add("--images", **files, help="overviews in place of the synthetic one; resized to 800×1600")
    add("--slides", **files, help="slides in place of synthetic ones, for `overview` and `tiles`")
    given = parser.parse_args()
    if unknown := [stage for stage in given.stages if stage not in STAGES + STUDIES]:
        parser.error(f"there is no stage {unknown[0]}; choose from {', '.join(STAGES + STUDIES)}")
    if missing := [path for path in given.images + given.slides if not path.is_file()]:
        parser.error(f"there is no file {missing[0]}")
    if given.threads is None:  # only then, as counting them loads NumPy and starts its threads
        given.threads = cores()
    if given.threads < 1:
        parser.error("--threads must be at least 1")
    return given


def _limit_threads(count: int) -> None:
    """Before any library has started its own. Pinning binds those that ask nobody, too."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
    os.environ.update(dict.fromkeys(names, str(count)))
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-count:])


if __name__ == "__main__":
    sys.exit(main())
