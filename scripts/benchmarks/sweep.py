"""One fold and source of the paper's protocol on 400 synthetic scans, on a GPU."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

from gpu_check.speed import plain_image_s, protocol

from benchmarks.bench import Bench, Row, Timed, in_new_process, scanvar_run
from benchmarks.studies import against
from benchmarks.table import duration
from scanvar_runner.cohort.demo.writer import write_demo
from scanvar_runner.engine.hardware import Hardware

_SLIDES, _SHARD = 100, ("fold=0", "source=A")
_BUSY_SHARE, _TIMED_S = 0.85, 10


def rows(bench: Bench) -> Iterator[Row]:
    if not (hardware := Hardware()).has_gpu():
        print("sweep is not measured: there is no GPU", file=sys.stderr)
        return
    write_demo(bench.folder / "demo", _SLIDES, seed=0)
    settings = f"cohort='{bench.folder / 'demo/cohort.csv'}'", f"out='{bench.folder / 'out'}'"
    command = "study=paper", "budget=paper", "mlflow.enabled=false", *settings, *_SHARD
    ours, busy = _watched(bench, partial(scanvar_run, *command))
    part, whole = protocol(*settings, *_SHARD), protocol(*settings)
    plain_s = part.images * in_new_process(plain_image_s, part.budget, bench.folder, _TIMED_S)
    note = (
        f"{part.trainings} trainings on {part.images:,.0f} images, with reading, compiling, "
        f"scoring and the report. The device is busy for {busy:.0%} "
        f"{against(f'{_BUSY_SHARE:.0%}', busy >= _BUSY_SHARE)}. At that pace the whole protocol "
        f"takes {duration(ours.seconds * whole.images / part.images)}. The peer only trains, and "
        "is projected from its speed"
    )
    what = "One fold and source of `study=paper` ({device})".format_map(hardware.describe())
    yield Row(what, ours.seconds, "plain Lightning", plain_s, 3, note=note)


def _watched(bench: Bench, work: Callable[[], None]) -> tuple[Timed, float]:
    """Also the share of the time in which a kernel ran, as the driver reports it."""
    query = (
        "--id=0",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "--loop-ms=200",
    )
    with (log := bench.folder / "busy").open("w") as file:
        watcher = subprocess.Popen(["nvidia-smi", *query], stdout=file)
        try:
            timed = bench.once(work)
        finally:
            watcher.terminate()
            watcher.wait()
    return timed, fmean(map(float, log.read_text().split())) / 100
