"""Results and problems, as a run prints them."""

from collections.abc import Collection, Sequence

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.analysis.rules import MARKS
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.publish.console import figure, say, show_table
from scanvar_runner.publish.probes import probe_tables
from scanvar_runner.publish.ranking import ranking, remedies
from scanvar_runner.publish.results import Results
from scanvar_runner.publish.story import remedies_told
from scanvar_runner.publish.terminal_probes import show_classifiers, show_probes
from scanvar_runner.publish.terminal_scores import show_experiment, show_remedy, show_verdicts
from scanvar_runner.study.baselines import is_plain
from scanvar_runner.study.folder import StudyFolder

SYNTHETIC = "SYNTHETIC data: an illustration, and no evidence about real scanners."
_MOST_IN_FULL = 2  # experiments; beyond that, the ranking compares them
_RANKED = {
    "mcc_cross_scanner": "cross",
    "mcc_worst_pair": "worst",
    "mcc_in_domain": "home",
    "gain": "gain",
    "false_mm2_cross_scanner": "false mm²",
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
    pairs = remedies(folder, results)
    results = [r for name in names for r in results if r.record.name == name]
    segmenters = [r for r in results if not (r.is_probed or r.record.classifies)]
    is_brief = len(segmenters) > _MOST_IN_FULL
    ranks = [row for row in ranks if row["experiment"] in names]
    told = list(remedies_told(ranks, pairs))
    in_a_story = {row[name] for row, _, _ in told for name in ("experiment", "baseline")}
    for result in segmenters:
        show_experiment(result)
        if not is_brief or is_plain(result.record.settings):
            show_verdicts(result, with_changes=is_brief or result.record.name not in in_a_story)
    if is_brief or not told:
        _show_ranking(ranks)
    for row, own, text in [] if is_brief else told:
        show_remedy(row, own, text)
    if any(row.get("verdict") in MARKS for r in segmenters for row in r.tables["summary"]):
        marks = "   ".join(f"{mark} {verdict}" for verdict, mark in reversed(MARKS.items()))
        say(f"\nAgainst in-domain (bold):  {marks}")
    show_classifiers([result for result in results if result.record.classifies])
    show_probes(results, probes)
    if any(result.record.synthetic for result in results):
        say(SYNTHETIC, "yellow")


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
        if any("other slides" in row.get("comparison", "") for row in league):
            say("`cross` and `home` are of different slides, so their gap includes case mix.")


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
