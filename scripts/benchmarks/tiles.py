"""Reading tiles from a whole slide, beside OpenSlide, tiatoolbox and fastslide, by CPU time."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import openslide

from benchmarks.bench import Bench, Row, Work, in_new_process, installed, peak_mb
from benchmarks.checks import alike
from benchmarks.slide_files import write_giant, write_svs
from scanvar_runner.cohort.slides import shared
from scanvar_runner.cohort.slides.regions import open_regions

Corners = list[list[int]]  # x and y in level 0, row by row
Reader = Callable[[Path, Corners, int], Iterator[np.ndarray]]

_SIDE_PX = 224
_SCATTERED = 512
_PER_OPENING = 128  # a run hands tiles to its threads in such lots, and each opens the slide
_COMPARED = 40
_MOST_LEVELS = 1
_PEER_CACHE_BYTES = 2**25  # as OpenSlide has by default


def rows(bench: Bench) -> Iterator[Row]:
    giant = write_giant(bench.folder / "giant.svs")
    small = write_svs(bench.folder / "small.svs", (13_440, 4480), 0.25, (1, 4, 16))
    synthetic = [("synthetic SVS of 10 Gpx", giant, True), ("synthetic SVS", small, False)]
    given = [(path.stem, path, few) for path in bench.slides for few in (True, False)]
    for (name, path, is_scattered), scale in product(given or synthetic, (1, 2)):
        corners = _corners(path, scale, _SCATTERED if is_scattered else None)
        what = f"{'Scattered' if is_scattered else 'All'} tiles ({len(corners):,}), {name}"
        yield from _race(bench, what + " at half resolution" * (scale > 1), path, corners, scale)
    if not bench.slides:
        for count, degrees in ((2000, 0), (20_000, 0), (512, 2)):
            seconds, memory_mb = in_new_process(_alone, giant, _corners(giant, 1, count), degrees)
            what = f"Scattered tiles ({count:,}), synthetic SVS of 10 Gpx, turned by {degrees}°"
            yield Row(what, seconds, note=f"CPU time. The process peaks at {memory_mb:,.0f} MB")


def _race(bench: Bench, what: str, path: Path, corners: Corners, scale: int) -> Iterator[Row]:
    targets = {"OpenSlide": 2, "tiatoolbox": 2, "fastslide": 1}
    readers = dict(zip(("ours", *targets), (_ours, _openslide, _tia, _fastslide), strict=True))
    makers = {name: partial(_work, read, path, corners, scale) for name, read in readers.items()}
    timed = bench.race(installed(makers), rounds=3, clock=time.process_time)
    # The nearest is the judge: OpenSlide interpolates within a level whose size was rounded.
    theirs = {peer: timed[peer].result for peer in targets if peer in timed}
    check = alike(timed["ours"].result, theirs, _MOST_LEVELS)
    for peer, target in targets.items():
        peer_s = timed[peer].seconds if peer in timed else None
        yield Row(what, timed["ours"].seconds, peer, peer_s, target, check, "CPU time")


def _corners(path: Path, scale: int, most: int | None) -> Corners:
    """A grid without gaps or, if `most` is given, up to a fifth of its tiles."""
    with openslide.OpenSlide(path) as slide:
        across, down = (side // (_SIDE_PX * scale) for side in slide.dimensions)
    places = np.arange(across * down)
    if most:
        places = np.sort(
            np.random.default_rng(0).permutation(places)[: min(most, len(places) // 5)]
        )
    return (np.column_stack([places % across, places // across]) * _SIDE_PX * scale).tolist()


def _work(read: Reader, path: Path, corners: Corners, scale: int) -> Work:
    """Opening the slide and reading the tiles, of which some are kept to compare."""
    next(read(path, corners, scale))  # to learn whether it is installed
    every = max(1, len(corners) // _COMPARED)
    return lambda: np.array([t for i, t in enumerate(read(path, corners, scale)) if not i % every])


def _alone(path: Path, corners: Corners, degrees: float) -> tuple[float, float]:
    started = time.process_time()
    for _ in _ours(path, corners, 1, degrees):
        pass
    return time.process_time() - started, peak_mb()


def _ours(path: Path, corners: Corners, scale: int, degrees: float = 0) -> Iterator[np.ndarray]:
    shared.forget()
    centre = (scale - 1) / 2
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    for start in range(0, len(corners), _PER_OPENING):
        with open_regions(path) as regions:
            for x, y in corners[start : start + _PER_OPENING]:
                matrix = np.array([[cos, -sin, x + centre], [sin, cos, y + centre]])
                yield regions.read(matrix, _SIDE_PX)[0]


def _level(downsamples: tuple[float, ...], scale: int) -> tuple[int, int]:
    """The coarsest level that is fine enough, and its factor."""
    level = max(index for index, factor in enumerate(downsamples) if factor < scale * 1.01)
    return level, round(downsamples[level])


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    if len(pixels) > _SIDE_PX:
        pixels = cv2.resize(pixels, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    return pixels[..., :3]


def _openslide(path: Path, corners: Corners, scale: int) -> Iterator[np.ndarray]:
    with openslide.OpenSlide(path) as slide:
        level, factor = _level(slide.level_downsamples, scale)
        exact, size = slide.level_downsamples[level] / factor, (_SIDE_PX * scale // factor,) * 2
        for x, y in corners:
            corner = round(x * exact), round(y * exact)
            yield _shrunk(np.asarray(slide.read_region(corner, level, size)))


def _fastslide(path: Path, corners: Corners, scale: int) -> Iterator[np.ndarray]:
    from fastslide import FastSlide

    with FastSlide.from_file_path(str(path), cache=_PEER_CACHE_BYTES) as slide:
        level, factor = _level(slide.level_downsamples, scale)
        size = (_SIDE_PX * scale // factor,) * 2
        for x, y in corners:
            yield _shrunk(slide.read_region((x // factor, y // factor), level, size).numpy())


def _tia(path: Path, corners: Corners, scale: int) -> Iterator[np.ndarray]:
    # Left unrun, since this package imports all its tools, and with them a dozen more libraries.
    sys.modules.setdefault("tiatoolbox.tools", module_from_spec(find_spec("tiatoolbox.tools")))
    extractor = import_module("tiatoolbox.tools.patchextraction").PointsPatchExtractor
    logging.getLogger().setLevel(logging.ERROR)  # it can warn twice for every tile
    centres = np.array(corners) // scale + (_SIDE_PX - 1) // 2
    yield from extractor(path, centres, _SIDE_PX, resolution=1 / scale, units="baseline")
