"""The sections as one HTML file, and their figures and tables as files of their own."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import jinja2

from scanvar_runner.analysis.rules import MARKS
from scanvar_runner.publish.report import markup
from scanvar_runner.publish.report.blocks import Block, Figure, Folded, Paragraph, Sheet
from scanvar_runner.publish.report.pictures import GRID, Pictures
from scanvar_runner.publish.report.sections import Sections
from scanvar_runner.publish.results import Results
from scanvar_runner.study.cache import Cache
from scanvar_runner.study.folder import StudyFolder


@dataclass
class Page:
    html: str = ""
    files: dict[str, str] = field(default_factory=dict)  # by their paths in `report/`
    faults: list[str] = field(default_factory=list)

    def instead_of(self, what: str, error: Exception) -> Paragraph:
        self.faults.append(f"{what} ({type(error).__name__}: {error})")
        return Paragraph(f"{self.faults[-1]}. The CSV tables are unaffected.", "Could not be made:")


def make_page(folder: StudyFolder, results: Sequence[Results]) -> Page:
    """A section or a figure that fails is named in its place, and costs no other."""
    page, cache = Page(), Cache(folder.root / "views" / "report" / "drawings.json")
    pictures = Pictures(folder.store, cache)
    sections = Sections(folder, results, pictures)
    shown = {}
    for title, section in sections.by_title().items():
        try:
            shown[title] = list(_exported(section(), page, cache))
        except Exception as error:
            shown[title] = [page.instead_of(title, error)]
    cache.save()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    page.html = templates.get_template("page.jinja").render(
        chapters=sections.chapters,
        sections={title: blocks for title, blocks in shown.items() if blocks},
        files=page.files,
        pictures=pictures,
        grid=GRID,
        verdicts={f"{mark} ": verdict.replace(" ", "-") for verdict, mark in MARKS.items()},
        written=datetime.now(UTC),
    )
    return page


def _exported(blocks: Iterable[Block], page: Page, cache: Cache) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Figure):
            try:
                page.files[f"{block.file}.svg"] = cache.get(vars(block), partial(_drawn, block))
            except Exception as error:
                block = page.instead_of(block.title, error)
        for inner in block.blocks if isinstance(block, Folded) else [block]:
            if isinstance(inner, Sheet):
                page.files[f"{inner.file}.md"] = markup.markdown(inner)
                page.files[f"{inner.file}.tex"] = markup.latex(inner)
        yield block


def _drawn(figure: Figure) -> str:
    from scanvar_runner.publish.report import drawing  # Matplotlib takes most of a second

    return drawing.svg(figure)
