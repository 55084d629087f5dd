"""One cohort's share of a study folder. Nothing is compared across cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.publish.names import safe_name, short_names, title
from scanvar_runner.publish.probes import probe_tables
from scanvar_runner.publish.ranking import ranking, remedies
from scanvar_runner.publish.report.blocks import Notice
from scanvar_runner.publish.report.notices import notices
from scanvar_runner.publish.results import Results
from scanvar_runner.publish.surveys import survey_tables
from scanvar_runner.study import records
from scanvar_runner.study.baselines import is_plain
from scanvar_runner.study.folder import StudyFolder


@dataclass(frozen=True)
class Chapter:
    cohort: str
    results: list[Results]  # with no probe
    probed: list[Results]
    probes: dict[str, list[Row]]  # the tables that compare them
    leagues: list[list[Row]]  # rows of the ranking, best first
    remedies: list[Row]
    surveys: dict[str, list[Row]]

    @property
    def files(self) -> str:
        return f"cohort-{safe_name(self.cohort)}"

    @property
    def classifies(self) -> bool:
        return any(result.record.classifies for result in self.results)

    @cached_property
    def by_name(self) -> dict[str, Results]:
        return {result.record.name: result for result in (*self.results, *self.probed)}

    @cached_property
    def notices(self) -> list[Notice]:
        return notices(
            list(self.by_name.values()), [rows[0] for rows in self.surveys.values() if rows]
        )

    @cached_property
    def labels(self) -> dict[str, str]:
        return short_names([*self.results, *self.probed])

    def label(self, result: Results) -> str:
        return self.labels[result.record.name]

    def having(self, table: str) -> list[Results]:
        return [result for result in self.results if result.tables[table]]


def chapters(folder: StudyFolder, results: Sequence[Results]) -> list[Chapter]:
    leagues = grouped(ranking(folder, results), "league").values()
    gains = remedies(folder, results)
    names = {r.labels["cohort"] for r in results} | {s.cohort for s in records.surveys(folder)}
    probes, results = probe_tables(folder, results), sorted(results, key=_reading_order)
    return [
        Chapter(
            cohort=name,
            results=[r for r in results if r.labels["cohort"] == name and not r.is_probed],
            probed=[r for r in results if r.labels["cohort"] == name and r.is_probed],
            probes={
                t: [row for row in rows if row["cohort"] == name] for t, rows in probes.items()
            },
            leagues=[rows for rows in leagues if rows[0]["cohort"] == name],
            remedies=[row for row in gains if row["cohort"] == name],
            surveys=dict(survey_tables(folder, name)),
        )
        for name in sorted(names)
    ]


def scanners(results: Sequence[Results]) -> list[str]:
    """In the cohort's order."""
    return list(dict.fromkeys(cell["target"] for r in results for cell in r.record.cells))


def _reading_order(result: Results) -> tuple[object, ...]:
    """Each method's baseline, and then its mitigations."""
    labels = result.labels
    return (
        labels["method"],
        not is_plain(result.record.settings),
        title(result),
        labels["budget"],
        labels["seed"],
    )
