"""Slides that are stored as several files: MRXS, DICOM and Hamamatsu VMS."""

import re
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from scanvar_runner.errors import UserError

_SERIES_UID = 0x0020000E


def is_litter(path: Path) -> bool:
    """Whether an operating system, an editor or an archiver left this behind."""
    name = path.name.casefold()
    return name.startswith((".", "~$", "$", "@")) or name in {
        "__macosx",
        "desktop.ini",
        "system volume information",
        "thumbs.db",
    }


def slide_files(image: Path) -> list[Path]:
    """All files that make up a slide, starting with the one to open."""
    if image.is_dir():
        return _dicom_folder(image)
    if image.suffix.lower() == ".mrxs":
        return [image, *_mrxs_data(image)]
    if image.suffix.lower() in (".vms", ".vmu"):
        return [image, *_vms_data(image)]
    if series := dicom_series(image):
        return [image, *(p for p in dicom_files(image.parent).get(series, []) if p != image)]
    return [image]


def dicom_files(folder: Path) -> dict[str, list[Path]]:
    """The DICOM files in a folder by series, largest first."""
    files = sorted(path for path in folder.iterdir() if not is_litter(path) and path.is_file())
    found: dict[str, list[Path]] = {}
    for path in sorted(files, key=lambda path: -path.stat().st_size):
        if series := dicom_series(path):
            found.setdefault(series, []).append(path)
    return found


def dicom_series(path: Path) -> str | None:
    status = path.stat()
    return _dicom_series(path, status.st_size, status.st_mtime_ns)


# Cached because every slide in a folder of DICOM files asks about every file there.
@lru_cache(maxsize=2**16)
def _dicom_series(path: Path, _size: int, _modified_ns: int) -> str | None:
    with path.open("rb") as file:
        if file.read(132)[128:] != b"DICM":  # Other slides need not wait for the import.
            return None
        from pydicom.filereader import read_partial

        file.seek(0)
        # A damaged header raises errors of all kinds, and then the file is in no series.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            header = read_partial(file, stop_when=lambda tag, *_: tag > _SERIES_UID)
            records = header.get("DirectoryRecordSequence") or [header]  # A DICOMDIR has these.
            return next(str(one.SeriesInstanceUID) for one in records if _SERIES_UID in one)
    return None


def _dicom_folder(folder: Path) -> list[Path]:
    series = list(dicom_files(folder).values())
    if not series:
        raise UserError(f"{folder.name} is a folder with no DICOM slide in it. Name an image file.")
    if len(series) > 1:
        raise UserError(
            f"{folder.name} holds {len(series)} DICOM series. Give each slide its own folder, "
            "or name one of the slide's files in a manifest."
        )
    return series[0]


def _mrxs_data(image: Path) -> list[Path]:
    folder = image.with_suffix("")
    if not (folder / "Slidedat.ini").is_file():
        raise UserError(
            f"{image.name} is only a preview: its pixels are in the folder '{folder.name}', which "
            "is missing or lacks Slidedat.ini. Copy the whole folder beside it, under that name."
        )
    data = (p for p in folder.iterdir() if p.suffix.lower() == ".dat" and not is_litter(p))
    return [folder / "Slidedat.ini", *sorted(data)]


def _vms_data(image: Path) -> list[Path]:
    with image.open(errors="surrogateescape") as file:
        names = re.findall(r"^(?:Image|Map)File[^=\n]*=(.+)$", file.read(2**20), re.M)
    return [image.parent / name.strip() for name in names]
