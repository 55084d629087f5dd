"""PNG files band by band, so that a mask of a whole slide fits in memory.

Pillow decodes them only whole, and libvips replaces a palette's indices, which are a mask's labels.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from scanvar_runner.cohort.slides.raster import BLOCK_SIDE_PX, Block, Box

_GREY, _PALETTE = 0, 3
_CHANNELS = {_GREY: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
# For each size of pixel in bytes, Pillow's layouts that give those very bytes, or every second one.
_VERBATIM = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA", 6: "RGB;16B RGB;16L", 8: "RGBA;16B RGBA;16L"}


def png_blocks(path: Path, clear: int | tuple[int, ...] | None, _box: Box) -> Iterator[Block]:
    """All rows of a PNG that is not interlaced. `clear` is its transparent colour, if any."""
    with path.open("rb") as file:
        width, height, bits, kind = struct.unpack(">16xIIBB7x", file.read(33))
        pixel_bits = bits * _CHANNELS[kind]
        row_bytes = -(-width * pixel_bits // 8)
        previous, y = bytes(row_bytes), 0
        band_bytes = max(1, BLOCK_SIDE_PX**2 // width) * (1 + row_bytes)
        for filtered in _inflated(_compressed(file), band_bytes):
            rows = _unfiltered(previous, filtered, max(1, pixel_bits // 8))[: height - y]
            previous = rows[-1].tobytes()
            samples = _samples(rows, width, bits, kind)
            if clear is not None and kind != _PALETTE:
                alpha = (samples != clear).any(axis=2).astype(samples.dtype)
                samples = np.dstack([samples, alpha * np.iinfo(samples.dtype).max])
            yield Block(0, y, samples)
            y += len(rows)
    if y < height:
        raise EOFError("the file ends too early")


def _compressed(file: BinaryIO) -> Iterator[bytes]:
    while len(head := file.read(8)) == 8:
        length, name = struct.unpack(">I4s", head)
        end = file.tell() + length
        while name == b"IDAT" and (piece := file.read(min(2**16, end - file.tell()))):
            yield piece
        file.seek(end + 4)


def _inflated(pieces: Iterator[bytes], band_bytes: int) -> Iterator[bytes]:
    inflater, band = zlib.decompressobj(), bytearray()
    for piece in pieces:
        while not inflater.eof and (more := inflater.decompress(piece, band_bytes - len(band))):
            band += more
            piece = inflater.unconsumed_tail
            if len(band) == band_bytes:
                yield bytes(band)
                band.clear()
    if not inflater.eof:  # only at its end does the stream's checksum vouch for it
        raise EOFError("the file ends too early")
    if band:
        yield bytes(band)


def _unfiltered(previous: bytes, filtered: bytes, pixel_bytes: int) -> np.ndarray:
    """Rows of bytes. Each is stored relative to the one above, so that one leads the band."""
    size = (len(previous) // pixel_bytes, 1 + len(filtered) // (1 + len(previous)))
    band = zlib.compress(b"\0" + previous + filtered, 0)
    layouts = _VERBATIM[pixel_bytes].split()
    parts = [Image.frombytes(one.split(";")[0], size, band, "zip", one) for one in layouts]
    return np.stack(list(map(np.asarray, parts)), axis=-1).reshape(size[1], -1)[1:]


def _samples(rows: np.ndarray, width: int, bits: int, kind: int) -> np.ndarray:
    if bits == 16:
        rows = rows.view(">u2").astype(np.uint16)
    elif bits < 8:
        shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        rows = ((rows[..., None] >> shifts) & (2**bits - 1)).reshape(len(rows), -1)[:, :width]
        rows = rows * (255 // (2**bits - 1)) if kind == _GREY else rows
    return rows.reshape(len(rows), width, -1)
