"""What probes cost, and what that suggests, in any task: their tables, and how they are printed."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from scanvar_runner.colour.probes import Probe
from scanvar_runner.engine.keys import choice_name, trait
from scanvar_runner.rows import Row, grouped, means_by
from scanvar_runner.views.chapter import Chapter
from scanvar_runner.views.console import say
from scanvar_runner.views.results import STATUS_MEANING, Results, remembered
from scanvar_runner.views.table import (
    CONTEXT,
    EXPERIMENT,
    Columns,
    Table,
    as_is,
    intervals,
    with_interval,
)
from scanvar_runner.views.wording import where

Rows = Iterator[tuple[str, Row]]  # each with the name of its table
CHANGE = f"metric baseline before after {intervals('change')} n"


def changes(before: str, after: str) -> Columns:
    return {
        "Where": where,
        **as_is(metric_label="Metric", before=before, after=after),
        "Change (95% interval)": with_interval("change"),
        **as_is(change_sd="SD over seeds", n="n"),
    }


PROBES = Table(
    "probes",
    f"{EXPERIMENT} kind strength side target {CHANGE} repeats change_sd {CONTEXT}",
    shown={"Probe": lambda row: row["probe"], **changes("Without", "With")},
    key="Paired changes. n counts the patients or cases that the interval resamples. A gap is the "
    "score away less that at home.",
)
READINGS = Table(
    "readings",
    f"{EXPERIMENT} in_domain target finding meaning evidence {CONTEXT}",
    "What the probes suggest",
    as_is(
        experiment_label="Experiment",
        in_domain="From",
        target="On",
        finding="Finding",
        evidence="Why",
    ),
    "Suggestions, not tests: intervals (95%) are not corrected for their number, and the best "
    "change of colour is picked after the fact.",
)


def compared(
    tables: Sequence[Table], results: Sequence[Results], make: Callable[[list[Results]], Rows]
) -> Iterator[Table]:
    """Those tables, filled by `make` or from the cache. Each row names its `experiment`."""
    own = {result.record.name: result for result in results if result.entries}
    rows: Iterable[tuple[str, Row]] = ()
    if scored := list(own.values()):
        name = f"{scored[0].task.name}-{tables[0].name}"
        rows = remembered(scored[0].folder, name, scored, lambda: list(make(scored)))
    for table in tables:
        yield table.filled([own[r["experiment"]].labels | r for of, r in rows if of == table.name])


def differing(plain: Results, results: Sequence[Results], *groups: str) -> list[Results]:
    """The experiments that are the same but for these settings."""
    own = plain.settings_without(*groups)
    return [r for r in results if r is not plain and r.settings_without(*groups) == own]


def probe_of(result: Results) -> Row:
    return result.record.settings["probe"] or {}


def is_colour(result: Results) -> bool:
    return trait(probe_of(result), "is_colour", Probe)


def probed(plain: Results, results: Sequence[Results]) -> list[Results]:
    def order(result: Results) -> tuple[object, ...]:
        probe = probe_of(result)
        return "strength" in probe, not is_colour(result), choice_name(probe), probe.get("strength")

    return sorted((r for r in differing(plain, results, "probe") if r.is_probed), key=order)


def about(result: Results, baseline: Results) -> Row:
    kind = choice_name(probe).lower() if (probe := probe_of(result)) else ""
    names = {"experiment": result.record.name, "baseline": baseline.record.name}
    return names | {"kind": kind, "strength": probe.get("strength")}


def mean_changes(rows: list[Row]) -> dict[str, float]:
    """For MLflow: the rows for all targets together if there are any, or else the mean of each."""
    means = means_by([row for row in rows if not row["target"]] or rows, "change", "metric", "side")
    return {f"probe_change/{metric}_{side}": mean for (metric, side), mean in means.items()}


def rows_to_show(chapter: Chapter, results: Sequence[Results]) -> list[Row]:
    """Warns of any of these results that is not complete, and gives the probes' rows."""
    for result in (result for result in results if result.status != "complete"):
        say(f"{chapter.label(result)}: {STATUS_MEANING[result.status]}.", "yellow")
    rows = chapter.rows(PROBES.name)
    return [row for row in rows if {row["experiment"], row["baseline"]} <= chapter.labels.keys()]


def show_readings(chapter: Chapter) -> None:
    labels = chapter.labels
    if rows := [row for row in chapter.rows(READINGS.name) if row["experiment"] in labels]:
        say("\nWhat this suggests (the figures are in readings.csv)", "bold")
    for (finding, meaning), own in grouped(rows, "finding", "meaning").items():
        say(f"{finding.capitalize()}: {meaning}.")
        told = (row | {"reason": row["evidence"] * (finding == "no reading")} for row in own)
        for (name, reason), places in grouped(told, "experiment", "reason").items():
            pairs = (" to ".join(filter(None, [p.get("in_domain"), p["target"]])) for p in places)
            say(f"  {labels[name]}: {', '.join(dict.fromkeys(pairs))}. {reason}".rstrip())
