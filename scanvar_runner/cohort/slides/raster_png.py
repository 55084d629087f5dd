"""PNG files band by band. Pillow decodes them only whole, and drops half of 16-bit colour."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np

from scanvar_runner.cohort.slides.raster import BLOCK_SIDE_PX, Block, Box

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBBBB")  # width, height, bits, colour type, two zeros, interlacing
_GREY, _PALETTE = 0, 3
_CHANNELS = {_GREY: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
# For each size of pixel in bytes, the bits and colour type that decode to those very bytes.
_VERBATIM = {1: (8, 0), 2: (8, 4), 3: (8, 2), 4: (8, 6), 6: (16, 2), 8: (16, 6)}


def png_blocks(path: Path, clear: int | tuple[int, ...] | None, _box: Box) -> Iterator[Block]:
    """All rows of a PNG that is not interlaced. `clear` is its transparent colour, if any."""
    with path.open("rb") as file:
        file.seek(len(_SIGNATURE) + 8)
        width, height, bits, kind, *_ = _HEADER.unpack(file.read(_HEADER.size))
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
    file.seek(len(_SIGNATURE))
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
    """Rows of bytes. Each is stored relative to the one above, so that one leads a small PNG."""
    count = len(filtered) // (1 + len(previous))
    header = _HEADER.pack(len(previous) // pixel_bytes, count + 1, *_VERBATIM[pixel_bytes], 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(b"\0" + previous + filtered, 0), b"IEND")
    pixels = imagecodecs.png_decode(
        _SIGNATURE
        + b"".join(
            (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
        )
    )
    stored = pixels.astype(pixels.dtype.newbyteorder(">"), copy=False)
    return stored.reshape(count + 1, -1).view(np.uint8)[1:]


def _samples(rows: np.ndarray, width: int, bits: int, kind: int) -> np.ndarray:
    if bits == 16:
        rows = rows.view(">u2").astype(np.uint16)
    elif bits < 8:
        shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        rows = ((rows[..., None] >> shifts) & (2**bits - 1)).reshape(len(rows), -1)[:, :width]
        rows = rows * (255 // (2**bits - 1)) if kind == _GREY else rows
    return rows.reshape(len(rows), width, -1)
