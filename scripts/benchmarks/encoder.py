"""`method=encoder` on real scanners, and on copies of their scans with strong colour casts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.bench import Bench, Row
from benchmarks.false_nodes import paint_out
from benchmarks.studies import BREAST, NODES, against, available, manifest, run, with_folds
from scanvar_runner.colour.probes import Hue

_ENCODER = "method=encoder", "budget=head"
_HOME, _AWAY, _POOLED_DICE, _LIMIT_S, _MARGIN = 0.65, 0.62, 0.82, 600, 0.02
# Degrees of hue, then each channel's gamma and gain.
_CASTS = {
    "blue": (0, (1.5, 1.0, 0.6), (0.7, 0.85, 1.0)),
    "yellow": (0, (0.7, 0.9, 1.5), (1.0, 0.95, 0.7)),
    "pale": (0, (0.5, 0.5, 0.5), (1.0, 1.0, 1.0)),
    "dark": (0, (1.8, 1.8, 1.8), (0.7, 0.7, 0.7)),
    "turned": (60, (1.0, 1.0, 1.0), (1.0, 1.0, 1.0)),
}


def rows(bench: Bench) -> Iterator[Row]:
    for cohort in available(BREAST, NODES):
        out = bench.folder / cohort
        for regime in "single", "adabn", *["pooled"] * (cohort == BREAST):
            seconds = bench.once(partial(run, cohort, out, *_ENCODER, f"regime={regime}")).seconds
            scores = pd.read_csv(out / "scores.csv").dropna(subset="mcc")  # both classes
            is_target = (cohort, regime) == (BREAST, "single")
            note = _pooled(scores) if regime == "pooled" else _pairs(scores, regime, is_target)
            limit_s = _LIMIT_S if is_target else None
            yield Row(f"`{regime}` on {cohort}", seconds, note=note, limit_s=limit_s)
        timed = bench.once(partial(_under_casts, cohort, out, bench.folder / f"{cohort}-casts"))
        yield Row(f"Colour casts on {cohort}", timed.seconds, note=timed.result)
        if cohort == NODES:
            timed = bench.once(partial(_without_nodes, out, bench.folder / "painted"))
            yield Row(f"Nodes painted out of {cohort}", timed.seconds, note=timed.result)


def _pairs(scores: pd.DataFrame, regime: str, has_targets: bool) -> str:
    mcc = scores[scores.regime == regime].groupby(["source", "target"]).mcc.mean()
    away = {pair: value for pair, value in mcc.items() if pair[0] != pair[1]}
    means = mcc.drop(list(away)).mean(), np.mean(list(away.values()))
    home, across = (
        f"{mean:.3f} {against(str(target), mean >= target) * has_targets}".strip()
        for mean, target in zip(means, (_HOME, _AWAY), strict=True)
    )
    gaps = {(source, target): own - mcc[target, target] for (source, target), own in away.items()}
    pairs = ", ".join(f"{source} to {target} {gap:+.3f}" for (source, target), gap in gaps.items())
    return (
        f"MCC at home {home}, across scanners {across}. Against the target's own model: {pairs} "
        + against(f"-{_MARGIN}", min(gaps.values()) >= -_MARGIN)
    )


def _pooled(scores: pd.DataFrame) -> str:
    mcc, dice = scores[scores.regime == "pooled"][["mcc", "dice"]].mean()
    return f"MCC {mcc:.3f}, Dice {dice:.3f} {against(str(_POOLED_DICE), dice >= _POOLED_DICE)}"


def _without_nodes(out: Path, folder: Path) -> str:
    """The held-out slides of fold 0, with their nodes painted over."""
    scans = with_folds(NODES, out)
    painted = paint_out(manifest(NODES), folder)[scans.fold == 0]
    for image in painted.image:
        Image.new("L", Image.open(folder / image).size).save(folder / f"empty-{image}")
    painted = painted.assign(annotation="empty-" + painted.image, fold=0)
    pd.concat([scans[scans.fold != 0], painted]).to_csv(table := folder / "free.csv", index=False)
    run(NODES, out, *_ENCODER, f"cohort='{table}'", "check_scans=false", "fold=0", "regime=adabn")
    scores = pd.read_csv(out / "scores.csv")
    scores = scores[scores.cohort.str.contains("free")]
    areas = scores.groupby(["regime", "source", "target"]).pred_mm2.mean()
    figures = ", ".join("{}, {} on {}: {:.2f}".format(*key, mm2) for key, mm2 in areas.items())
    return f"False mm² a slide over {len(painted)} slides: {figures}"


def _under_casts(cohort: str, out: Path, folder: Path) -> str:
    """The first scanner's held-out scans of fold 0, each cast standing for a further scanner."""
    scans = with_folds(cohort, out)
    source = scans.scanner[0]
    held_out = scans[(scans.scanner == source) & (scans.fold == 0)]
    folder.mkdir(exist_ok=True)
    copies = [
        held_out.assign(
            scanner=name, image=held_out.image.map(partial(_cast, cohort, name, folder))
        )
        for name in _CASTS
    ]
    pd.concat([scans, *copies]).to_csv(folder / "casts.csv", index=False)
    chosen = f"source={source}", f"target=[{source},{','.join(_CASTS)}]", "fold=0"
    run(cohort, out, *_ENCODER, f"cohort='{folder / 'casts.csv'}'", "check_scans=false", *chosen)
    scores = pd.read_csv(out / "scores.csv")
    mcc = scores[scores.cohort.str.contains("casts")].groupby("target").mcc.mean()
    figures = ", ".join(f"{name} {mcc[name]:.3f}" for name in _CASTS)
    return f"MCC on {len(held_out)} scans of {source}: {mcc[source]:.3f} as scanned, {figures}"


def _cast(cohort: str, name: str, folder: Path, path: str) -> Path:
    hue, gamma, gain = _CASTS[name]
    rgb = np.asarray(Image.open(path).convert("RGB"))
    is_unscanned = (rgb == 255).all(axis=2, keepdims=True) & (cohort == NODES)
    light = Hue(float(hue)).changed(rgb, np.full(3, 255.0)) / 255
    cast = np.where(is_unscanned, 255, np.rint(255 * light**gamma * gain)).astype(np.uint8)
    Image.fromarray(cast).save(copy := folder / f"{name}-{Path(path).stem}.png")
    return copy
