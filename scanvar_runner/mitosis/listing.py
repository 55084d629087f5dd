"""A cohort of crops from a MIDOG++ folder or a table, with every fault in its listing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from scanvar_runner.cohort.listing.cells import (
    Spellings,
    absolute,
    is_synthetic,
    named_path,
    no_such_file,
)
from scanvar_runner.cohort.listing.columns import Layout
from scanvar_runner.cohort.listing.headings import PATIENT
from scanvar_runner.cohort.listing.table import Row, read_table
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.text import NOTHING, folded
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import CropCohort, CropInputs, Mark, Part, Source
from scanvar_runner.mitosis.midog import read_midog

_CROPS = Layout(
    "table of crops",
    ("image", "label", "case", "domain"),
    ("synthetic", "patient"),
    {"patient": PATIENT},
)


def inspect_crops(
    path: Path, name: str | None, inputs: CropInputs
) -> tuple[CropCohort, list[Problem]]:
    path = absolute(path)
    try:
        is_folder = path.is_dir()
        parts, synthetic, problems = read_midog(path, inputs.domain) if is_folder else _table(path)
    except OSError as error:
        raise UserError(
            f"Cannot read the cohort {error.filename or path} ({error.strerror}). "
            "Set `cohort` to a MIDOG++ folder or to a table of crops."
        ) from error
    if not is_folder and inputs.domain != "tumour":
        raise UserError("A table of crops has its own `domain` column. Leave domain= out.")
    if not parts and not any(problem.is_error for problem in problems):
        raise UserError(f"{path} lists no labelled crop. Add some.")
    name = name or (path.name if is_folder else f"{path.parent.name}/{path.name}")
    parts.sort(key=lambda part: (part.case, part.domain))
    return CropCohort(name, tuple(parts), synthetic), [*problems, *_unevenness(parts)]


def _unevenness(parts: list[Part]) -> Iterator[Problem]:
    if spread := [case for case, count in Counter(p.case for p in parts).items() if count > 1]:
        message = (
            f"The cases {listing(spread)} have crops in several domains. Most will be learnt from, "
            "and so are not scored even in a held-out domain. If they are different cases that "
            "share a number, give each its own id."
        )
        yield Problem("cohort", message, is_error=False)
    labels: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        labels[part.domain] |= set(part.counts)
    for domain, own in labels.items():
        if absent := sorted(set().union(*labels.values()) - own):
            message = (
                f"{domain} has no crop of {listing(absent)}, so its balanced accuracy is over "
                "fewer classes. A class that only the held-out domain has cannot be learnt."
            )
            yield Problem("cohort", message, is_error=False)


def _table(path: Path) -> tuple[list[Part], bool, list[Problem]]:
    rows, problems = read_table(path, _CROPS)
    spellings = Spellings("label", "case", "domain")
    sources: dict[tuple[str, str], list[Source]] = defaultdict(list)
    places: dict[Path, str] = {}
    for row in rows:
        cells, faults = row.cells, list(spellings.faults(row))
        image = named_path(cells["image"], path.parent)
        if empty := [f"`{column}`" for column in _CROPS.required if not cells[column]]:
            faults.append(f"It has no {' and '.join(empty)}. Fill in the row, or delete it.")
        elif folded(cells["label"]) in NOTHING - {"none"}:
            faults.append(f"Its label is '{cells['label']}'. Name its class, or delete the row.")
        elif image is None:
            faults.append(no_such_file("image", cells["image"], path.parent))
        elif (first := places.setdefault(image, row.place)) != row.place:
            faults.append(f"{image.name} is also the image of {first}. Delete one of the rows.")
        problems += [Problem(row.place, fault) for fault in faults]
        if image and not faults:
            name = image.relative_to(path.parent) if path.parent in image.parents else image
            source = Source(image, row.place, name.as_posix(), (Mark("", cells["label"]),))
            sources[cells["case"], cells["domain"]].append(source)
    parts = [
        Part(case, domain, tuple(sorted(own, key=lambda source: source.name)))
        for (case, domain), own in sources.items()
    ]
    return parts, any(map(is_synthetic, rows)), [*problems, *_split_patients(rows)]


def _split_patients(rows: list[Row]) -> Iterator[Problem]:
    cases: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if folded(row.cells["patient"]) not in NOTHING:
            cases[row.cells["patient"]].setdefault(row.cells["case"], row)
    for patient, own in cases.items():
        if len(own) > 1:
            yield Problem(
                list(own.values())[1].place,
                f"The patient '{patient}' has the cases {listing(list(own))}, and only a case is "
                "kept within one split. Put the patient's id in `case`.",
            )
