"""The command's own cost on the synthetic demo: beside its networks, and with nothing to do."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Row, scanvar_run
from benchmarks.table import duration

_MOST_OVERHEAD = 0.2
_BRIEF = "budget.epochs=4", "budget.finetune_epochs=1", "budget.width=4", "budget.input_px=64"


def rows(bench: Bench) -> Iterator[Row]:
    def answer(what: str, limit_s: float, *arguments: str, fails: bool = False) -> Row:
        command = partial(scanvar_run, *arguments, fails=fails)
        return Row(what, bench.race({"ours": command}, 5)["ours"].seconds, limit_s=limit_s)

    yield answer("`--help`", 1, "--help")
    yield answer("A config mistake", 1, "budget.epochs=0", fails=True)

    sweep = "regime=finetune", f"out='{bench.folder / 'sweep'}'", "mlflow.uri=null"
    meter = [os.environ["SCANVAR_PYTHON"], "-P", Path(__file__).with_name("metered.py")]
    command = [*meter, bench.folder / "seconds", *sweep]
    whole_s = bench.once(partial(subprocess.run, command, check=True, capture_output=True)).seconds
    cores = 1 if bench.is_cpu_time else bench.threads
    rest_s = whole_s - float((bench.folder / "seconds").read_text()) / cores
    note = f"{rest_s / whole_s:.0%} of {duration(whole_s)}, with idle cores and writing the demo"
    what = "`regime=finetune` on the demo, outside the networks"
    yield Row(what, rest_s, note=note, limit_s=round(_MOST_OVERHEAD * whole_s, 1))
    yield answer("The same again, all cached", 3, *sweep)

    study = "study=paper", *_BRIEF, f"out='{bench.folder / 'study'}'", "mlflow.uri=null"
    scanvar_run(*study)
    yield answer("`study=paper` on the demo, all cached", 3, *study)
