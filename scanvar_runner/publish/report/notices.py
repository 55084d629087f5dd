"""The warnings that go on the page, and on every figure and table that leaves it."""

from collections.abc import Iterator, Sequence

from scanvar_runner.analysis.comparisons import MEANINGS
from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.publish.report.blocks import Notice
from scanvar_runner.publish.results import STATUS_MEANING, Results, budget_sizes, data_label
from scanvar_runner.publish.wording import counted, listed

_SYNTHETIC = Notice("SYNTHETIC data", "an illustration, and no evidence about real scanners")


def notices(results: Sequence[Results], surveys: Sequence[Row] = ()) -> list[Notice]:
    """For whatever shows these experiments and these rows of surveys."""
    labels = [*(result.labels for result in results), *surveys]
    found = [_SYNTHETIC] if any(row["data"] == data_label(True) for row in labels) else []
    found += _budgets(results)
    for status, meaning in STATUS_MEANING.items():
        names = [row.get("experiment", "a survey") for row in labels if row["status"] == status]
        if names and status != "complete":
            which = f" ({listed(names, 3)})" if results and len(names) < len(labels) else ""
            found.append(Notice(status.upper(), meaning + which))
    return [*found, *_other_slides(results), *_transfers(results), *_left_out(results)]


def _budgets(results: Sequence[Results]) -> Iterator[Notice]:
    budgets = [result.record.settings["budget"] for result in results if result.record.trainings]
    for (name,), own in grouped(budgets, "name").items():
        caveat = "" if name == "paper" else ", not the published budget"
        yield Notice(f"budget={name}", " or ".join(dict.fromkeys(map(budget_sizes, own))) + caveat)


def _other_slides(results: Sequence[Results]) -> Iterator[Notice]:
    kinds = {row.get("comparison") for result in results for row in result.tables["summary"]}
    if "other slides" in kinds:
        yield Notice("OTHER SLIDES", MEANINGS["other slides"])
    elif "own model" in kinds:
        yield Notice("UNPAIRED scanners", "means differ by case mix too, but changes do not")


def _left_out(results: Sequence[Results]) -> Iterator[Notice]:
    if slides := {slide for result in results for slide in result.record.left_out}:
        detail = (
            f"{counted(len(slides), 'slide')} whose scans do not match; scans.csv has the causes"
        )
        yield Notice("LEFT OUT", detail)


def _transfers(results: Sequence[Results]) -> Iterator[Notice]:
    scores = [row for result in results for row in result.tables["scores"]]
    if carried := sum(row["truth"] == "transferred" for row in scores):
        yield Notice(
            "TRANSFERRED outlines",
            f"carried over from another scanner by registration, not drawn, for {carried} of "
            f"{counted(len(scores), 'score')}",
        )
    elif any(r.record.settings.get("transfer") and r.record.trainings for r in results):
        yield Notice("transfer=true", "training may have used transferred outlines")
