"""Deciding which groups of a cohort's outlines are foreground."""

import re
from collections.abc import Mapping, Sequence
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
from scanvar_runner.cohort.annotations.contents import OutlineContents, Rule
from scanvar_runner.cohort.groups import UNCLASSIFIED, is_excluded, matches, own_name, stem
from scanvar_runner.cohort.text import folded

# What a prediction's foreground is called when it has no classes. action=predict writes `node`.
_PLAIN = (UNCLASSIFIED, "layer 1", "node")


def decide_outlines(files: Mapping[Path, OutlineContents], role: Role) -> Decision:
    classless = {path: own.groups for path, own in files.items() if not own.has_classes}
    if any(map(own_name, all_of(classless))):
        classless = {}  # titles are in use, so a shape without one is not simply foreground
    classes = {path: own.groups for path, own in files.items() if path not in classless}
    wanted, errors = _wanted(classes, role)
    if not wanted:
        errors = _several_groups(classes, role, any(own.repeats_numbers for own in files.values()))
    texts = [summary(wanted, classes)] if classes else []
    texts += ["every area of an NDPA file is foreground"] if classless else []
    texts += ["detections count"] if any(own.has_detections for own in files.values()) else []
    rules = {path: Rule() if path in classless else Rule(wanted) for path in files}
    return Decision(rules, f"in outlines, {', and '.join(texts)}", errors)


def _wanted(classes: Classes, role: Role) -> tuple[tuple[str, ...], list[str]]:
    wanted, groups = role.labels.include, all_of(classes)
    if wanted and groups and not any(matches(group, wanted) for group in groups):
        if not role.is_prediction:
            return wanted, [unmatched(wanted, classes, role)]
        if role.is_inherited:
            is_known = [matches(group, role.annotated) for group in groups]
            if len(groups) == 1 and folded(groups[0]) in _PLAIN and not any(is_known):
                return (), []
            if not role.has_included and not all(is_known):
                return wanted, [unmatched(wanted, classes, role)]
    return wanted, strays(wanted, classes, role, [UNCLASSIFIED]) if wanted else []


def _several_groups(classes: Classes, role: Role, repeats_numbers: bool) -> list[str]:
    groups = all_of(classes)
    if negative := [group for group in groups if is_excluded(group, role.labels)]:
        return [
            f"{located(negative, classes)} lies outside the other outlines, so it is no hole. "
            f"Name the foreground's groups in {role.setting('include')}, with or without this "
            f"one. The {role.files} have {located(groups, classes)}."
        ]
    if _is_one_class(groups, repeats_numbers):
        return []
    return [
        f"The {role.files} outline different groups ({located(groups, classes)}). Name those "
        f"that are foreground in {role.setting('include')}, any to cut out in labels.exclude, "
        "and any not to score in labels.ignore."
    ]


def _is_one_class(groups: Sequence[str], repeats_numbers: bool) -> bool:
    """Shapes named LN 1 and LN 2 are of one class. Gleason 3 and Gleason 4 are not."""
    names = {own_name(group) or folded(group) for group in groups}
    stems = {stem(own_name(group)) or folded(group) for group in groups}
    counts_from_one = any(re.search(r"(?<!\d)0*[01]\D*$", name) for name in names)
    return len(names) < 2 or (len(stems) == 1 and counts_from_one and not repeats_numbers)
