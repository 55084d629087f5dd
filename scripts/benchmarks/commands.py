"""The command's own cost on the synthetic demo: beside its networks, and with nothing to do."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, Row, measured, scanvar_run
from benchmarks.table import duration

_MOST_OVERHEAD = 0.2
_BRIEF = "budget.epochs=4", "budget.finetune_epochs=1", "budget.width=4", "budget.input_px=64"


def rows(bench: Bench) -> Iterator[Row]:
    def answer(what: str, limit_s: float, *arguments: str, error: str = "") -> Row:
        command = partial(scanvar_run, *arguments, error=error)
        return Row(what, bench.race({"ours": command}, 5)["ours"].seconds, limit_s=limit_s)

    yield answer("`--help`", 1, "--help")
    yield answer("A config mistake", 1, "budget.epochs=0", error="budget.epochs=0 cannot be used")

    sweep = "regime=finetune", f"out='{bench.folder / 'sweep'}'", "mlflow.uri=null"
    scanvar_run(*sweep, "action=plan")  # writes the demo's slides, and stores no result
    whole = bench.once(partial(measured, "networks", *sweep))
    networks_s = whole.result / bench.threads  # small networks train one to a core
    rest_s = whole.seconds - networks_s
    what = "`regime=finetune` on the demo, outside the networks"
    note = (
        f"{rest_s / networks_s:.0%} of their {duration(networks_s)} a core, which includes "
        "augmentation. Reading the slides and idle cores count against us"
    )
    yield Row(what, rest_s, note=note, limit_s=round(_MOST_OVERHEAD * networks_s, 1))
    yield answer("The same again, all cached", 3, *sweep)

    study = "study=paper", *_BRIEF, f"out='{bench.folder / 'study'}'", "mlflow.uri=null"
    scanvar_run(*study)
    yield answer("`study=paper` on the demo, all cached", 3, *study)
