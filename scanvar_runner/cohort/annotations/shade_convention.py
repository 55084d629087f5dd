"""Deciding from which value up a cohort's probability maps or blurred masks are foreground."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from scanvar_runner.cohort.annotations.classes import Decision, Role, short
from scanvar_runner.cohort.annotations.contents import MaskContents, Rule, value_names

Masks = Mapping[Path, MaskContents]

_AS_PNG = "save it as a PNG with 0 for background and 255 for foreground"


def decide_shades(files: Masks, role: Role, is_on_white: bool) -> Decision:
    labels = role.labels
    ignore = () if role.is_prediction else value_names(labels.ignore)
    if labels.threshold is not None:
        thresholds, doubts = dict.fromkeys(files, labels.threshold), []
    else:
        full = _full_scales(files)
        share = 1.0 if role.is_prediction else _foreground_share(files, full)
        thresholds = {path: full[own.storage] * share / 2 for path, own in files.items()}
        if not role.is_prediction:  # an annotation cannot have collapsed, so its 1 is foreground
            thresholds |= {path: 0.5 for path, own in files.items() if _is_ones(own)}
        doubts = [*_doubts(files, thresholds, role), *_scale_doubts(files, full, role)]
    background = value_names(labels.exclude) + ("255",) * is_on_white
    rules = {
        path: Rule((), background, ignore, threshold, labels.channel)
        for path, threshold in thresholds.items()
    }
    used = sorted({(threshold, files[path].storage) for path, threshold in thresholds.items()})
    text = ", ".join(f"{threshold:g} ({storage})" for threshold, storage in used)
    errors = [
        f"{doubt} Set {role.setting('threshold')} to the value from which a pixel is foreground, "
        f"or {_AS_PNG}."
        for doubt in doubts[:1]
    ]
    return Decision(rules, f"in masks, the foreground is all from {text} up", errors)


def _is_ones(own: MaskContents) -> bool:
    return own.top == 1 and not own.is_shaded


def _full_scales(files: Masks) -> dict[str, float]:
    """The value that stands for certainty, by the kind of storage."""
    floats, wide = (
        max((own.top for own in files.values() if own.storage == storage), default=0)
        for storage in ("float", "16-bit")
    )
    return {
        "8-bit": 255,
        "16-bit": 255 if wide == 255 else 65535,
        "float": 1 if floats < 1.5 else 255,
    }


def _foreground_share(files: Masks, full: dict[str, float]) -> float:
    """Of the full scale. Rounded, so that editing one mask seldom moves it."""
    share = max(
        1 if own.storage == "float" else own.level / full[own.storage] for own in files.values()
    )
    return 1.0 if share > 0.9 or share < 1 / 8 else round(share, 1)


def _doubts(files: Masks, thresholds: dict[Path, float], role: Role) -> Iterator[str]:
    wanted = {*value_names(role.labels.include)} - {"255"}
    named = set() if role.is_inherited else wanted
    named |= set() if role.is_prediction else {*value_names(role.labels.ignore)}
    hues: set[int] = set()
    for path, own in files.items():
        name, threshold = short(path), thresholds[path]
        hues |= {*own.hues}
        if own.is_shaded and own.is_picture and not role.is_prediction:
            yield f"{name} looks like a picture, with no black background."
        if own.low < 0:
            yield f"{name} has negative values, such as {own.low:g}; logits count from 0."
        if len(hues) > 1:
            yield (
                f"The masks have shades of several colours, as in {name}. If one channel holds "
                "the foreground, name it in labels.channel."
            )
        if own.is_shaded and named:
            yield f"{name} has shades of grey, so the value {min(named)} cannot be told from them."
        if role.is_prediction:
            has_classes = own.count <= 5 and wanted & {*own.values}
            is_binary = own.count == 1 and own.top in (1, 255)
            if not own.is_shaded and own.top < threshold and (is_binary or has_classes):
                yield f"Among probability maps, {name} may be labels or very low probabilities."
        elif 0 < own.top < threshold and own.is_shaded:
            yield f"The values of {name}, up to {own.top:g}, are faint or lost in noise."
        elif (dim := own.plateau or (0 if own.is_shaded else own.top)) and dim < 1.5 * threshold:
            yield f"{name} has whole areas of the value {dim:g}, among masks with shades of grey."


def _scale_doubts(files: Masks, full: dict[str, float], role: Role) -> Iterator[str]:
    """A map that stays low has collapsed, but only if its scale is known."""
    for storage, scale in full.items():
        tops = {path: own.top for path, own in files.items() if own.storage == storage and own.top}
        if not tops:
            continue
        path, top = max(tops.items(), key=lambda entry: entry[1])
        is_shown = scale == 1 or any(own.top >= full[own.storage] / 2 for own in files.values())
        is_odd_float = storage == "float" and scale > 1 and (top < 128 or min(tops.values()) <= 1)
        is_narrow = storage == "16-bit" and 128 <= top < 255
        if top > 1.5 * scale or is_odd_float or is_narrow or (role.is_prediction and not is_shown):
            yield (
                f"The {storage} {role.files} reach {top:g} at most, in {short(path)}, so their "
                "scale is unknown."
            )
