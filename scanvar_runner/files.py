"""Writing so that a reader sees the old whole or the new whole, and locks that outlive no one."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from filelock import SoftFileLease

T = TypeVar("T")

# A holder that has given no sign of life for this long is taken over. Leases, because `flock`
# can be local to one node of a cluster.
LEASE_S = float(os.environ.get("SCANVAR_LEASE_S", 60))


def lease(path: Path) -> "SoftFileLease":
    from filelock import SoftFileLease

    return SoftFileLease(path, lease_duration=LEASE_S, thread_local=False)


def exclusively(path: Path, work: Callable[[], T]) -> T:
    """Do repeatable work under a lease; again if we froze and lost it, as ours may be stale."""
    while True:
        with (claim := lease(path)):
            done = work()
        if claim.compromise is None:
            return done


def unique(path: Path) -> Path:
    return path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")


def write_whole(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = unique(path)
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def starts_alike(path: Path, opening: bytes) -> bool:
    """Whether a file opens as one of ours does, as far as it goes. A missing one does."""
    try:
        with path.open("rb") as file:
            return opening.startswith(file.read(len(opening)))
    except FileNotFoundError:
        return True


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=1).encode())


def read_json(path: Path) -> Any:
    """None if the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


@contextmanager
def whole_folder(path: Path, draft: Path) -> Iterator[Path]:
    """A folder to fill, which then appears at `path` at once. If another got there, it stays."""
    unfinished = unique(draft)
    unfinished.mkdir(parents=True)
    try:
        yield unfinished
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.rename(path)
        except OSError:
            if not path.is_dir():
                raise
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
