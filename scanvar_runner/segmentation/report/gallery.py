"""Which pictures to show: each slide across scanners, worst first, and the mosaics."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from scanvar_runner.rows import Row, grouped
from scanvar_runner.segmentation.results.wording import (
    scanners,
    series_title,
)
from scanvar_runner.views.blocks import Block, Folded, Paragraph, Strip, Tile
from scanvar_runner.views.chapter import Chapter
from scanvar_runner.views.notices import notices
from scanvar_runner.views.pictures import Pictures
from scanvar_runner.views.results import Results
from scanvar_runner.views.wording import counted, listed, number

_MOST_TILES = 6400  # in the page
# A stored prediction is unpacked whole, so beyond this many scans only a few are shown.
_LARGE_COHORT, _FEW_TILES = 480, 48
_MOST_MOSAICS = 24

Series = tuple[str, str, str]  # source, partner and home


@dataclass
class _Scan:
    """One scan under one model, and where its masks are stored."""

    predicted: str | list[str]  # a key, or one for each position
    position: int
    overview: str | None = None
    truth: str | None = None
    score: float = math.inf
    figures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def prediction(self) -> tuple[str, str]:
        if isinstance(self.predicted, str):
            return self.predicted, str(self.position)
        return self.predicted[self.position], "mask"


def slides(pictures: Pictures, chapter: Chapter) -> Iterator[Block]:
    results = [r for r in chapter.results if r.entries]
    if results:
        yield Paragraph(
            "Solid black: the annotation. Dashed and tinted: the prediction. Grey: not scanned. "
            "Each slide is shown once, under the source with which it scores lowest on any "
            "scanner, by MCC or, where it has no annotation, by agreement. Pictures are the scans "
            "before any normalisation, each at its own scale, and outlines are simplified."
        )
    for result in results:
        yield from _gallery(result, chapter, pictures, _MOST_TILES // pictures.experiments)


def mosaics(pictures: Pictures, chapter: Chapter) -> Iterator[Block]:
    users: dict[tuple[str, int, str], list[Results]] = defaultdict(list)
    for result in chapter.results:
        cells = (cell for cell in result.record.cells if cell["reference"])
        for (source,), own in grouped(cells, "source").items():
            stored = (cell for cell in own if pictures.record(cell["reference"]))
            cell = next(stored, None)
            if cell and len(users) < _MOST_MOSAICS and (name := pictures.mosaic(cell["reference"])):
                users[source, cell["fold"], name].append(result)
    if users:
        cut = f" At most {_MOST_MOSAICS} are shown." if len(users) == _MOST_MOSAICS else ""
        yield Paragraph(
            "The tiles of training slides whose colours a normaliser maps other scanners to, for "
            f"one fold of each source.{cut}"
        )
        tiles = [
            Tile(f"{source}, fold {fold}", name, remarks=[listed(map(chapter.label, results), 1)])
            for (source, fold, name), results in users.items()
        ]
        yield Strip(
            "", tiles, notices([r for r in chapter.results if r.record.settings["normalisation"]])
        )


def _gallery(
    result: Results, chapter: Chapter, pictures: Pictures, most_tiles: int
) -> Iterator[Block]:
    worst: dict[str, tuple[float, Series, dict[str, _Scan]]] = {}
    for (slide, series), scans in _scans(result, pictures).items():
        lowest = min(scan.score for scan in scans.values())
        if slide not in worst or lowest < worst[slide][0]:
            worst[slide] = lowest, series, scans
    targets = scanners([result])
    per_slide = max(len(scans) for _, _, scans in worst.values()) if worst else 1
    if len(worst) * per_slide > _LARGE_COHORT:
        most_tiles = min(most_tiles, _FEW_TILES)
    shown = sorted(worst, key=lambda slide: worst[slide][0])[: max(most_tiles // per_slide, 1)]
    # In the order of the store's entries, so that each is unpacked once.
    wanted = sorted({scan.prediction for slide in shown for scan in worst[slide][2].values()})
    outlines = {place: pictures.outline(*place) for place in wanted}
    strips = []
    for slide in shown:
        _, series, scans = worst[slide]
        tiles = [
            _tile(target, scans[target], outlines[scans[target].prediction], pictures)
            for target in targets
            if target in scans
        ]
        source = f", {series_title(*series)}" if series[0] else ""
        strips.append(Strip(f"{chapter.label(result)} on {slide}{source}", tiles))
    unfolded = 3 if len(chapter.results) == 1 else 1
    yield from (replace(strip, notices=notices([result])) for strip in strips[:unfolded])
    if rest := strips[unfolded:]:
        yield Folded(f"{counted(len(rest), 'more slide')} of {chapter.label(result)}", rest)
    if len(shown) < len(worst):
        yield Paragraph(f"Only the worst {len(shown)} of its {len(worst)} slides are in this page.")


def _scans(result: Results, pictures: Pictures) -> dict[tuple[str, Series], dict[str, _Scan]]:
    found: dict[tuple[str, Series], dict[str, _Scan]] = defaultdict(dict)
    place = ("source", "series", "target", "fold")
    tables = {table: grouped(result.tables[table], *place) for table in ("scores", "consistency")}
    for cell in sorted(result.record.cells, key=lambda cell: cell["table"] != "scores"):
        rows = tables[cell["table"]].get(tuple(cell[name] for name in place))
        if not rows or not (record := pictures.record(cell["result"])):
            continue
        keys = record["settings"]
        for position, row in enumerate(rows):
            scans = found[row["slide"], (cell["source"], cell["series"], cell["home"])]
            scan = scans.setdefault(cell["target"], _Scan(keys["predicted"], position))
            if cell["table"] == "scores":
                scan.truth = keys["truths"][position]
                _note_score(scan, row)
            else:
                scan.overview = keys["scans"][position]
                _note_agreement(scan, row)
                scans.setdefault(cell["home"], _Scan(keys["at_home"], position))
    return found


def _note_score(scan: _Scan, row: Row) -> None:
    if row["mcc"] is not None:
        scan.score = row["mcc"]
        scan.figures.append(f"MCC {number(row['mcc'])}")
    elif row["true_nodes"]:
        scan.score = row["dice"]
        scan.figures.append(f"all annotated, Dice {number(row['dice'])}")
    else:
        scan.score = 0 if row["false_objects"] else 1
        scan.figures.append(f"nothing annotated, {number(row['pred_mm2'])} mm² false")
    if row["truth"] == "transferred":
        scan.remarks.append("TRANSFERRED outline")
    if row["unnormalised"]:
        scan.remarks.append("too blank to normalise")


def _note_agreement(scan: _Scan, row: Row) -> None:
    if row.get("dice") is None:
        scan.remarks.append("empty on both" if row["registered"] else "registration failed")
        return
    scan.figures.append(f"agreement with {row['home']} {number(row['dice'])}")
    if scan.truth is None:
        scan.score = row["dice"]


def _tile(target: str, scan: _Scan, prediction: str | None, pictures: Pictures) -> Tile:
    overview = _overview(scan, pictures)
    tile = Tile(
        caption=": ".join(filter(None, [target, ", ".join(scan.figures)])),
        picture=pictures.scan(overview) if overview else None,
        truth=pictures.outline(scan.truth, "mask") if scan.truth else None,
        prediction=prediction,
        remarks=list(scan.remarks),
    )
    if tile.picture is None:
        tile.remarks.append("scan no longer stored")
    for name, outline, is_due in (
        ("annotation", tile.truth, scan.truth),
        ("prediction", prediction, True),
    ):
        if outline is None and is_due:
            tile.remarks.append(f"{name} no longer stored")
        elif outline and not pictures.outlines[outline].is_whole:
            tile.remarks.append(f"{name}: small parts left out")
    return tile


def _overview(scan: _Scan, pictures: Pictures) -> str | None:
    """Any mask of a scan names it."""
    for key in filter(None, (scan.truth, scan.prediction[0])):
        if record := pictures.record(key):
            return record["settings"].get("of") or record["settings"]["scans"][scan.position]
    return scan.overview
