"""A level that can only be decoded from its start, copied once into tiles in a temporary file."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace

import imagecodecs
import numpy as np

from scanvar_runner.cohort.slides.raster import Block, Box, Level
from scanvar_runner.errors import UserError

_SIDE_PX = 256


def spilled(level: Level) -> Level:
    """The same pixels, for any number of threads, also after the image is closed."""
    try:
        return replace(level, blocks=_Spill(level).blocks, tile_px=(_SIDE_PX, _SIDE_PX))
    except OSError as error:
        raise UserError(
            f"It has no tiles, and a copy with tiles cannot be written ({error.strerror}). "
            "Set TMPDIR to a folder with more room, or save the image as a tiled TIFF."
        ) from error


class _Spill:
    def __init__(self, level: Level) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        bands: list[Box] = []
        self._offsets: list[np.ndarray] = []  # for each band, those of its tiles and of its end
        for block in level.blocks((0, 0, *level.size_px)):
            self._dtype, self._channels = block.samples.dtype, block.samples.shape[2]
            for top in range(0, len(block.samples), _SIDE_PX):
                band = block.samples[top : top + _SIDE_PX]
                bands.append((block.x, block.y + top, band.shape[1], len(band)))
                self._offsets.append(self._write(band))
        self._file.flush()
        self._bands = np.array(bands)

    def _write(self, band: np.ndarray) -> np.ndarray:
        offsets = [self._file.tell()]
        for x in range(0, band.shape[1], _SIDE_PX):
            tile = band[:, x : x + _SIDE_PX].tobytes()
            self._file.write(imagecodecs.lz4_encode(tile, header=True))
            offsets.append(self._file.tell())
        return np.array(offsets)

    def blocks(self, box: Box) -> Iterator[Block]:
        corners, sizes = self._bands[:, :2], self._bands[:, 2:]
        overlaps = (corners < np.add(box[:2], box[2:])) & (corners + sizes > box[:2])
        for band in np.flatnonzero(overlaps.all(axis=1)):
            x, y, width, height = self._bands[band].tolist()
            first, last = max(box[0] - x, 0), min(box[0] + box[2] - x, width) - 1
            for tile in range(first // _SIDE_PX, last // _SIDE_PX + 1):
                start, end = self._offsets[band][tile : tile + 2]
                with self._lock:
                    self._file.seek(start)
                    data = self._file.read(end - start)
                samples = np.frombuffer(imagecodecs.lz4_decode(data, header=True), self._dtype)
                yield Block(x + tile * _SIDE_PX, y, samples.reshape(height, -1, self._channels))
