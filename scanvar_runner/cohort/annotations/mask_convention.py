"""Deciding whether a cohort's masks are binary, or hold instance ids, classes or shades."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from scanvar_runner.cohort.annotations.classes import (
    Classes,
    Decision,
    Role,
    all_of,
    located,
    strays,
    summary,
    unmatched,
)
from scanvar_runner.cohort.annotations.contents import CHANNELS, MaskContents, Rule, value_names
from scanvar_runner.cohort.annotations.shade_convention import decide_shades
from scanvar_runner.cohort.scan import Labels

Masks = Mapping[Path, MaskContents]

FEW_INSTANCES = 5  # up to this many values could as well be classes that occur once each
_VOID = ("255", "65535")  # by custom these mark what is not to be scored
_TRUE = ("1", *_VOID)


def decide_masks(files: Masks, role: Role) -> Decision:
    channel, values = mask_classes(files, role.labels)
    is_shaded = any(own.is_shaded for own in files.values())
    blank = "255" if not is_shaded and _is_on_white(values) else "0"
    if is_shaded or role.labels.threshold is not None:
        return decide_shades(files, role, is_on_white=blank == "255")
    everything = all_of(values)
    wanted, ignore = value_names(role.labels.include), value_names(role.labels.ignore)
    if role.is_prediction and len({*everything} - {"0"}) == 1:
        ignore = ()  # 255 may be void in the annotations, and foreground in a binary prediction
    elif role.is_prediction and not role.is_inherited:
        ignore = tuple(value for value in ignore if value not in wanted)
    background = (blank, *value_names(role.labels.exclude))
    left_out = ({*background} - {*wanted}) | {*ignore}
    classes = {path: [v for v in own if v not in left_out] for path, own in values.items()}

    is_instances = blank in everything and _are_instances(files, classes)
    wanted, errors = _wanted(wanted, classes, role, is_instances)
    if role.is_prediction and not wanted:
        errors += _lone_void(values, ignore)
    text = summary(wanted, classes)
    if not wanted and is_instances:
        text = "values are instance ids, and all are foreground"
    elif not wanted and not _is_binary(classes):
        errors.append(_several_values(classes, role))
    text += ", on white" if blank == "255" else ""
    text += f", in the {channel} channel" if channel != "auto" else ""

    if role.is_prediction:
        background, ignore = background + ignore, ()
    rule = Rule(wanted, background, ignore, channel=channel)
    rules = {}
    for path, own in files.items():
        # The coarser levels of a pyramid are averages, so their edges are grey.
        is_white_on_black = values[path] == ("0", "255") and own.top == 255
        threshold = 127.5 if is_white_on_black and not wanted else None
        by_colour = _is_by_colour(own, files)
        rules[path] = replace(rule, threshold=threshold, by_colour=by_colour)
    return Decision(rules, f"in masks, {text}", errors)


def mask_classes(files: Masks, labels: Labels) -> tuple[str, dict[Path, tuple[str, ...]]]:
    """The one colour channel that holds them, or "auto"; and each file's values."""
    values = {
        path: (own.zero_colour,) if _is_by_colour(own, files) else own.values
        for path, own in files.items()
    }
    coloured = {v for own in values.values() if _has_colours(own) for v in own} - {"0"}
    is_named = _has_colours((*labels.include, *labels.exclude, *labels.ignore))
    if coloured and not is_named and all(value.startswith("#") for value in coloured):
        levels = {colour: bytes.fromhex(colour[1:]) for colour in coloured}
        lit = {index for rgb in levels.values() for index, level in enumerate(rgb) if level}
        if len(lit) == 1:
            named = {colour: str(max(rgb)) for colour, rgb in levels.items()}
            renamed = {p: tuple(named.get(v, v) for v in own) for p, own in values.items()}
            return CHANNELS[lit.pop()], renamed
    return labels.channel, values


def _is_by_colour(own: MaskContents, files: Masks) -> bool:
    """A palette that was cut down to one colour, which other masks have as foreground."""
    is_flat = own.values == ("0",) and own.zero_colour.startswith("#")
    return is_flat and any(own.zero_colour in other.values for other in files.values())


def _has_colours(values: tuple[str, ...]) -> bool:
    return any(value.startswith("#") for value in values)


def _is_on_white(values: Mapping[Path, tuple[str, ...]]) -> bool:
    """As QuPath exports labels."""
    coloured = {value for own in values.values() if _has_colours(own) for value in own}
    return "255" in coloured and "0" not in coloured


def _is_binary(classes: Classes) -> bool:
    names = all_of(classes)
    if any(name.startswith("-") for name in names):
        return False
    return len(names) < 2 or ({*names} <= {*_TRUE} and all(len(v) < 2 for v in classes.values()))


def _are_instances(files: Masks, classes: Classes) -> bool:
    """An id marks one object. Few of them must also be numbered from 1, and lie apart."""
    several = {path: files[path] for path, own in classes.items() if len(own) > 1}
    if not several or any(own.low < 0 for own in files.values()):
        return False
    if max(len(classes[path]) for path in several) <= FEW_INSTANCES:
        return max(map(len, classes.values())) > 2 and all(
            list(own) == [str(number + 1) for number in range(len(own))]
            and files[path].pieces == files[path].count
            and not files[path].contact
            for path, own in classes.items()
        )
    for path, own in several.items():
        is_numbered = own.count >= 0.9 * own.top
        if not is_numbered and (classes[path][-1] in _VOID or own.contact > 0.5):
            return False
    return sum(own.pieces for own in several.values()) <= 1.5 * sum(
        own.count for own in several.values()
    )


def _wanted(
    wanted: tuple[str, ...], classes: Classes, role: Role, is_instances: bool
) -> tuple[tuple[str, ...], list[str]]:
    names = all_of(classes)
    if not wanted or not names:
        return wanted, []
    is_present = any(name in wanted for name in names)
    if not is_present and not role.is_prediction:
        return wanted, [unmatched(wanted, classes, role)]
    if role.is_inherited:
        is_known = [name in role.annotated for name in names]
        if is_instances and not all(is_known):
            return wanted, [_several_values(classes, role)]
        if not is_present and _is_binary(classes) and not any(is_known):
            return (), []
        if not is_present and not (role.has_included and all(is_known)):
            return wanted, [unmatched(wanted, classes, role)]
    beside_others = {name for own in classes.values() if len(own) > 1 for name in own}
    plain = {*(_TRUE if {*wanted} & {*_VOID} else _VOID)} - beside_others
    return wanted, [] if "0" in wanted else strays(wanted, classes, role, plain)


def _lone_void(values: Classes, ignore: tuple[str, ...]) -> list[str]:
    """An ignored value that no prediction has beside another may be their foreground."""
    drawn = [{*own} - {"0"} for own in values.values()]
    lone = [v for v in ignore if {v} in drawn and not any(v in own and own != {v} for own in drawn)]
    if not lone:
        return []
    return [
        f"{located(lone, values)} is the only value of that prediction, and is in labels.ignore. "
        "Name the predictions' foreground in labels.prediction_include."
    ]


def _several_values(classes: Classes, role: Role) -> str:
    return (
        f"The {role.files} are masks whose values have no one meaning "
        f"({located(all_of(classes), classes)}). If they are classes, name the foreground's in "
        f"{role.setting('include')}, and any not to score in labels.ignore. If they are instance "
        f"ids, set {role.setting('threshold')}=1; if probabilities or logits, set it to the value "
        "from which a pixel is foreground."
    )
