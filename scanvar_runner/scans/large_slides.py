"""Slides that are too large to hash whole are known by the overview that is read from them.

One is read again whenever its size or times change, so no edit is missed. If the overview comes out
the same, as after a move or a copy, so do all later keys.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

from scanvar_runner.cohort.fingerprint import stamp_if_sampled
from scanvar_runner.engine.cache import Cache
from scanvar_runner.engine.folder import StudyFolder
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.runner import thread_count
from scanvar_runner.errors import UserError
from scanvar_runner.scans.overview import ReadOverview


class ReadLargeSlide(ReadOverview):
    pixels: str  # a digest of the overview and its geometry


def with_pixels(
    steps: Sequence[ReadOverview], cache: Cache, folder: StudyFolder | None
) -> list[ReadOverview]:
    """What is read goes to the `folder`. With none, only what the cache knows is filled in."""
    stamps = {step: stamp for step in steps if (stamp := stamp_if_sampled(step.scan.image))}
    known = {step: cache.get([step.key, stamp], lambda: None) for step, stamp in stamps.items()}
    if folder and (new := [step for step, pixels in known.items() if pixels is None]):
        new[0].load_modules()

        def read(step: ReadOverview) -> str | None:
            return cache.get([step.key, stamps[step]], lambda: _read(step, folder))

        pool = ThreadPoolExecutor(thread_count())
        try:
            known |= zip(new, pool.map(read, new), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)
            if folder.exists:
                cache.save()
    return [_knowing(step, known[step]) if known.get(step) else step for step in steps]


def _read(step: ReadOverview, folder: StudyFolder) -> str | None:
    """None if it cannot be read. The step then fails again in its turn, and is reported by row."""
    try:
        result = step.read()
    except UserError:
        return None
    pixels = digest([result.facts["pixels"], result.facts["geometry"]])
    folder.create()
    if not folder.store.has(large := _knowing(step, pixels)):
        folder.store.put(large, result, 0)
    return pixels


def _knowing(step: ReadOverview, pixels: str) -> ReadLargeSlide:
    own: dict[str, Any] = {entry.name: getattr(step, entry.name) for entry in fields(step)}
    return ReadLargeSlide(**own, pixels=pixels)
