"""Surveying a cohort's annotations and predictions, to decide what they mean."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from scanvar_runner.cohort.annotations.contents import Contents, restored
from scanvar_runner.cohort.annotations.convention import Convention, decide
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.engine.cache import Cache
from scanvar_runner.engine.keys import plain
from scanvar_runner.engine.runner import thread_count
from scanvar_runner.errors import UserError


def decide_conventions(
    annotations: Mapping[Path, str], predictions: Mapping[Path, str], labels: Labels, cache: Cache
) -> tuple[Convention, Convention]:
    """Files come with their fingerprints."""
    return decide(
        _contents(annotations, labels.for_role(is_prediction=False), cache),
        _contents(predictions, labels.for_role(is_prediction=True), cache),
        labels,
    )


def _contents(files: Mapping[Path, str], labels: Labels, cache: Cache) -> dict[Path, Contents]:
    """An unreadable file is left out here. The step that reads it reports it, at its row."""
    keys = {path: ["contents", file, plain(labels)] for path, file in files.items()}
    found = {path: cache.get(key, lambda: None) for path, key in keys.items()}
    if new := [path for path, contents in found.items() if contents is None]:
        from scanvar_runner.cohort.annotations.reader import read_contents

        def read(path: Path) -> Any:
            with suppress(UserError):
                return cache.get(keys[path], lambda: plain(read_contents(path, labels)))

        with ThreadPoolExecutor(thread_count()) as pool:
            found |= zip(new, pool.map(read, new), strict=True)
    return {path: restored(contents) for path, contents in found.items() if contents}
