"""Which experiments of a folder are compared with which, and the rows that come of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scanvar_runner.analysis import readings
from scanvar_runner.analysis.classification import Trial
from scanvar_runner.analysis.crop_tables import changes, changes_in_cost
from scanvar_runner.analysis.probing import changes_by_pair, changes_by_side, joined
from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.colour.probes import Greyscale, Probe
from scanvar_runner.publish.crops import trials
from scanvar_runner.publish.results import Results
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import choice_name, trait

Rows = Iterator[tuple[str, Row]]  # each with the name of its table

_METRICS = {"mcc": ("scores", "mcc"), "consistency_dice": ("consistency", "dice")}
_FIRST_ARM, _FIRST_JITTER = "vit8", 0.05


def compare(folder: StudyFolder, results: Sequence[Results]) -> Rows:
    classifiers = _Classifiers(folder, [r for r in results if r.record.classifies])
    for plain in (result for result in results if not result.is_probed):
        if plain.record.classifies:
            yield from classifiers.rows(plain)
        elif probed := _probed(plain, results):
            yield from _segmenter_rows(plain, probed, results)


def _differing(plain: Results, results: Sequence[Results], *groups: str) -> list[Results]:
    own = plain.settings_without(*groups)
    return [r for r in results if r is not plain and r.settings_without(*groups) == own]


def _probe(result: Results) -> Row:
    return result.record.settings["probe"]


def _is_colour(result: Results) -> bool:
    return trait(_probe(result), "is_colour", Probe)


def _probed(plain: Results, results: Sequence[Results]) -> list[Results]:
    def order(result: Results) -> tuple[object, ...]:
        probe = result.record.settings["probe"]
        return (
            "strength" in probe,
            not _is_colour(result),
            choice_name(probe),
            probe.get("strength"),
        )

    return sorted((r for r in _differing(plain, results, "probe") if r.is_probed), key=order)


def _about(result: Results, baseline: Results) -> Row:
    probe = result.record.settings["probe"] or {}
    names = {"experiment": result.record.name, "baseline": baseline.record.name}
    return names | {
        "kind": choice_name(probe).lower() if probe else "",
        "strength": probe.get("strength"),
    }


def _segmenter_rows(plain: Results, probed: list[Results], results: Sequence[Results]) -> Rows:
    blocks = plain.record.statistics["blocks"]
    remedies: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    harms: dict[str, dict[str, Row]] = defaultdict(dict)
    for result in probed:
        name = result.labels["probe"]
        for metric, (table, column) in _METRICS.items():
            rows = joined(plain.tables[table], result.tables[table], column, blocks)
            about = _about(result, plain) | {"metric": metric}
            yield from (("probes", about | row) for row in changes_by_side(rows))
            pairs = list(changes_by_pair(rows))
            at_home = {
                row["target"]: row["change"] for row in pairs if row["in_domain"] == row["target"]
            }
            for row in pairs:
                yield "probe_pairs", about | row
                if metric == "mcc" and _is_colour(result):
                    anyway = {"at_home": at_home.get(row["in_domain"], 0)}
                    remedies[row["in_domain"], row["target"]][name] = row | anyway
                elif metric == "mcc" and row["in_domain"] == row["target"]:
                    harms[row["target"]][name] = row
    normalisers = set()
    for result in _differing(plain, results, "normalisation"):
        if result.record.settings["normalisation"]:
            rows = joined(plain.tables["scores"], result.tables["scores"], "mcc", blocks)
            for row in changes_by_pair(rows):
                normalisers.add(name := result.labels["normalisation"])
                remedies[row["in_domain"], row["target"]][name] = row
    for gap in plain.tables["summary"]:
        if (pair := (gap["in_domain"], gap["target"]))[0] != pair[1]:
            read = readings.segmenter_reading(gap, remedies[pair], normalisers, harms[pair[0]])
            yield _reading(plain, pair[1], read, in_domain=pair[0])


def _reading(result: Results, target: str, read: readings.Reading, **more: str) -> tuple[str, Row]:
    row = {"experiment": result.record.name, "target": target} | more | read._asdict()
    return "readings", row | {"meaning": readings.MEANINGS[read.finding]}


def _summary(result: Results, target: str, side: str) -> Row:
    return grouped(result.tables["crop_summary"], "target", "side")[target, side][0]


def _by_side(rows: list[Row], metric: str) -> dict[str, Row]:
    return {row["side"]: row for row in rows if row["metric"] == metric}


class _Classifiers:
    def __init__(self, folder: StudyFolder, results: list[Results]) -> None:
        self._results = results
        self._trials = {r.record.name: trials(folder.store, r.record, r.cells) for r in results}

    def rows(self, plain: Results) -> Rows:
        rules, first = Rules(**plain.record.statistics), self._first_arm(plain)
        for result in _probed(plain, self._results):
            is_grey = _probe(result)["kind"] == Greyscale.__name__
            for target, pair in self._shared(plain, result):
                rows = [_about(result, plain) | row for row in changes(*pair)]
                yield from (("probes", row) for row in rows)
                if is_grey and rows:
                    home, grey = _summary(plain, target, "home"), _by_side(rows, "ap_matched")
                    yield _reading(plain, target, readings.classifier_reading(home, grey, rules))
            if first:
                yield from self._costs(first, plain, result, is_grey, rules)
        if first:
            yield from self._contrasts(first, plain, rules)

    def _contrasts(self, first: Results, plain: Results, rules: Rules) -> Rows:
        ours, theirs = (r.settings_without() for r in (plain, first))
        jitters = theirs["method"]["stain_jitter"], ours["method"]["stain_jitter"]
        only_jitter = ours | {"method": ours["method"] | {"stain_jitter": jitters[0]}} == theirs
        for target, pair in self._shared(first, plain):
            rows = list(changes(*pair))
            yield from (("contrasts", _about(plain, first) | row) for row in rows)
            if only_jitter and "away" in (sides := _by_side(rows, "ap")):
                yield _reading(plain, target, readings.jitter_reading(sides, jitters, rules))

    def _costs(
        self, first: Results, plain: Results, probed: Results, is_grey: bool, rules: Rules
    ) -> Rows:
        only_pooled = is_grey and plain in _differing(first, self._results, "pooled")
        for twin in (r for r in _probed(first, self._results) if _probe(r) == _probe(probed)):
            for target, (a, b, c, d) in self._shared(first, twin, plain, probed):
                for row in changes_in_cost((a, b), (c, d)):
                    yield "contrasts", _about(probed, twin) | row
                    if only_pooled and row["side"] == "away":
                        away = _summary(plain, target, "away")
                        yield _reading(plain, target, readings.pooled_reading(row, away, rules))

    def _first_arm(self, plain: Results) -> Results | None:
        """The note's own, or the nearest to it, with which every other arm is compared."""
        rivals = [plain, *_differing(plain, self._results, "method", "pooled")]
        first = min(
            (
                r
                for r in rivals
                if (r.labels["method"], r.labels["regime"]) == (_FIRST_ARM, "single")
            ),
            key=lambda r: (
                abs(r.record.settings["method"]["stain_jitter"] - _FIRST_JITTER),
                r.record.name,
            ),
            default=plain,
        )
        return None if first is plain else first

    def _shared(self, *results: Results) -> Iterator[tuple[str, list[Trial]]]:
        own = [self._trials[result.record.name] for result in results]
        for target in own[0]:
            if all(target in by_target for by_target in own):
                yield target, [by_target[target] for by_target in own]
