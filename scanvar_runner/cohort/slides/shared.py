"""What the threads that read one image work out only once, so that opening it again is cheap."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from scanvar_runner.cohort.slides.raster import Block, Box, Raster

T = TypeVar("T")

_IMAGES_KEPT = 16


class Shared:
    def __init__(self, *_identity: Hashable) -> None:
        self._lock = threading.Lock()
        self._made: dict[Hashable, Any] = {}

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        """Made by the first thread that asks, while the others wait."""
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            return self._made[name]

    def raster(
        self, opener: Callable[[], AbstractContextManager[Raster]], stack: ExitStack
    ) -> Raster:
        """As first described. A thread opens the image, on its stack, only if it needs pixels."""
        opened = cache(lambda: stack.enter_context(opener()))

        def blocks(index: int, box: Box) -> Iterator[Block]:
            return opened().levels[index].blocks(box)

        first = self.once("raster", opened)
        levels = (replace(one, blocks=partial(blocks, i)) for i, one in enumerate(first.levels))
        return replace(first, levels=tuple(levels), icc_profile=lambda: opened().icc_profile())


_lock = threading.Lock()
_kept = lru_cache(_IMAGES_KEPT)(Shared)
forget = _kept.cache_clear


def shared_for(files: Sequence[Path], is_mask: bool) -> Shared:
    """The same for as long as the files stay the same."""
    states = [(path.absolute(), (now := path.stat()).st_size, now.st_mtime_ns) for path in files]
    with _lock:
        return _kept(is_mask, *states)
