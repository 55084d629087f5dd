"""`study=mitigate` on real scanners: each remedy against the target's own model."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from benchmarks.bench import Bench, Row
from benchmarks.studies import BREAST, NODES, against, available, run, study_table

_MARGIN = 0.02


def rows(bench: Bench) -> Iterator[Row]:
    for cohort in available(NODES, BREAST):
        out = bench.folder / cohort
        seconds = bench.once(partial(run, cohort, out, "study=mitigate")).seconds
        names = study_table(out, "mitigate", "validation").set_index("name").experiment
        advice = study_table(out, "mitigate", "recommendation")
        recommended = advice[advice.has != "labels"].name.iloc[-1]
        mcc = (
            pd.read_csv(out / "summary.csv").set_index(["experiment", "source", "target"]).mcc_mean
        )
        plain = mcc[names["baseline"]]
        for name, experiment in names.items():
            changes = {
                (source, target): value - plain[target, target]
                for (source, target), value in mcc[experiment].items()
                if source != target
            }
            pairs = ", ".join(f"{s} to {t} {change:+.3f}" for (s, t), change in changes.items())
            note = f"MCC against the target's own plain model: {pairs}"
            if name == recommended:
                note += f". Recommended {against(f'-{_MARGIN}', min(changes.values()) >= -_MARGIN)}"
            yield Row(f"`{name}` on {cohort}; the study's time", seconds, note=note)
