"""Dice against wall time on the breast fields: our methods beside nnU-Net, on the same split."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import nnunet
from benchmarks.bench import Bench, Row, in_new_process
from benchmarks.studies import BREAST, against, available, run, with_folds

_PEER, _PLOT = "nnU-Net", Path("dice-against-time.png")
_PEER_S, _OURS_S = (300, 600, 1200), 300
_RUNS = {
    "unet": ("budget=quick", "budget.width=16 budget.input_px=192"),
    "smp": (
        "budget.input_px=128 budget.epochs=15 budget.learning_rate=1e-3",
        "budget.input_px=192 budget.epochs=30 budget.learning_rate=1e-3",
    ),
    "encoder": ("budget=head method.views=1", "budget=head"),
}


class Point(NamedTuple):
    method: str
    settings: str
    seconds: float
    dice: float


def rows(bench: Bench) -> Iterator[Row]:
    if not list(available(BREAST)):
        return
    points = []
    for method, budgets in _RUNS.items():
        for number, settings in enumerate(budgets):
            out = bench.folder / f"{method}-{number}"  # a new one, so that nothing is reused
            chosen = f"method={method}", "regime=pooled", "fold=0", *settings.split()
            seconds = bench.once(partial(run, BREAST, out, *chosen)).seconds
            points.append(Point(method, settings, seconds, _dice(out, "pooled")))
            yield _row(points[-1])
    if not find_spec("nnunetv2"):
        print(f"{_PEER} is not measured, as it is not installed", file=sys.stderr)
        return
    peer = list(_peer(bench, with_folds(BREAST, out)))
    yield from map(_row, peer)
    _plot(points + peer)
    bar = max(point.dice for point in peer)
    for limit_s in _OURS_S, _PEER_S[-1]:
        within = (point for point in points if point.seconds <= limit_s)
        best = max(within, key=lambda point: point.dice, default=Point("none", "", 0, 0))
        note = f"`{best.method}`: Dice {best.dice:.3f} {against(f'{bar:.3f}', best.dice > bar)}"
        yield Row(f"Our best within {limit_s // 60} minutes", best.seconds, note=note)


def _peer(bench: Bench, scans: pd.DataFrame) -> Iterator[Point]:
    """It also learns from our validation slides, and our own command scores its masks."""
    train, test = scans[scans.fold != 0], scans[scans.fold == 0]
    given = train, test, bench.folder / "nnunet", bench.threads, _PEER_S
    for steps, seconds, masks in in_new_process(nnunet.trained_for, *given):
        predictions = [masks / f"{number}.png" for number in test.index]
        test.drop(columns="fold").assign(prediction=predictions).to_csv(
            table := masks / "cohort.csv", index=False
        )
        run(BREAST, out := masks / "scored", "method=masks", f"cohort='{table}'")
        yield Point(_PEER, f"{steps} steps", seconds, _dice(out))


def _dice(out: Path, regime: str | None = None) -> float:
    """On fields with both classes. A regime's command also scores its baseline."""
    scores = pd.read_csv(out / "scores.csv").dropna(subset="mcc")
    own = scores[scores.regime == regime] if regime else scores
    assert own.slide.is_unique
    return own.dice.mean()


def _row(point: Point) -> Row:
    return Row(f"{point.method}: {point.settings}", point.seconds, note=f"Dice {point.dice:.3f}")


def _plot(points: list[Point]) -> None:
    axes = (figure := Figure(figsize=(6.4, 3.6), layout="constrained")).subplots()
    methods = pd.DataFrame(points).groupby("method", sort=False)
    for (method, own), marker in zip(methods, "osD^", strict=True):
        axes.plot(own.seconds / 60, own.dice, marker=marker, label=method)
    axes.set(xlabel="Wall time of the whole job (minutes)", ylabel="Mean Dice on held-out fields")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(_PLOT, dpi=110)
    print(f"The plot is in {_PLOT.resolve()}", file=sys.stderr)
