"""Whole studies on the demo and on the real cohorts under `SCANVAR_REAL_DATA`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.bench import scanvar_run

NODES, BREAST, DEMO = "node-overviews", "breast-scanners", "demo"


def manifest(name: str) -> Path:
    return Path(os.environ.get("SCANVAR_REAL_DATA", ""), name, "cohort.csv").resolve()


def available(*names: str) -> Iterator[str]:
    for name in names:
        if name == DEMO or manifest(name).is_file():
            yield name
        else:
            print(f"{name} is not measured: SCANVAR_REAL_DATA has no such cohort", file=sys.stderr)


def run(name: str, out: Path, *arguments: str) -> None:
    cohort = [] if name == DEMO else [f"cohort='{manifest(name)}'"]
    cohort += ["overview_mpp=2"] if name == BREAST else []
    quiet = "mlflow.enabled=false", "report=false"
    scanvar_run(*cohort, "budget=quick", f"out='{out}'", *quiet, *arguments)


def with_folds(cohort: str, out: Path) -> pd.DataFrame:
    """The manifest with the folds that were run. The fold of any other slide is missing."""
    table = manifest(cohort)
    scans = pd.read_csv(table, dtype=str)
    for column in "image", "annotation":
        scans[column] = [str(table.parent / name) for name in scans[column]]
    folds = pd.read_csv(out / "scores.csv").groupby("slide").fold.first()
    return scans.assign(fold=scans.slide.map(folds))


def study_table(out: Path, study: str, table: str) -> pd.DataFrame:
    """Over all of the study's seeds."""
    return pd.concat(map(pd.read_csv, sorted(out.glob(f"study-{study}-*/{table}.csv"))))


def against(target: str, is_met: bool) -> str:
    return f"(target {target}, {'met' if is_met else '**missed**'})"
