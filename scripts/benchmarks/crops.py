"""Classifiers of real atypical mitoses: each domain held out in turn, in five splits."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.bench import Bench, Row, scanvar_run
from benchmarks.studies import against
from scanvar_runner import api

_SPLITS = 5
_TARGETS = {"encoder": 0.76, "vit8": 0.62}  # balanced accuracy on held-out domains
_STUDY = "task=mitosis positive=atypical probe=greyscale budget=quick repeats=1 report=false"


def rows(bench: Bench) -> Iterator[Row]:
    table = Path(os.environ.get("SCANVAR_REAL_DATA", ""), "atypical-mitoses", "crops.csv").resolve()
    if not table.is_file():
        print("crops is not measured: SCANVAR_REAL_DATA has no atypical-mitoses", file=sys.stderr)
        return
    for method, target in _TARGETS.items():
        seconds = bench.once(partial(_run, table, method, bench.folder)).seconds
        summary = api.Study(bench.folder).table("crop_summary")
        note = _figures(summary[summary["method"] == method], target)
        yield Row(f"`{method}` on atypical mitoses", seconds, note=note)


def _run(table: Path, method: str, out: Path) -> None:
    files = f"cohort='{table}'", f"out='{out}'", "mlflow.enabled=false"
    for split in range(_SPLITS):
        seeds = f"fold_seed={split}", f"seed={split}"
        scanvar_run(*_STUDY.split(), *files, f"method={method}", *seeds)


def _figures(summary: pd.DataFrame, target: float) -> str:
    """Means over splits and domains, each domain counting the same."""
    means = summary.groupby(["probe", "side", "target"])[["balanced_accuracy", "ap"]].mean()
    home, away = (means["balanced_accuracy"]["none", side] for side in ("home", "away"))
    lost = (means["ap"]["none"] - means["ap"]["greyscale"]).groupby("side").mean()
    domains = ", ".join(f"{name} {value:.3f}" for name, value in away.items())
    return (
        f"Balanced accuracy away {away.mean():.3f} {against(f'{target}', away.mean() >= target)}: "
        f"{domains}. At home {home.mean():.3f}. "
        f"Grey costs {lost['home']:.3f} AP at home and {lost['away']:.3f} away"
    )
