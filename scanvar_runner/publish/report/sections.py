"""The report's sections, in order. One that yields nothing is left out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from scanvar_runner.analysis.rows import grouped
from scanvar_runner.publish.names import title
from scanvar_runner.publish.report import classifiers, figures, gallery, probes
from scanvar_runner.publish.report.blocks import (
    Block,
    Figure,
    Folded,
    Heading,
    Notice,
    Paragraph,
    Sheet,
)
from scanvar_runner.publish.report.chapter import Chapter, chapters
from scanvar_runner.publish.report.findings import findings
from scanvar_runner.publish.report.methods import methods
from scanvar_runner.publish.report.notices import notices
from scanvar_runner.publish.report.pictures import Pictures
from scanvar_runner.publish.report.sheets import plain_sheet, sheet
from scanvar_runner.publish.results import Results
from scanvar_runner.publish.tables import Table, study_tables
from scanvar_runner.publish.wording import listed
from scanvar_runner.study.folder import StudyFolder

Section = Callable[[], Iterable[Block]]

_TITLES = {
    "summary": "scores",
    "tests": "omnibus tests",
    "posthoc": "post-hoc tests",
    "consistency_summary": "agreement across scanners",
}
_RECOMMENDATION = "/recommendation"


class Sections:
    def __init__(self, folder: StudyFolder, results: Sequence[Results], pictures: Pictures) -> None:
        self._folder, self._results, self._pictures = folder, results, pictures
        self.chapters = chapters(folder, results)

    def by_title(self) -> dict[str, Section]:
        each, pictures = self._for_each_cohort, self._pictures
        shown = sum(len(chapter.results) for chapter in self.chapters)
        return {
            "Findings": each(_findings),
            "Recommendation": self._recommendations,
            "Before and after": each(_remedies),
            "Probes": each(probes.costs),
            "Classifiers": each(classifiers.scores),
            "Source by target": each(_heat_maps),
            "Scores by slide": each(_each_slide),
            "Post-hoc tests": each(_posthoc),
            "Ranking": each(_rankings),
            "Consistency": each(_consistency),
            "Slides": each(lambda c: gallery.slides(c, pictures, shown)),
            "Stain vectors": each(_survey("stains", "Stains and glass", figures.stain_plot)),
            "Image similarity": each(_survey("similarity", "MS-SSIM", figures.similarity_map)),
            "Mosaics": each(lambda c: gallery.mosaics(c, pictures)),
            "Training curves": each(self._curves),
            "Observer agreement": each(_survey("agreement", "Observers", figures.agreement_plot)),
            "The study's tables": self._study_sheets,
            "Methods": each(lambda c: methods(c, pictures.record)),
        }

    def _for_each_cohort(self, make: Callable[[Chapter], Iterable[Block]]) -> Section:
        def blocks() -> Iterator[Block]:
            for chapter in self.chapters:
                own = list(make(chapter))
                if own and len(self.chapters) > 1:
                    yield Heading(f"Cohort {chapter.cohort}")
                yield from own

        return blocks

    def _curves(self, chapter: Chapter) -> Iterator[Block]:
        first: dict[frozenset[str], Results] = {}
        sharing = []
        for result in chapter.results:
            stored = filter(None, map(self._pictures.record, result.weights))
            if not (trainings := [entry for entry in stored if entry["facts"].get("curves")]):
                continue
            owner = first.setdefault(frozenset(result.weights), result)
            if owner is result:
                yield figures.training_curves(result, trainings)
            else:
                sharing.append(f"{chapter.label(result)} uses those of {chapter.label(owner)}")
        if sharing:
            yield Paragraph(f"{listed(sharing)}.", "Shared networks:")

    @cached_property
    def _study_tables(self) -> list[Table]:
        return [t for t in study_tables(self._folder, self._results) if not t.is_empty]

    def _notices(self, tables: Iterable[Table]) -> list[Notice]:
        names = {row["experiment"] for table in tables for row in table.rows}
        return notices([result for result in self._results if result.record.name in names])

    def _recommendations(self) -> Iterator[Block]:
        for table in self._study_tables:
            if table.name.endswith(_RECOMMENDATION):
                study = table.name.removesuffix(_RECOMMENDATION)
                # The choice rests on the rivals too.
                own = (t for t in self._study_tables if t.name.startswith(f"{study}/"))
                key = (
                    "For what a lab has from the new scanner, the experiment chosen on validation "
                    "slides, so it need not be the one that ranks first on test slides."
                )
                yield plain_sheet(table, f"What to use, by {study}", key, self._notices(own))

    def _study_sheets(self) -> Iterator[Block]:
        labels = {name: label for c in self.chapters for name, label in c.labels.items()}
        for table in self._study_tables:
            if table.name.endswith(_RECOMMENDATION):
                continue
            rows = [row | {"label": labels[row["experiment"]]} for row in table.rows]
            heading, warnings = f"{table.name}, on {rows[0]['cohort']}", self._notices([table])
            if "target" in table.columns:
                made = sheet("summary", table.name, heading, rows, warnings)
            elif "scanner_a" in table.columns:
                made = sheet("posthoc", table.name, heading, rows, warnings)
            else:
                made = plain_sheet(table, heading, "", warnings)
            yield Folded(heading, [made])


def _findings(chapter: Chapter) -> Iterator[Block]:
    yield from classifiers.findings(chapter) if chapter.classifies else findings(chapter)
    yield from probes.findings(chapter)


def _sheets(chapter: Chapter, *tables: str) -> Iterator[Block]:
    for result in chapter.having(tables[0]):
        made = [
            sheet(
                table,
                f"{result.record.name}/{table}",
                f"{title(result)}: {_TITLES[table]} ({result.record.name} on {chapter.cohort})",
                result.tables[table],
                notices([result]),
            )
            for table in tables
            if result.tables[table]
        ]
        yield Folded(f"{chapter.label(result)}: {listed(_TITLES[t] for t in tables)}", made)


def _heat_maps(chapter: Chapter) -> Iterator[Block]:
    yield from map(figures.heat_map, chapter.having("summary"))
    yield from _sheets(chapter, "summary")


def _each_slide(chapter: Chapter) -> Iterator[Block]:
    yield from filter(None, map(figures.paired_plot, chapter.having("scores")))


def _remedies(chapter: Chapter) -> Iterator[Block]:
    by_remedy = grouped(chapter.remedies, "experiment", "baseline")
    for (name, baseline), rows in by_remedy.items():
        heading = f"{chapter.labels[name]} against {chapter.labels[baseline]}"
        warnings = notices([chapter.by_name[name], chapter.by_name[baseline]])
        made = sheet("remedies", f"{name}/remedies", heading, rows, warnings)
        yield made if len(by_remedy) == 1 else Folded(heading, [made])


def _posthoc(chapter: Chapter) -> Iterator[Block]:
    yield from filter(None, map(figures.posthoc_matrices, chapter.results))
    if chapter.having("posthoc"):
        yield from _sheets(chapter, "tests", "posthoc")


def _consistency(chapter: Chapter) -> Iterator[Block]:
    yield from map(figures.consistency_map, chapter.having("consistency"))
    yield from _sheets(chapter, "consistency_summary")


def _rankings(chapter: Chapter) -> Iterator[Block]:
    leagues = [league for league in chapter.leagues if len(league) > 1]
    if leagues and len(chapter.leagues) > 1:
        yield Paragraph(
            "Only experiments that scored the same slides on the same scanner pairs, and any "
            "networks at one size, are ranked together. One with no such rival is not ranked."
        )
    for league in leagues:
        file = f"{chapter.files}/ranking-{league[0]['league']}"
        heading = f"Ranking {league[0]['league']}" if len(chapter.leagues) > 1 else "Ranking"
        rows = [
            row
            | {"label": chapter.labels[row["experiment"]]}
            | {"baseline_label": chapter.labels.get(row["baseline"])}
            for row in league
        ]
        if "mcc_cross_scanner" in league[0]:
            yield figures.ranking_plot(chapter, league, file, heading)
        warnings = notices([chapter.by_name[row["experiment"]] for row in league])
        basis = ", by agreement, which is not accuracy" * (
            "consistency_dice" in league[0] and "mcc_cross_scanner" not in league[0]
        )
        yield sheet("ranking", file, f"{heading} on {chapter.cohort}{basis}", rows, warnings)


def _survey(
    name: str, heading: str, plot: Callable[[Chapter], Figure | None]
) -> Callable[[Chapter], Iterator[Figure | Sheet]]:
    def blocks(chapter: Chapter) -> Iterator[Figure | Sheet]:
        if rows := chapter.surveys.get(f"{name}_summary"):
            if figure := plot(chapter):
                yield figure
            file, warnings = f"{chapter.files}/{name}", notices([], rows[:1])
            yield sheet(f"{name}_summary", file, f"{heading} in {chapter.cohort}", rows, warnings)

    return blocks
