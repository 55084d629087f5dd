"""Cuts a whole cohort of crops, and gathers what is wrong with it and a row for each case."""

from collections import Counter
from collections.abc import Iterator, Sequence

from scanvar_runner.cohort.problems import Problem
from scanvar_runner.engine.runner import Runner
from scanvar_runner.mitosis.cohort import BACKGROUND, Part
from scanvar_runner.mitosis.steps import CropSteps
from scanvar_runner.rows import Row
from scanvar_runner.study.session import Inspection


def inspect_cuts(
    data: CropSteps, crop_px: int, runner: Runner, listing_problems: Sequence[Problem] = ()
) -> Inspection:
    failed = {failure.step.key: failure.message for failure in runner.run(data.checks)}
    cuts = {(cut.part.case, cut.part.domain): cut for cut in data.cuts}
    rows, problems = [], [*listing_problems, *_repeated_images(data)]
    for part in data.cohort.parts:
        cut, counts, fault = cuts.get((part.case, part.domain)), part.counts, ""
        if cut is None:
            fault = "Its image is missing."
        elif fault := failed.get(cut.key, ""):
            problems.append(Problem(f"case {part.case}", fault))
        else:
            counts = Counter(runner.facts(cut)["labels"])
            if cut.background_share and not counts[BACKGROUND]:
                fault = "It shows no stained tissue away from its boxes, so gives no background."
                problems.append(Problem(f"case {part.case}", fault, is_error=False))
        rows += [
            _about(part) | {"label": k, "crops": n, "problem": fault}
            for k, n in sorted(counts.items())
        ]
    facts = (runner.facts(cut) for cut in data.cuts if cut.key not in failed)
    if small := [own for own in facts if own["side_px"] < crop_px]:
        least = min(small, key=lambda own: own["side_px"])
        message = (
            f"{least['smallest']} is only {least['side_px']} px across, and the method needs "
            f"{crop_px}. Give larger crops, or lower method.crop_px."
        )
        problems.append(Problem("cohort", message))
    return Inspection(rows, problems)


def _about(part: Part) -> Row:
    return {name: getattr(part, name) for name in ("case", "domain", "tumour", "scanner")}


def _repeated_images(data: CropSteps) -> Iterator[Problem]:
    """Under two cases, one picture could be both learnt from and scored."""
    first: dict[str, tuple[str, str]] = {}
    for cut in data.cuts:
        for source, image in zip(cut.sources, cut.images, strict=True):
            case, place = first.setdefault(image, (cut.part.case, source.place))
            if (case, place) != (cut.part.case, source.place):
                message = f"Its image has the same content as that of {place}, in case {case}."
                yield Problem(source.place, f"{message} Delete one.", case != cut.part.case)
