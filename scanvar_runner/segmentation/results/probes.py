"""What probes cost a segmenter, and what that suggests about its gaps."""

from collections import defaultdict

from scanvar_runner.rows import as_row, grouped
from scanvar_runner.stats.comparisons import scanner_pairs
from scanvar_runner.stats.interpretation import MEANINGS, Recolouring, of_segmenter
from scanvar_runner.stats.intervals import Change
from scanvar_runner.stats.probing import Effect, effect, joined, sides
from scanvar_runner.stats.verdicts import judge
from scanvar_runner.views.probes import Rows, about, differing, is_colour, probed
from scanvar_runner.views.results import Results

_METRICS = {"mcc": ("scores", "mcc"), "consistency_dice": ("consistency", "dice")}


def probe_rows(results: list[Results]) -> Rows:
    for plain in (r for r in results if not r.is_probed and probed(r, results)):
        for result in probed(plain, results):
            for metric, (table, column) in _METRICS.items():
                row = about(result, plain) | {"metric": metric}
                rows = joined(plain.tables[table], result.tables[table], column)
                for side, target, own in sides(rows):
                    found = as_row(effect(own, plain.rules.blocks))
                    yield "probes", row | {"side": side, "target": target} | found
                for (home, target), change in _by_pair(plain, result, metric).items():
                    yield (
                        "probe_pairs",
                        row | {"in_domain": home, "target": target} | as_row(change),
                    )
        yield from _readings(plain, results)


def _by_pair(plain: Results, other: Results, metric: str = "mcc") -> dict[tuple[str, ...], Effect]:
    table, column = _METRICS[metric]
    pairs = grouped(joined(plain.tables[table], other.tables[table], column), "home", "target")
    return {pair: effect(rows, plain.rules.blocks) for pair, rows in pairs.items()}


def _readings(plain: Results, results: list[Results]) -> Rows:
    recolourings: dict[tuple[str, ...], dict[str, Recolouring]] = defaultdict(dict)
    harms: dict[str, dict[str, Change]] = defaultdict(dict)
    for result in probed(plain, results):
        name, pairs = result.labels["probe"], _by_pair(plain, result)
        for (home, target), own in pairs.items():
            if is_colour(result):
                anyway = pairs[home, home].change.mean if (home, home) in pairs else 0
                recolourings[home, target][name] = Recolouring(own, at_home=anyway)
            elif home == target:
                harms[home][name] = own.change
    for result in differing(plain, results, "normalisation"):
        for pair, own in (
            _by_pair(plain, result).items() if result.record.settings["normalisation"] else ()
        ):
            recolourings[pair][result.labels["normalisation"]] = Recolouring(own, True)
    rules, learns = plain.rules, bool(plain.record.trainings)
    for one in scanner_pairs(plain.tables["scores"], rules.fewest_patients, learns):
        read = of_segmenter(judge(one, rules), recolourings[one.home, one.target], harms[one.home])
        row = {"experiment": plain.record.name, "in_domain": one.home, "target": one.target}
        yield "readings", row | read._asdict() | {"meaning": MEANINGS[read.finding]}
