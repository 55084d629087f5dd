"""Classifiers against each other and under probes, and what that suggests."""

from collections.abc import Iterator

from scanvar_runner.colour.probes import Greyscale
from scanvar_runner.mitosis.scores import evaluations
from scanvar_runner.rows import Row, as_row
from scanvar_runner.stats import interpretation
from scanvar_runner.stats.classification import Evaluation, effects, effects_on_cost
from scanvar_runner.stats.interpretation import Interpretation
from scanvar_runner.stats.probing import Effect
from scanvar_runner.views.probes import Rows, about, differing, probe_of, probed
from scanvar_runner.views.results import Results

_FIRST_ARM, _FIRST_JITTER = "vit8", 0.05
_REMEDIES = {"normalisation", "adabn"}  # settings that are recorded only where they are used
Effects = list[tuple[str, str, Effect]]  # each with its side and its metric


class Arms:
    def __init__(self, results: list[Results]) -> None:
        self._results = results
        self._evaluations = {result: evaluations(result) for result in results}

    def rows(self) -> Rows:
        for plain in (result for result in self._results if not result.is_probed):
            first = self._first_arm(plain)
            for result in probed(plain, self._results):
                is_grey = probe_of(result)["kind"] == Greyscale.__name__
                for target, (before, after) in self._shared(plain, result):
                    found = list(effects(before, after))
                    yield from _rows("probes", about(result, plain), target, found)
                    if is_grey and found:
                        grey, ap = (
                            _by_side(found, "ap_matched"),
                            before.figures["home", "ap"].estimate,
                        )
                        read = interpretation.of_classifier(
                            grey, ap, _chance(before, "home"), plain.rules
                        )
                        yield _reading(plain, target, read)
                if first:
                    yield from self._costs(first, plain, result, is_grey)
            if first:
                yield from self._contrasts(first, plain)

    def _contrasts(self, first: Results, plain: Results) -> Rows:
        ours, theirs = (r.settings_without() for r in (plain, first))
        jitters = theirs["method"].get("stain_jitter"), ours["method"].get("stain_jitter")
        only_jitter = ours | {"method": ours["method"] | {"stain_jitter": jitters[0]}} == theirs
        for target, pair in self._shared(first, plain):
            yield from _rows(
                "contrasts", about(plain, first), target, found := list(effects(*pair))
            )
            if only_jitter and "away" in (sides := _by_side(found, "ap")):
                yield _reading(plain, target, interpretation.of_jitter(sides, jitters, plain.rules))

    def _costs(self, first: Results, plain: Results, changed: Results, is_grey: bool) -> Rows:
        only_pooled = is_grey and plain in differing(first, self._results, "pooled")
        for twin in (r for r in probed(first, self._results) if probe_of(r) == probe_of(changed)):
            for target, four in self._shared(first, twin, plain, changed):
                found = list(effects_on_cost(*four))
                yield from _rows("contrasts", about(changed, twin), target, found)
                if only_pooled and (cost := _by_side(found, "ap_lost_to_probe").get("away")):
                    ap, chance = four[2].figures["away", "ap"].mean or 0, _chance(four[2], "away")
                    yield _reading(
                        plain, target, interpretation.of_pooling(cost, ap, chance, plain.rules)
                    )

    def _first_arm(self, plain: Results) -> Results | None:
        """For a remedy, its own baseline; else `vit8`, at the jitter nearest its default."""
        settings = plain.record.settings
        if settings.keys() & _REMEDIES:
            twins = differing(plain, self._results, *_REMEDIES)
            return next((r for r in twins if not r.record.settings.keys() & _REMEDIES), None)

        def distance(result: Results) -> tuple[float, bool, str]:
            method = result.record.settings["method"]
            jitter = abs(method["stain_jitter"] - _FIRST_JITTER)
            return jitter, "focus_px" not in method, result.record.name

        untrained = () if "budget" in settings else ("budget", "trainer")
        rivals = [plain, *differing(plain, self._results, "method", "pooled", *untrained)]
        firsts = (
            r for r in rivals if (r.labels["method"], r.labels["regime"]) == (_FIRST_ARM, "single")
        )
        return None if (first := min(firsts, key=distance, default=plain)) is plain else first

    def _shared(self, *results: Results) -> Iterator[tuple[str, list[Evaluation]]]:
        own = [self._evaluations[result] for result in results]
        for target in own[0]:
            if all(target in by_target for by_target in own):
                yield target, [by_target[target] for by_target in own]


def _rows(table: str, names: Row, target: str, found: Effects) -> Rows:
    for side, metric, effect in found:
        yield table, names | {"target": target, "side": side, "metric": metric} | as_row(effect)


def _reading(result: Results, target: str, read: Interpretation) -> tuple[str, Row]:
    row = {"experiment": result.record.name, "target": target} | read._asdict()
    return "readings", row | {"meaning": interpretation.MEANINGS[read.finding]}


def _by_side(found: Effects, metric: str) -> dict[str, Effect]:
    return {side: effect for side, name, effect in found if name == metric}


def _chance(evaluation: Evaluation, side: str) -> float:
    return evaluation.figures[side, "prevalence"].mean or 0
