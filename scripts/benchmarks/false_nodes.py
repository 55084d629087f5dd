"""False area on real overviews whose nodes are painted over with glass.

Each slide is predicted by the fold that held it out, so nothing was fitted to it.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from itertools import permutations, product
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.bench import Bench, Row
from benchmarks.studies import NODES, against, available, manifest, run, study_table
from scanvar_runner.cli.composing import command_from, perform

_RIM_PX = 4  # an outline leaves a little of its node outside
_ALLOWED_MM2 = 1  # a slide, above the plain network


def rows(bench: Bench) -> Iterator[Row]:
    for cohort in available(NODES):
        out, painted = bench.folder / cohort, bench.folder / "painted"
        run(cohort, out, f"study_file='{Path(__file__).with_suffix('.yaml')}'")
        names = study_table(out, "false_nodes", "means").groupby("name", sort=False).experiment
        scans = paint_out(manifest(cohort), painted)
        folds = scans.slide.map(pd.read_csv(out / "scores.csv").groupby("slide").fold.first())
        areas = {}
        for name, experiment in names.first().items():
            timed = bench.once(partial(_false_mm2, experiment, scans, folds, painted, out))
            areas[name] = timed.result
            if name == "finetune":  # at home the experiment uses the plain network instead
                areas[name] = areas[name][[s != t for s, t in areas[name].index]]
            note = ", ".join(f"{s} on {t} {mm2:.2f}" for (s, t), mm2 in areas[name].items())
            is_met = (areas[name] - areas["plain"]).max() <= _ALLOWED_MM2
            if not name.endswith(("plain", "by-scan")):
                note += f" {against(f'plain + {_ALLOWED_MM2}', is_met)}"
            yield Row(f"`{name}` on painted slides", timed.seconds, note=f"mm² a slide: {note}")


def _false_mm2(
    experiment: str, scans: pd.DataFrame, folds: pd.Series, painted: Path, out: Path
) -> pd.Series:
    """The mean for each source and scanner."""
    shutil.rmtree(out / "predictions", ignore_errors=True)
    pairs = permutations(scans.scanner.unique())
    for (source, partner), (fold, held_out) in product(pairs, scans.groupby(folds)):
        held_out.to_csv(table := painted / f"fold-{fold}.csv", index=False)
        model = f"experiment={experiment} source={source} partner={partner} fold={fold}".split()
        with redirect_stdout(sys.stderr):
            perform(command_from(["action=predict", f"cohort='{table}'", f"out='{out}'", *model]))
    found = pd.concat(map(pd.read_csv, out.glob("predictions/*/*/predictions.csv")))
    return found.groupby(["source", "scanner"]).area_mm2.mean()


def paint_out(table: Path, folder: Path) -> pd.DataFrame:
    """Write the painted overviews to `folder`, and give their manifest's rows."""
    scans = pd.read_csv(table, dtype=str)
    folder.mkdir(parents=True, exist_ok=True)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _RIM_PX + 1,) * 2)
    for scan in scans.itertuples():
        image = cv2.imread(str(table.parent / scan.image))
        nodes = cv2.imread(str(table.parent / scan.annotation), cv2.IMREAD_GRAYSCALE)
        colours = image[::4, ::4].reshape(-1, 3)
        # Pure white is unscanned. Of what else is light, most is glass.
        glass = np.median(colours[(colours.min(1) > 180) & (colours.min(1) < 253)], axis=0)
        image[cv2.dilate(nodes, disc) > 0] = glass
        cv2.imwrite(str(folder / f"{scan.slide}.png"), image)
    return scans.assign(image=scans.slide + ".png").drop(columns="annotation")
