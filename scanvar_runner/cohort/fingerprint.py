"""Digests of what files hold, so that stored results survive moving and renaming."""

import hashlib
from pathlib import Path

from scanvar_runner.cohort.companions import dicom_series, slide_files
from scanvar_runner.errors import UserError

WHOLE_BYTES = 32 * 2**20
SAMPLES = 64
SAMPLE_BYTES = 2**16
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def fingerprint(path: Path, *, whole: bool = False) -> str:
    """A digest of the content of a file, or of all files of a slide.

    Large slides are sampled, so a key needs more than this: see `stamp_if_sampled`. Outlines and
    ordinary images never are. `whole` is for masks and the like, which may look like slides.
    """
    try:
        files = slide_files(path)
        gap_bytes = SAMPLE_BYTES if whole or not _is_sampled(files) else _size(files) // SAMPLES
        digests = sorted(_digest(file, gap_bytes) for file in files)
    except OSError as error:
        raise UserError(
            f"{error.filename or path} cannot be read ({error.strerror}). "
            "Check that it is there and that you may read it."
        ) from error
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def stamp_if_sampled(path: Path) -> list[tuple[int, int, int]] | None:
    """What changes with every edit of a slide whose fingerprint may not, and with a copy too.

    A program can put back the time of modification, but not the time of change.
    """
    if not _is_sampled(files := slide_files(path)):
        return None
    return [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)]


def _is_sampled(files: list[Path]) -> bool:
    return _size(files) > WHOLE_BYTES and (len(files) > 1 or _is_slide_container(files[0]))


def _size(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _is_slide_container(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in TIFF_MAGIC or bool(dicom_series(path))


def _digest(path: Path, gap_bytes: int) -> bytes:
    size = path.stat().st_size
    samples = 4 + size // gap_bytes
    with path.open("rb") as file:
        if size <= samples * SAMPLE_BYTES:
            return hashlib.file_digest(file, "sha256").digest()
        digest = hashlib.sha256(str(size).encode())
        for index in range(samples):
            file.seek(index * (size - SAMPLE_BYTES) // (samples - 1))
            digest.update(file.read(SAMPLE_BYTES))
        return digest.digest()
