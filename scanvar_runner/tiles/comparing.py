"""The steps that set a model's outputs on one scanner beside those on the reference scanner."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from scanvar_runner.cohort.scan import UNKNOWN
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.rows import Row
from scanvar_runner.tiles import measures
from scanvar_runner.tiles.applying import ApplyModel, unpacked
from scanvar_runner.tiles.labels import LabelTiles, as_classes, majority
from scanvar_runner.tiles.placing import MatchedChunk

MOST_RETRIEVED = (
    8192  # tiles of a slide among which twins are sought, as the time goes by its square
)
_FEWEST_RETRIEVED = {"top1": 5, "top10": 20}  # with fewer tiles, a twin could hardly be missed
CLASS_COLOURS = {
    "white": (245, 245, 245),
    "blue": (0, 114, 178),
    "orange": (230, 159, 0),
    "green": (0, 158, 115),
    "pink": (204, 121, 167),
    "yellow": (240, 228, 66),
    "black": (0, 0, 0),
}


class Part(NamedTuple):
    """One chunk's steps."""

    own: ApplyModel
    twins: ApplyModel | None  # on the reference scanner
    labels: LabelTiles | None


class Outputs(NamedTuple):
    """Of the chunk's tiles that were found."""

    kind: str
    classes: int
    own: np.ndarray
    twins: np.ndarray | None
    labels: np.ndarray | None  # in the model's classes, and at its resolution


def outputs_of(part: Part, work: Workspace) -> Outputs | None:
    if not (found := part.own.chunk.found(work)).any():
        return None
    own, labels = work.load(part.own), None
    kind, classes, values = own.facts["kind"], own.facts["classes"], unpacked(own)
    if part.labels:
        names = len(part.labels.annotation.labels.include)
        labels = as_classes(unpacked(work.load(part.labels))[found], names, classes)
        if kind == "segmenter":
            margin, side = part.own.model.margin_px or 0, values.shape[1]
            centres = margin + (np.arange(side) + 0.5) * (labels.shape[1] - 2 * margin) / side
            labels = labels[:, centres.astype(int)][:, :, centres.astype(int)]
        else:
            labels = majority(labels)
    twins = unpacked(work.load(part.twins))[found] if part.twins else None
    return Outputs(kind, classes, values, twins, labels)


class CompareSlide(Step):
    """One slide's sums, taken chunk by chunk, and a picture of the tile that disagrees most."""

    kind: ClassVar = "tally"
    imports: ClassVar = ("cohort.slides.regions",)
    parts: tuple[Part, ...]

    @property
    def title(self) -> str:
        return "comparing tiles of {} on {}".format(*self.parts[0].own.chunk.on.scan.name)

    def run(self, work: Workspace) -> Result:
        sums: measures.Sums = defaultdict(lambda: np.zeros((1, 2)))
        states = np.concatenate([work.load(p.own.chunk).arrays["states"] for p in self.parts])
        counts = np.bincount(states, minlength=3).tolist()
        facts: Row = dict(zip(("tiles", "outside_tiles", "unmatched_tiles"), counts, strict=True))
        if isinstance(chunk := self.parts[0].own.chunk, MatchedChunk):
            facts["unmatched_because"] = work.facts(chunk.registration).get("failure")
        features, worst, stride = [], (0.0, 0, 0), max(1, -(-counts[0] // MOST_RETRIEVED))
        for number, part in enumerate(self.parts):
            if outputs := outputs_of(part, work):
                facts |= {"kind": outputs.kind, "classes": outputs.classes}
                for name, own in _sums(outputs):
                    sums[name] = sums[name] + own
                if outputs.twins is not None:
                    gaps = _disagreement(outputs.kind, outputs.own, outputs.twins)
                    worst = max(worst, (float(gaps.max()), number, int(gaps.argmax())))
                    if outputs.kind == "encoder":
                        features.append(np.stack([outputs.twins, outputs.own])[:, ::stride].copy())
        if features:
            ranks = measures.twin_ranks(*np.hstack(features))
            for name, k in (("top1", 1), ("top10", 10)):
                if len(ranks) >= 2 * _FEWEST_RETRIEVED[name]:
                    sums[name] = np.array([[np.sum(ranks < k), len(ranks)]], float)
        facts["sums"] = {name: own.tolist() for name, own in sums.items()}
        if not worst[0]:
            return Result(facts)
        about, pictures = _shown(self.parts[worst[1]], worst[2], work)
        return Result(facts | {"worst": about | {"disagreement": worst[0]}}, pictures)


class CompareSlides(Step):
    """One fold on one scanner."""

    kind: ClassVar = "tallies"
    title: ClassVar = "gathering slides"
    slides: tuple[CompareSlide, ...]
    model: str  # its label
    names: tuple[str, ...] | None  # of its classes
    is_self_fitted: bool  # its colour map has seen these slides

    def run(self, work: Workspace) -> Result:
        rows = []
        for slide in self.slides:
            first = slide.parts[0]
            about = {"slide": first.own.chunk.on.scan.scan.slide, "is_paired": bool(first.twins)}
            rows.append(about | work.facts(slide) | {"key": slide.key})
        return Result(
            {
                "rows": rows,
                "model": self.model,
                "names": self.names,
                "is_self_fitted": self.is_self_fitted,
            }
        )


def _sums(outputs: Outputs) -> Iterator[tuple[str, np.ndarray]]:
    kind, classes, own, twins, labels = outputs
    if kind == "encoder":
        if twins is not None:
            yield "cosine", np.array([[(1 - _disagreement(kind, own, twins)).sum(), len(own)]])
        return
    sides = {"": own} | ({} if twins is None else {"_reference": twins})
    called = {side: v.argmax(1) if kind == "classifier" else v for side, v in sides.items()}
    for side, values in called.items():
        counts = measures.counted(values, classes)
        yield f"share{side}", np.c_[np.r_[counts, 0], np.r_[np.full(classes, values.size), 0]]
        if kind == "classifier":
            yield f"probability{side}", measures.mean_of_each(sides[side])
        if labels is not None:
            known = labels != UNKNOWN
            yield f"dice{side}", measures.overlap(labels[known], values[known], classes)
    if twins is not None:
        yield "agreement_dice", measures.overlap(called["_reference"], called[""], classes)
        if kind == "classifier":
            moved = _disagreement(kind, own, twins).sum()
            yield "probability_shift", measures.mean_of_each(own - twins, moved)


def _disagreement(kind: str, own: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """Of each tile: the share of its pixels or of its probability that moves, or 1 less cosine."""
    if kind == "encoder":
        return 1 - (measures.unit(own) * measures.unit(twins)).sum(1, dtype=float)
    return np.abs(own - twins).sum(1) / 2 if kind == "classifier" else (own != twins).mean((1, 2))


def _shown(part: Part, tile: int, work: Workspace) -> tuple[Row, dict[str, np.ndarray]]:
    """Both scans' tiles as the model saw them, any maps of classes, and where the tile lies."""
    import cv2

    outputs, chosen = outputs_of(part, work), np.flatnonzero(part.own.chunk.found(work))[[tile]]
    assert outputs
    assert outputs.twins is not None
    assert part.twins
    about: dict[str, Any] = {}
    pictures = {}
    for side, step, values in (
        ("source", part.twins, outputs.twins),
        ("target", part.own, outputs.own),
    ):
        (pictures[side],) = step.seen(work, chosen)
        if outputs.kind == "segmenter":
            palette = np.array(list(CLASS_COLOURS.values()), np.uint8)
            pictures[f"{side}_map"] = palette[values[tile] % len(palette)]
            about[f"{side}_classes"] = np.unique(values[tile]).tolist()
        elif outputs.kind == "classifier":
            about[side] = [int(values[tile].argmax()), float(values[tile].max())]
    drawn = part.twins.chunk.on
    geometry, matrix = (
        drawn.scan.geometry(work),
        work.load(part.twins.chunk).arrays["matrices"][chosen[0]],
    )
    middle = matrix @ (*[(drawn.tiles.px - 1) / 2] * 2, 1)
    within = (np.linalg.solve(geometry.to_level0, middle)[:2] + 0.5) / geometry.overview_px
    about |= {
        "overview": drawn.scan.key,
        "place": within.tolist(),
        "level0_px": middle[:2].round().tolist(),
    }
    return about, {
        name: cv2.imencode(".jpg", rgb[..., ::-1])[1].ravel() for name, rgb in pictures.items()
    }
