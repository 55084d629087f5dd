"""A classifier's metrics, each with its values when cases are drawn anew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from scanvar_runner.stats.intervals import FEWEST_BLOCKS, Change, widened_tail
from scanvar_runner.stats.probing import Effect

SIDES = ("home", "away")
_COMPARED = ("ap", "ap_matched", "balanced_accuracy", "f1", "recall")
_RESAMPLES = 2000

Part = tuple[str, str]  # case and domain


@dataclass(frozen=True, eq=False)
class Predictions:
    """One model on its test crops."""

    probabilities: np.ndarray  # (crops, classes)
    labels: np.ndarray  # each crop's class
    owners: np.ndarray  # each crop's place in `parts`
    parts: Sequence[Part]

    @cached_property
    def confusions(self) -> np.ndarray:
        """(parts, true class, predicted class) counts."""
        classes = self.probabilities.shape[1]
        counts = np.zeros((len(self.parts), classes, classes))
        np.add.at(counts, (self.owners, self.labels, self.probabilities.argmax(1)), 1)
        return counts

    def class_counts(self, weights: np.ndarray) -> np.ndarray:
        """(draws, classes), for (draws, parts) weights."""
        return weights @ self.confusions.sum(2)

    def metrics(self, weights: np.ndarray, positive: int, mix: np.ndarray) -> dict[str, np.ndarray]:
        """For each row of (draws, parts) weights. NaN where no crop is positive.

        `ap_matched` is the AP if the classes were as common as in that row of `mix`.
        """
        confusion = np.tensordot(weights, self.confusions, 1)
        right, true, called = np.einsum("dii->di", confusion), confusion.sum(2), confusion.sum(1)
        factors = np.stack([np.ones_like(true), mix / np.maximum(true, 1)])
        with np.errstate(invalid="ignore"):
            recalls = right / true
            f1 = 2 * right / (true + called) + 0 * recalls
            ap, matched = self._precision_sums(weights, positive, factors) / true[:, positive]
            return {
                "ap": ap,
                "ap_matched": np.where(mix[:, positive] > 0, matched, np.nan),
                "balanced_accuracy": np.nansum(recalls, 1) / np.count_nonzero(true, axis=1),
                "f1": f1[:, positive],
                "recall": recalls[:, positive],
                "prevalence": true[:, positive] / true.sum(1),
            }

    def _precision_sums(
        self, weights: np.ndarray, positive: int, factors: np.ndarray
    ) -> np.ndarray:
        """The precision at each positive crop's score, summed. Equal scores enter together.

        Each of the (ways, draws, classes) `factors` says what a crop of that class counts for.
        """
        used = weights.sum(0) > 0
        among = used[self.owners]
        falling, labels = -self.probabilities[among, positive], self.labels[among]
        thresholds = np.unique(falling[labels == positive])
        parts = np.cumsum(used)[self.owners[among]] - 1
        crops = np.zeros((factors.shape[2], used.sum(), len(thresholds) + 1))
        np.add.at(crops, (labels, parts, np.searchsorted(thresholds, falling)), 1)
        above, sums = crops.cumsum(2), []
        for draws in np.array_split(
            np.arange(len(weights)), 1 + len(weights) * above[:, 0].size // 2**18
        ):
            some, own = weights[draws][:, used], factors[:, draws]
            passed = some @ above
            called = np.maximum(np.einsum("wdc,cdt->wdt", own, passed), 1e-12)
            gains = (some @ crops[positive]) * passed[positive]
            sums.append(own[..., positive] * (gains / called).sum(2))
        return np.hstack(sums)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A figure for each repeat: as measured in the first column, and resampled in the others."""

    values: np.ndarray
    cases: int

    def __sub__(self, other: "Bootstrap") -> "Bootstrap":
        """Paired, if both come from evaluations that were narrowed to the same parts."""
        return Bootstrap(self.values - other.values, min(self.cases, other.cases))

    @property
    def mean(self) -> float | None:
        return None if np.isnan(self.values[0, 0]) else float(self.values[:, 0].mean())

    @property
    def estimate(self) -> Change | None:
        """The mean over repeats, with its 95% interval over cases."""
        if self.mean is None:
            return None
        interval = None
        if self.cases >= FEWEST_BLOCKS:
            tail = widened_tail(self.cases)
            interval = tuple(np.nanquantile(self.values[:, 1:].mean(0), [tail, 1 - tail]).tolist())
        return Change(self.mean, interval, self.cases, tuple(self.values[:, 0].tolist()))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An experiment's models for one target domain, on some or all of their test parts."""

    models: Mapping[int, Predictions]  # by repeat
    parts: frozenset[Part]
    target: str
    classes: Sequence[str]
    positive: str

    def on(self, side: str) -> set[Part]:
        return {part for part in self.parts if (part[1] == self.target) == (side == "away")}

    def cases(self, side: str) -> set[str]:
        return {case for case, _ in self.on(side)}

    def confusion(self, side: str) -> np.ndarray:
        """(true, predicted) counts, as means over the repeats."""
        own = self.on(side)
        models = self.models.values()
        return np.mean([m.confusions[[p in own for p in m.parts]].sum(0) for m in models], 0)

    @cached_property
    def figures(self) -> dict[tuple[str, str], Bootstrap]:
        """By side and metric. The side `gap` is away less home."""
        counts, each = self._case_counts(), defaultdict(list)
        sides = {side: self.on(side) for side in SIDES}
        for _, model in sorted(self.models.items()):
            drawn = np.transpose(
                [counts.get(case, np.zeros(1 + _RESAMPLES)) for case, _ in model.parts]
            )
            weights = {
                side: drawn * [part in own for part in model.parts] for side, own in sides.items()
            }
            home, away = map(model.class_counts, weights.values())
            for side in SIDES:
                found = model.metrics(
                    weights[side], self.classes.index(self.positive), home * (away > 0)
                )
                for metric, values in found.items():
                    each[side, metric].append(values)
        figures = {
            key: Bootstrap(np.array(values), len(self.cases(key[0])))
            for key, values in each.items()
        }
        return figures | {("gap", m): figures["away", m] - figures["home", m] for m in _COMPARED}

    def _case_counts(self) -> dict[str, np.ndarray]:
        """How often each draw takes each case. Each side keeps its number of cases."""
        home, away = map(self.cases, SIDES)
        strata = defaultdict(list)
        for case in sorted(home | away):
            strata[case in home, case in away].append(case)
        counts: dict[str, np.ndarray] = {}
        for stratum, cases in strata.items():
            rng, n = np.random.default_rng([*map(int, stratum)]), len(cases)
            drawn = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), _RESAMPLES)])
            counts |= zip(cases, drawn.T, strict=True)
        return counts


def narrowed(evaluations: Iterable[Evaluation]) -> list[Evaluation] | None:
    """Each on the parts and repeats that all have, so that they can be compared in pairs."""
    evaluations = list(evaluations)
    parts = frozenset.intersection(*(evaluation.parts for evaluation in evaluations))
    repeats = set.intersection(*(set(evaluation.models) for evaluation in evaluations))
    if not (parts and repeats):
        return None
    return [
        t
        if (t.parts, set(t.models)) == (parts, repeats)
        else Evaluation({r: t.models[r] for r in repeats}, parts, t.target, t.classes, t.positive)
        for t in evaluations
    ]


def effects(before: Evaluation, after: Evaluation) -> Iterator[tuple[str, str, Effect]]:
    """By side and metric: at home, away, and in the gap between them."""
    if pair := narrowed([before, after]):
        for side, metric in product((*SIDES, "gap"), _COMPARED):
            if found := _effect(*(one.figures[side, metric] for one in pair)):
                yield side, metric, found


def effects_on_cost(*four: Evaluation) -> Iterator[tuple[str, str, Effect]]:
    """On what a probe takes from the AP, given two models, each without the probe and with it."""
    for side in SIDES if (shared := narrowed(four)) else ():
        a, a_probed, b, b_probed = (one.figures[side, "ap"] for one in shared or ())
        if found := _effect(a - a_probed, b - b_probed):
            yield side, "ap_lost_to_probe", found


def _effect(before: Bootstrap, after: Bootstrap) -> Effect | None:
    start, change = before.estimate, (after - before).estimate
    if start is None or change is None:
        return None
    return Effect(start, after.mean or 0.0, change, before.cases, repeats=len(start.repeats))
