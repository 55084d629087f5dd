"""Slides that are too large to hash whole are known by the overview that is read from them.

One is read again whenever its size or times change, so no edit is missed. If the overview comes out
the same, as after a move or a copy, so do all later keys.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

from scanvar_runner.cohort.fingerprint import stamp_if_sampled
from scanvar_runner.errors import UserError
from scanvar_runner.study.cache import Cache
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest
from scanvar_runner.study.reading import ReadOverview
from scanvar_runner.study.runner import thread_count


@dataclass(frozen=True, eq=False)
class ReadLargeSlide(ReadOverview):
    pixels: str  # a digest of the overview and its geometry


def with_pixels(
    tasks: Sequence[ReadOverview], cache: Cache, folder: StudyFolder | None
) -> list[ReadOverview]:
    """What is read goes to the `folder`. With none, only what the cache knows is filled in."""
    stamps = {task: stamp for task in tasks if (stamp := stamp_if_sampled(task.scan.image))}
    known = {task: cache.get([task.key, stamp], lambda: None) for task, stamp in stamps.items()}
    if folder and (new := [task for task, pixels in known.items() if pixels is None]):
        new[0].load_modules()

        def read(task: ReadOverview) -> str | None:
            return cache.get([task.key, stamps[task]], lambda: _read(task, folder))

        pool = ThreadPoolExecutor(thread_count())
        try:
            known |= zip(new, pool.map(read, new), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)
            if folder.exists:
                cache.save()
    return [_knowing(task, known[task]) if known.get(task) else task for task in tasks]


def _read(task: ReadOverview, folder: StudyFolder) -> str | None:
    """None if it cannot be read. The task then fails again in its turn, and is reported by row."""
    try:
        result = task.read()
    except UserError:
        return None
    pixels = digest([result.facts["pixels"], result.facts["geometry"]])
    folder.create()
    if not folder.store.has(large := _knowing(task, pixels)):
        folder.store.put(large, result, 0)
    return pixels


def _knowing(task: ReadOverview, pixels: str) -> ReadLargeSlide:
    own: dict[str, Any] = {entry.name: getattr(task, entry.name) for entry in fields(task)}
    return ReadLargeSlide(**own, pixels=pixels)
