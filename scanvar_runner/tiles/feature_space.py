"""An encoder's features over a whole cohort: whether they group by tissue or by scanner."""

from typing import Any, ClassVar

import numpy as np

from scanvar_runner.cohort.scan import UNKNOWN
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.tiles.comparing import Part, outputs_of
from scanvar_runner.tiles.measures import neighbours_by_cause, unit

MOST_TILES = 10_000  # of each scanner
_LEAST_CHOICE = 4  # tiles for each neighbour; with fewer, all kinds of tile are among the nearest
_DRAWN = 250  # of each scanner, in the plot


class CompareFeatures(Step):
    """Of the reference scanner and one other. Any other kind of model gives no facts."""

    kind: ClassVar = "features"
    title: ClassVar = "comparing features over the cohort"
    scanners: tuple[tuple[Part, ...], tuple[Part, ...]]
    patients: tuple[tuple[str, ...], tuple[str, ...]]  # of each part
    neighbours: int
    seed: int

    def run(self, work: Workspace) -> Result:
        rng, columns = np.random.default_rng(self.seed), []
        for scanner, (parts, patients) in enumerate(zip(self.scanners, self.patients, strict=True)):
            share = MOST_TILES / max(
                sum(p.own.chunk.span[1] - p.own.chunk.span[0] for p in parts), 1
            )
            for part, patient in zip(parts, patients, strict=True):
                if found := outputs_of(part._replace(twins=None), work):
                    if found.kind != "encoder":
                        return Result({})
                    kept = rng.random(len(found.own)) < share
                    labels = np.full(len(kept), UNKNOWN) if found.labels is None else found.labels
                    about = (np.full(kept.sum(), value) for value in (scanner, patient))
                    columns.append((found.own[kept], labels[kept], *about))
        if not columns:
            return Result({})
        features, classes, scanners, owners = map(np.concatenate, zip(*columns, strict=True))
        chosen, sums = balanced(classes, scanners, rng), {}
        if len(chosen) >= _LEAST_CHOICE * self.neighbours:
            sample = features[chosen], classes[chosen], scanners[chosen], owners[chosen]
            causes = neighbours_by_cause(*sample, self.neighbours)
            for patient in np.unique(owners[chosen]).tolist():
                own = causes[owners[chosen] == patient]
                sums[patient] = [int(own[:, 0].sum()), int(own.sum())]
        facts = {
            "robustness": sums,
            "tiles": len(chosen),
            "patients": min(len({*owners[chosen][scanners[chosen] == n]}) for n in (0, 1)),
        }
        return Result(facts | {"points": _principal(features, scanners, rng)})


def balanced(classes: np.ndarray, scanners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many tiles of each class on each scanner, or the commoner ones would decide the index.

    A class that has under a tenth of the second commonest is left out, as it would cost the rest.
    """
    groups = [
        [np.flatnonzero((classes == own) & (scanners == scanner)) for scanner in (0, 1)]
        for own in np.setdiff1d(classes, UNKNOWN)
    ]
    sizes = [min(map(len, pair)) for pair in groups]
    if len(sizes) < 2 or not (second := sorted(sizes)[-2]):
        return np.empty(0, int)
    kept = [
        tiles for pair, n in zip(groups, sizes, strict=True) if 10 * n >= second for tiles in pair
    ]
    count = min(map(len, kept))
    return np.concatenate([rng.choice(tiles, count, replace=False) for tiles in kept])


def _principal(features: np.ndarray, scanners: np.ndarray, rng: np.random.Generator) -> list[Any]:
    """For each scanner, some tiles on the first two principal components."""
    drawn = [rng.permutation(np.flatnonzero(scanners == scanner))[:_DRAWN] for scanner in (0, 1)]
    points = unit(features[np.concatenate(drawn)])
    left, lengths, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    points = np.pad(left * lengths, ((0, 0), (0, 2)))[:, :2].astype(float).round(4)
    return [own.tolist() for own in np.split(points, [len(drawn[0])])]
