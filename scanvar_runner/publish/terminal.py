"""Results and problems, as a run prints them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from rich.text import Text

from scanvar_runner.analysis.headline import headline
from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.publish.console import figure, say, show_table
from scanvar_runner.publish.probes import probe_tables
from scanvar_runner.publish.ranking import ranking
from scanvar_runner.publish.results import STATUS_MEANING, Results
from scanvar_runner.publish.terminal_probes import show_classifiers, show_probes
from scanvar_runner.study.folder import StudyFolder

SYNTHETIC = "SYNTHETIC data: an illustration, and no evidence about real scanners."
_MARKS = {"holds": "=", "degrades": "▼", "inconclusive": "?"}
_HEADLINES = {
    "mcc_in_domain": "in-domain",
    "mcc_cross_scanner": "cross-scanner",
    "mcc_worst_pair": "worst pair",
}
_RANKED = {
    "mcc_cross_scanner": "cross",
    "mcc_worst_pair": "worst",
    "mcc_in_domain": "home",
    "consistency_dice": "consistency",
}


def show_problems(problems: Sequence[Problem], most: int | None = None) -> None:
    for problem in problems[:most]:
        level, style = ("Error", "red") if problem.is_error else ("Warning", "yellow")
        say(f"{level}: {problem.place}: {problem.message}", style)
    if most is not None and len(problems) > most:
        say(f"... and {len(problems) - most} more; action=check lists them all.", "yellow")


def show_results(folder: StudyFolder, results: Sequence[Results], names: Collection[str]) -> None:
    """Those of a folder's results that are named, with how they compare."""
    ranks, probes = ranking(folder, results), probe_tables(folder, results)
    results = [r for name in names for r in results if r.record.name == name]
    for result in results:
        if not (result.is_probed or result.record.classifies):
            _show_experiment(result)
    if len(rows := [row for row in ranks if row["experiment"] in names]) > 1:
        _show_ranking(rows)
    verdicts = {row.get("verdict") for result in results for row in result.tables["summary"]}
    if verdicts & set(_MARKS):
        say("\nAgainst in-domain (bold):  = holds   ▼ degrades   ? inconclusive")
    show_classifiers([result for result in results if result.record.classifies])
    show_probes(results, probes)
    if any(result.record.synthetic for result in results):
        say(SYNTHETIC, "yellow")


def _show_experiment(result: Results) -> None:
    labels = result.labels
    synthetic = ", synthetic data" if result.record.synthetic else ""
    measure = "mean MCC" if result.tables["scores"] else "consistency"
    say(f"\n{labels['experiment']}: {measure} (budget={labels['budget']}{synthetic})", "bold")
    if result.status != "complete":
        say(f"{result.status.capitalize()}: {STATUS_MEANING[result.status]}.", "yellow")
    if result.tables["scores"]:
        _show_scores(result)
    if result.tables["consistency"]:
        _show_consistency(result.tables["consistency_summary"])


def _show_ranking(rows: Sequence[Row]) -> None:
    for league in grouped(rows, "league").values():
        if len(league) == 1:
            continue
        say("\nRanking by mean MCC, with what each needs from a new scanner", "bold")
        shown = [key for key in _RANKED if any(key in row for row in league)]
        show_table(
            ["experiment", "needs", *(_RANKED[key] for key in shown)],
            (
                [
                    row["experiment"] + " *" * row.get("counts_reference", False),
                    row["needs"],
                    *(figure(row.get(key)) for key in shown),
                ]
                for row in league
            ),
        )
        if any(row.get("counts_reference") for row in league):
            say("* has no single source, so its reference scanner counts in `cross` too.")


def show_recommendation(rows: Sequence[Row]) -> None:
    for (measure, targets), own in grouped(rows, "measure", "targets").items():
        say(f"\nRecommended for {targets}, by cross-scanner {measure} on validation slides", "bold")
        figures = ("validation_cross_scanner", "test_cross_scanner")
        show_table(
            ["if you have", "use", "validation", "test"],
            ([row["has"], row["name"], *(figure(row[name]) for name in figures)] for row in own),
        )
        for row in (row for row in own if row["caution"]):
            say(f"With {row['has']}: {row['caution']}", "yellow")


def _show_consistency(rows: Sequence[Row]) -> None:
    say("Agreement between its predictions on two scanners, which is not accuracy:")
    show_table(
        ["scanners", "slides", "Dice", "area ratio", "same count", "empty", "unregistered"],
        (
            [
                f"{row['home']}, {row['target']}",
                row["n"],
                figure(row["dice_mean"]),
                figure(row["area_ratio"]),
                row["same_node_count"],
                row["both_empty"],
                row["failed_registrations"],
            ]
            for row in rows
        ),
    )


def _show_scores(result: Results) -> None:
    _show_source_by_target(result)
    figures = headline(result.tables["scores"])
    say(
        ", ".join(
            f"{word} {figures[key]:.3f}" for key, word in _HEADLINES.items() if key in figures
        )
    )
    if (first := result.tables["scores"][0])["source"] != first[
        "home"
    ] and "mcc_worst_pair" in figures:
        say(f"In-domain here is {first['home']}; statistics.reference= chooses another.")
    reasons = (row.get("note") for row in result.tables["summary"])
    for reason in dict.fromkeys(filter(None, reasons)):
        say(reason[0].upper() + reason[1:] + ".")
    if carried := sum(row["truth"] == "transferred" for row in result.tables["scores"]):
        say(f"{carried} scores are against transferred outlines.")
    if passed := sum(row["unnormalised"] for row in result.tables["scores"]):
        say(f"{passed} scores are of scans too blank to normalise; see scores.csv.", "yellow")


def _show_source_by_target(result: Results) -> None:
    series: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in result.tables["summary"]:
        series[row["source"], row["series"]][row["target"]] = row
    tests = {(t["source"], t["partner"]): t for t in result.tables["tests"] if t["metric"] == "mcc"}
    scored = {row["target"] for row in result.tables["summary"]}
    targets = [t for t in dict.fromkeys(c["target"] for c in result.record.cells) if t in scored]
    show_table(
        ["source \\ target", *targets, "test"],
        (
            [
                f"{source} with {partner}" if partner else source or "(none)",
                *(_score(cells.get(target)) for target in targets),
                _test(tests[source, partner]),
            ]
            for (source, partner), cells in series.items()
        ),
    )


def _score(row: Row | None) -> Text:
    if row is None:
        return Text("")
    verdict = row.get("verdict", "")
    style = {"in-domain": "bold", "degrades": "red"}.get(verdict, "")
    return Text(f"{row['mcc_mean']:.3f} {_MARKS.get(verdict, '')}", style)


def _test(row: Row) -> str:
    if row["p"] is None:
        return row["note"]
    left_out = f", {row['slides_left_out']} unpaired left out" if row["slides_left_out"] else ""
    return f"{row['test'].capitalize()} p={row['p']:.2g}, n={row['n']}{left_out}"
