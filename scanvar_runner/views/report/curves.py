"""Training curves, in any task."""

from collections.abc import Iterator, Sequence

from scanvar_runner.rows import Row
from scanvar_runner.views.blocks import Block, Figure, Paragraph
from scanvar_runner.views.chapter import Chapter, figure_of
from scanvar_runner.views.results import Results
from scanvar_runner.views.wording import evenly, listed

_MOST_TRAININGS = 30  # in one figure


def curves(chapter: Chapter) -> Iterator[Block]:
    first: dict[frozenset[str], Results] = {}
    sharing = []
    for result in chapter.results:
        stored = filter(None, map(chapter.folder.store.record, result.weights))
        if not (trainings := [entry for entry in stored if entry["facts"].get("curves")]):
            continue
        if (owner := first.setdefault(frozenset(result.weights), result)) is result:
            yield _figure(result, trainings)
        else:
            sharing.append(f"{chapter.label(result)} uses those of {chapter.label(owner)}")
    if sharing:
        yield Paragraph(f"{listed(sharing)}.", "Shared networks:")


def _figure(result: Results, trainings: Sequence[Row]) -> Figure:
    """`trainings` are records of weights that have curves."""
    panels: dict[str, dict[str, list[list[float | None]]]] = {}
    drawn = 0
    for stage in sorted(set(map(_stage, trainings)), reverse=True):
        own = [training for training in trainings if _stage(training) == stage]
        for training in evenly(own, _MOST_TRAININGS):
            drawn += 1
            points = training["facts"]["curves"]
            for name in sorted({name for point in points for name in point}):
                if name.endswith(("loss", "accuracy")):
                    lines = panels.setdefault(name.replace("_", " "), {}).setdefault(stage, [])
                    lines.append([point.get(name) for point in points])
    key = f"One line for each training; {drawn} of {len(result.weights)} are drawn."
    return figure_of(result, "curves", "training curves", "curves", key, panels=panels)


def _stage(training: Row) -> str:
    """Its title starts with what it does, such as adapting."""
    return training["title"].split()[0]
