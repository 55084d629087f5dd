"""A folder in the layout of MIDOG++: images, one JSON file of boxes, and a table of cases."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.companions import is_litter
from scanvar_runner.cohort.listing.cells import named_path
from scanvar_runner.cohort.listing.columns import Layout
from scanvar_runner.cohort.listing.table import Row, read_table
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.text import decode, folded, tidy
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import IMPOSTER, MITOSIS, Mark, Part, Source

_CASES = Layout("table of cases", ("slide", "tumor", "scanner"))
_LABELS = {"mitotic figure": MITOSIS, "not mitotic figure": IMPOSTER, "hard negative": IMPOSTER}
# The published files spell these in two ways.
_SPELLINGS = {"Hamammatsu": "Hamamatsu", "lymphosarcoma": "lymphoma"}

_Coordinate = Annotated[float, Field(ge=-limits.COORDINATE, le=limits.COORDINATE)]


class _Entry(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Image(_Entry):
    id: int
    file_name: str
    width: int
    height: int
    tumor_type: str | None = None


class _Category(_Entry):
    id: int
    name: str


class _Box(_Entry):
    id: int
    image_id: int
    category_id: int
    bbox: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate]  # two corners, unlike COCO's


class _Info(_Entry):
    synthetic: bool = False


class _Annotations(_Entry):
    info: _Info = Field(default_factory=_Info)
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Box]


def respelt(name: str) -> str:
    return " ".join(_SPELLINGS.get(word, word) for word in tidy(name).split())


def read_midog(folder: Path, domain: str) -> tuple[list[Part], bool, list[Problem]]:
    """Its parts, whether it says that it is synthetic, and its faults."""
    file = _find(folder, "midog*.json")
    listed = _annotations(file)
    table = _find(folder, "datasets_xvalidation.*")
    rows, problems = _cases(table)
    marks = _marks(listed, file.name, problems)
    parts = []
    spelt: dict[str, str] = {}
    for image in (image for image in listed.images if marks[image.id] and image.id in rows):
        row = rows[image.id]
        names = [respelt(row.cells[column]) for column in ("tumor", "scanner")]
        tumour, scanner = (spelt.setdefault(folded(name), name) for name in names)
        if image.tumor_type and folded(respelt(image.tumor_type)) != folded(tumour):
            message = f"It says '{tumour}', and {file.name} '{image.tumor_type}'. Correct one."
            problems.append(Problem(f"{table.name}, {row.place}", message))
        paths = (named_path(image.file_name, home) for home in (folder / "images", folder))
        path, size_px = next(filter(None, paths), None), (image.width, image.height)
        source = Source(path, image.file_name, image.file_name, tuple(marks[image.id]), size_px)
        own = tumour if domain == "tumour" else scanner
        parts.append(Part(str(image.id), own, (source,), tumour, scanner))
    problems += _absences(listed, marks, rows, table)
    if missing := [part.sources[0].name for part in parts if part.sources[0].path is None]:
        message = (
            f"{len(missing)} of the {len(parts)} annotated images are missing: {listing(missing)}. "
            f"MIDOG++ publishes them apart from its annotations. Put them in {folder / 'images'}, "
            f"or delete from {table.name} the rows of those that you do not want."
        )
        problems.append(Problem("cohort", message))
    return parts, listed.info.synthetic, problems


def _find(folder: Path, pattern: str) -> Path:
    """Its makers keep the JSON file one folder down."""
    for entries in (folder.glob("*"), folder.glob("databases/*")):
        found = sorted(p for p in entries if Path(p.name.lower()).match(pattern))
        if found := [path for path in found if not is_litter(path)]:
            if len(found) > 1:
                raise UserError(f"{folder} has {listing([p.name for p in found])}. Keep one.")
            return found[0]
    raise UserError(
        f"{folder} has no {pattern}. With task=mitosis, `cohort` is a folder with MIDOG++.json, "
        "datasets_xvalidation.csv and images/, or a table file with image, label, case and domain."
    )


def _annotations(file: Path) -> _Annotations:
    if file.stat().st_size > limits.ANNOTATION_BYTES:
        raise UserError(f"{file} is over the limit of {limits.ANNOTATION_BYTES >> 20} MB.")
    try:
        listed = _Annotations.model_validate_json(decode(file.read_bytes()))
    except UserError as error:
        raise UserError(f"Cannot read {file}: {error}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its text"
        raise UserError(
            f"{file} is not in the form of MIDOG++ ({where}: {fault['msg']}). Copy it again."
        ) from None
    for what, ids in {
        "image id": [image.id for image in listed.images],
        "annotation id": [box.id for box in listed.annotations],
        "category id": [category.id for category in listed.categories],
    }.items():
        if twice := [str(value) for value, count in Counter(ids).items() if count > 1]:
            raise UserError(f"{file} repeats the {what} {listing(twice)}. Make each unique.")
    return listed


def _cases(table: Path) -> tuple[dict[int, Row], list[Problem]]:
    rows, problems = read_table(table, _CASES)
    cases: dict[int, Row] = {}
    for row in rows:
        slide = row.cells["slide"].removesuffix(".0")
        if not (all(row.cells.values()) and slide.isdecimal() and len(slide) < 19):
            message = f"Give a whole number as its slide ('{slide[:40]}'), a tumour and a scanner."
            problems.append(Problem(row.place, message))
        elif (first := cases.setdefault(int(slide), row)) is not row:
            problems.append(Problem(row.place, f"Slide {slide} is in {first.place}. Delete one."))
    return cases, [Problem(f"{table.name}, {p.place}", p.message, p.is_error) for p in problems]


def _marks(listed: _Annotations, place: str, problems: list[Problem]) -> dict[int, list[Mark]]:
    labels = {c.id: _LABELS.get(folded(c.name), tidy(c.name)) for c in listed.categories}
    images = {image.id: image for image in listed.images}
    marks: dict[int, list[Mark]] = defaultdict(list)
    faulty = defaultdict(list)
    for box in sorted(listed.annotations, key=lambda box: box.id):
        left, top, right, bottom = box.bbox
        image = images.get(box.image_id)
        if image is None or box.category_id not in labels:
            faulty["name an image or a category that is not listed"].append(str(box.id))
        elif right <= left or bottom <= top:
            faulty["are not x1, y1, x2, y2; COCO's width and height will not do"].append(
                str(box.id)
            )
        elif right <= 0 or bottom <= 0 or left >= image.width or top >= image.height:
            faulty["lie outside their image"].append(str(box.id))
        else:
            x = min(max(int((left + right) // 2), 0), image.width - 1)
            y = min(max(int((top + bottom) // 2), 0), image.height - 1)
            marks[image.id].append(Mark(str(box.id), labels[box.category_id], (x, y)))
    for fault, ids in faulty.items():
        problems.append(Problem(place, f"The boxes {listing(ids)} {fault}. Correct them."))
    return marks


def _absences(
    listed: _Annotations, marks: dict[int, list[Mark]], rows: dict[int, Row], table: Path
) -> Iterator[Problem]:
    bare = [image.file_name for image in listed.images if not marks[image.id]]
    unlisted = [i.file_name for i in listed.images if marks[i.id] and i.id not in rows]
    for names, cause in (bare, "have no annotations"), (unlisted, f"are not in {table.name}"):
        if names:
            message = f"{len(names)} images {cause}, and are left out: {listing(names)}."
            yield Problem("cohort", message, is_error=False)
    if unknown := sorted(rows.keys() - {image.id for image in listed.images}):
        message = f"The slides {listing(list(map(str, unknown)))} are not in the JSON file."
        yield Problem(table.name, f"{message} They are left out.", is_error=False)
