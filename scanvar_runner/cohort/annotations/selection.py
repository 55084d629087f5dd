"""Which of a file's shapes are foreground, which are cut out of it, and which are ignored."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache

from scanvar_runner.cohort.annotations.contents import OutlineContents, Rule
from scanvar_runner.cohort.annotations.nesting import Area, Boxed, cut_out
from scanvar_runner.cohort.annotations.shapes import Drawing, Shape
from scanvar_runner.cohort.groups import (
    NEGATIVE,
    SEPARATOR,
    distinct,
    is_excluded,
    is_nameless,
    matches,
    own_name,
    stem,
)
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.text import folded
from scanvar_runner.errors import UserError


@dataclass(frozen=True)
class Selection:
    foreground: Area
    ignored: Area
    remarks: list[str]


@dataclass(frozen=True)
class _Sorted:
    """A file's shapes by what the settings make of them."""

    candidates: dict[Shape, str]  # with their groups
    cut: list[Shape]  # out of all layers
    ignored: dict[Shape, str]
    negative: dict[str, list[Shape]]  # cut out of their own layers, by which they are listed
    skipped: Counter[str]


def outline_contents(drawing: Drawing, labels: Labels) -> OutlineContents:
    shapes = _sorted(drawing, labels)
    names = Counter(map(own_name, shapes.candidates.values()))
    return OutlineContents(
        groups=distinct(shapes.candidates.values()),
        ignored=distinct(shapes.ignored.values()),
        repeats_numbers=any(n > 1 and name != stem(name) for name, n in names.items()),
        has_classes=drawing.origin != "glass_centre",
        has_detections=any(shape.is_detection for shape in shapes.candidates),
    )


def select(drawing: Drawing, labels: Labels, rule: Rule, is_prediction: bool) -> Selection:
    shapes = _sorted(drawing, labels)
    is_chosen = cache(lambda group: not rule.include or matches(group, rule.include))
    kept = [shape for shape, group in shapes.candidates.items() if is_chosen(group)]
    layers = dict.fromkeys(folded(shape.group) for shape in (*kept, *shapes.ignored))
    pens = [pen for layer in layers for pen in shapes.negative[layer]]
    if line := next((s for s in (*kept, *shapes.cut, *shapes.ignored, *pens) if s.is_open), None):
        x, y = line.outer[0]
        raise UserError(
            f"A line in '{line.group}' that starts at ({x:.0f}, {y:.0f}) does not close. If such "
            "lines are unfinished outlines, set labels.open_lines=close; if they are only marks, "
            "labels.open_lines=skip."
        )
    if labels.objects == "auto" and len({shape.is_detection for shape in kept}) > 1:
        raise UserError(
            "Both annotations and detections would be foreground. Set "
            f"labels.{'prediction_' * is_prediction}objects to annotations, detections or all."
        )
    remarks = [f"Only areas count; skipped: {_counted(shapes.skipped)}."] if shapes.skipped else []
    ignored = _area(list(shapes.ignored), [], shapes.negative)
    return Selection(_area(kept, shapes.cut, shapes.negative), ignored, remarks)


def _sorted(drawing: Drawing, labels: Labels) -> _Sorted:
    layers = _layers(drawing, labels)
    shapes = _Sorted({}, [], {}, {}, drawing.skipped.copy())
    if labels.open_lines == "skip":
        shapes.skipped.update("open line" for shape in drawing.shapes if shape.is_open)
    if shapes.skipped and not layers:
        raise UserError(
            f"None of its shapes counts as an area ({_counted(shapes.skipped)}). For a slide with "
            "nothing to outline, save a file with no shapes. QuPath's cells count with "
            "labels.objects=detections, or labels.prediction_objects."
        )
    maybe_holes: dict[Shape, str] = {}
    for name, layer in layers.items():
        pens = [shape for shape in layer if shape.is_negative]
        if len(pens) == len(layer):  # holes drawn on a layer of their own
            shapes.cut.extend(pens)
            continue
        shapes.negative[name] = pens
        for group, members in _groups([s for s in layer if not s.is_negative]).items():
            if matches(group, labels.ignore):
                shapes.ignored.update(dict.fromkeys(members, group))
            elif not is_excluded(group, labels):
                shapes.candidates.update(dict.fromkeys(members, group))
            else:
                holes = tuple(pen.outer for pen in pens)
                members = [replace(shape, holes=shape.holes + holes) for shape in members]
                if matches(group, (n for n in labels.exclude if folded(n) != NEGATIVE)):
                    shapes.cut.extend(members)
                else:
                    maybe_holes |= dict.fromkeys(members, group)
    others = Boxed([*shapes.candidates, *shapes.ignored] if maybe_holes else [])
    for shape, group in maybe_holes.items():
        if others.have_as_hole(shape):
            shapes.cut.append(shape)
        else:
            shapes.candidates[shape] = group
    return shapes


def _layers(drawing: Drawing, labels: Labels) -> dict[str, list[Shape]]:
    layers = defaultdict(list)
    for shape in drawing.shapes:
        if not shape.is_open or labels.open_lines == "refuse":
            layers[folded(shape.group)].append(shape)
        elif labels.open_lines == "close":
            layers[folded(shape.group)].append(replace(shape, is_open=False))
    return layers


def _groups(layer: list[Shape]) -> dict[str, list[Shape]]:
    """Shapes' own names are groups within their layer, if it has no name or they differ."""
    name, stems = layer[0].group, [stem(shape.title) for shape in layer]
    by_title = is_nameless(name) or len(set(stems)) > 1
    groups = defaultdict(list)
    for shape, word in zip(layer, stems, strict=True):
        groups[SEPARATOR.join([name, shape.title]) if by_title and word else name].append(shape)
    return groups


def _area(kept: list[Shape], cut: list[Shape], negative: dict[str, list[Shape]]) -> Area:
    by_layer = defaultdict(list)
    for shape in kept:
        layer = folded(shape.group)
        by_layer[layer if negative.get(layer) else ""].append(shape)
    parts = (cut_out(shapes, cut + negative.get(layer, [])) for layer, shapes in by_layer.items())
    return Area([part for own in parts for part in own])


def _counted(kinds: Counter[str]) -> str:
    return ", ".join(f"{kind} × {count}" for kind, count in kinds.items())
