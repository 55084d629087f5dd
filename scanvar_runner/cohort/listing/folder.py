"""A folder `<scanner>/<slide>.<ext>` as the rows of the manifest that it stands for."""

import re
from collections import defaultdict
from pathlib import Path

from scanvar_runner.cohort.companions import dicom_files, dicom_series, is_litter
from scanvar_runner.cohort.listing.table import MANIFEST, Row
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.text import folded, tidy
from scanvar_runner.errors import UserError

# Includes formats that cannot be read, so that they are refused rather than passed over.
_IMAGE = re.compile(
    r"\.((ome\.)?(tiff?|btf|tf2|tf8)|svs|ndpi|mrxs|dcm|scn|bif|vms|vmu|svslide|czi|qptiff|avs|png"
    r"|jpe?g|jp2|bmp|gif|webp|isyntax|i2syntax|vsi|kfb|sdpc|lif|nd2)$",
    re.I,
)
_OUTLINES = re.compile(r"\.(xml|ndpa|annotations|(geo)?json(\.gz)?)$", re.I)
_ROLE = re.compile(r"[_.-](?:(masks?|annotations?|labels)|predictions?)$", re.I)


def read_folder(folder: Path) -> tuple[list[Row], list[Problem]]:
    rows: list[Row] = []
    problems: list[Problem] = []
    for scanner in _entries(folder):
        if scanner.is_dir() and not _is_study_folder(scanner):
            scanner_rows, scanner_problems = _scanner_rows(scanner)
            rows += scanner_rows
            problems += scanner_problems
    if not rows and not any(problem.is_error for problem in problems):
        tables = [p.name for p in _entries(folder) if p.suffix.lower() in (".csv", ".tsv", ".xlsx")]
        raise UserError(
            f"No slides found in {folder}. Lay it out as <scanner>/<slide>.<ext>, or set `cohort` "
            f"to a manifest{f', such as {listing(tables)} in it' if tables else ''}."
        )
    for path in _entries(folder):
        if _IMAGE.search(path.name):
            message = "It is in no scanner's folder and is left out. Move it if it is a slide."
            problems.append(Problem(path.name, message, is_error=False))
    return rows, problems


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_litter(path))


def _is_study_folder(folder: Path) -> bool:
    return (folder / "scans.csv").exists() or (folder / "mlflow.db").exists()


def _classify(path: Path) -> tuple[str, str] | None:
    """The slide that a file or folder belongs to, and its column in a manifest."""
    if path.is_dir():
        return (path.name, "image") if dicom_files(path) else None
    without_outlines = _OUTLINES.sub("", path.name)
    stem = _IMAGE.sub("", without_outlines)
    if stem == path.name:
        return None
    if role := _ROLE.search(stem):
        return _IMAGE.sub("", stem[: role.start()]), "annotation" if role[1] else "prediction"
    return stem, "image" if without_outlines == path.name else "annotation"


def _scanner_rows(scanner: Path) -> tuple[list[Row], list[Problem]]:
    entries = _entries(scanner)
    mrxs_folders = {path.stem for path in entries if path.suffix.lower() == ".mrxs"}
    slides: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    names: dict[Path, str] = {}
    problems = []

    def report(path: Path, message: str, is_error: bool = True) -> None:
        problems.append(Problem(f"{scanner.name}/{path.name}", message, is_error))

    for path in entries:
        if path.name in mrxs_folders:
            continue
        if found := _classify(path):
            names[path] = tidy(found[0])
            slides[folded(found[0])][found[1]].append(path)
        elif (path / "Slidedat.ini").is_file():
            report(path, f"This MRXS folder lacks its {path.name}.mrxs. Copy that beside it.")
        elif path.is_dir():
            report(path, "This folder is left out. Slides in it would need a manifest.", False)

    rows = []
    first_of_series: dict[str, Path] = {}
    for files in slides.values():
        if "image" not in files:
            orphan = next(iter(files.values()))[0]
            report(orphan, f"No slide here is named '{names[orphan]}'. Rename or move it.", False)
            continue
        image = files["image"][0]
        series = dicom_series(image) if image.is_file() else None
        if series and first_of_series.setdefault(series, image) != image:
            other = first_of_series[series].name
            report(image, f"It is the same DICOM slide as {other}. Give each slide its own folder.")
        elif rivals := [column for column, paths in files.items() if len(paths) > 1]:
            candidates = listing([path.name for path in files[rivals[0]]])
            report(image, f"{candidates} could each be its {rivals[0]}. Keep one.")
        else:
            cells = dict.fromkeys(MANIFEST.columns, "")
            cells |= {"slide": names[image], "scanner": tidy(scanner.name)}
            cells |= {name: f"{scanner.name}/{paths[0].name}" for name, paths in files.items()}
            rows.append(Row(cells["image"], cells))
    return rows, problems
