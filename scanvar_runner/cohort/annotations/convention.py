"""What a cohort's annotations mean, and what its predictions mean: decided once for each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from scanvar_runner.cohort.annotations.classes import Role, all_of
from scanvar_runner.cohort.annotations.contents import (
    Contents,
    MaskContents,
    OutlineContents,
    Rule,
    value_names,
)
from scanvar_runner.cohort.annotations.mask_convention import decide_masks, mask_classes
from scanvar_runner.cohort.annotations.outline_convention import decide_outlines
from scanvar_runner.cohort.groups import matches
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.scan import Labels

Files = Mapping[Path, Contents]


@dataclass(frozen=True)
class Convention:
    rules: dict[Path, Rule]
    sentence: str  # empty if there are no files, or their meaning stays open
    problems: list[Problem]


def decide(annotations: Files, predictions: Files, labels: Labels) -> tuple[Convention, Convention]:
    """For the annotations, and for the predictions."""
    ignored = _spellings(labels.ignore)
    predicted = _classes(predictions, labels)
    role = Role(
        labels.for_role(is_prediction=True),
        is_prediction=True,
        is_inherited=not labels.prediction_include,
        annotated=tuple(c for c in _classes(annotations, labels) if not matches(c, ignored)),
        has_included=any(matches(name, _spellings(labels.include)) for name in predicted),
    )
    return _decide(annotations, Role(labels.for_role(is_prediction=False))), _decide(
        predictions, role
    )


def _decide(files: Files, role: Role) -> Convention:
    masks, outlines = _by_kind(files)
    decisions = [decide_masks(masks, role)] if masks else []
    decisions += [decide_outlines(outlines, role)] if outlines else []
    rules = {path: rule for decision in decisions for path, rule in decision.rules.items()}
    if errors := [error for decision in decisions for error in decision.errors]:
        return Convention(rules, "", [Problem("cohort", error) for error in errors])
    if not files:
        return Convention({}, "", [])
    classes = _classes(files, role.labels)
    parts = [decision.summary for decision in decisions]
    ignored = [name for name in classes if matches(name, _spellings(role.labels.ignore))]
    if ignored and not role.is_prediction:
        parts.append(f"{listing(ignored)} is ignored")
    sentence = f"{role.files.capitalize()}: {'; '.join(parts)}."
    return Convention(rules, sentence, list(_absent_names(classes, role)))


def _absent_names(classes: tuple[str, ...], role: Role) -> Iterator[Problem]:
    """Only warnings, since one setting may serve several cohorts."""
    settings = {} if role.is_inherited else {role.setting("include"): role.labels.include}
    settings |= {} if role.is_prediction else {"labels.ignore": role.labels.ignore}
    for setting, names in settings.items():
        if absent := [n for n in names if not any(matches(c, _spellings((n,))) for c in classes)]:
            message = f"{setting} names {listing(absent)}, which none of the {role.files} has."
            yield Problem("cohort", f"{message} They have {listing(classes) or 'nothing'}.", False)


def _by_kind(files: Files) -> tuple[dict[Path, MaskContents], dict[Path, OutlineContents]]:
    return (
        {path: own for path, own in files.items() if isinstance(own, MaskContents)},
        {path: own for path, own in files.items() if isinstance(own, OutlineContents)},
    )


def _classes(files: Files, labels: Labels) -> tuple[str, ...]:
    masks, outlines = _by_kind(files)
    labelled = {path: own for path, own in masks.items() if not own.is_shaded}
    groups = {path: own.groups + own.ignored for path, own in outlines.items()}
    return all_of(mask_classes(labelled, labels)[1] | groups)


def _spellings(names: tuple[str, ...]) -> tuple[str, ...]:
    return names + value_names(names)
