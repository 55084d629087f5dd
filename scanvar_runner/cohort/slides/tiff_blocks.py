"""The pixels of one level of a TIFF file, block by block, as a viewer shows them."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.slides.raster import BLOCK_SIDE_PX, Block, Box, Level, tile_boxes
from scanvar_runner.errors import UserError


def _is_raw(page: Any) -> bool:
    """Whether any rows can be read straight from the file, however tall its strips."""
    return page.is_final and not page.is_tiled


def _segment_px(page: Any) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, 1 if _is_raw(page) else min(page.rowsperstrip, page.imagelength)


def tiff_level(series: Any, full: Any) -> Level:
    """`full` is the page of level 0."""
    page = series.keyframe
    return Level(
        (full.imagewidth / page.imagewidth, full.imagelength / page.imagelength),
        (page.imagewidth, page.imagelength),
        partial(_blocks, series, 0 in series[0].databytecounts),
        _segment_px(page) if page.is_tiled else None,
    )


def _blocks(series: Any, has_gaps: bool, wanted: Box) -> Iterator[Block]:
    page = series.keyframe
    width, height = _segment_px(page)
    segment_bytes = width * height * len(series) * page.samplesperpixel * page.dtype.itemsize
    if 2 * segment_bytes > limits.DECODED_BYTES:  # once as decoded, once as handed over
        raise UserError(
            f"It is stored in pieces of {width} × {height} px, too large to decode. "
            "Convert it to a tiled TIFF: vips tiffsave IN OUT.tif --tile --pyramid"
        )
    left, top = wanted[0] // width * width, wanted[1] // height * height
    right = min(math.ceil((wanted[0] + wanted[2]) / width) * width, page.imagewidth)
    bottom = min(math.ceil((wanted[1] + wanted[3]) / height) * height, page.imagelength)
    step_x = width * max(1, BLOCK_SIDE_PX // width)
    step_y = height * max(1, BLOCK_SIDE_PX**2 // (min(step_x, page.imagewidth) * height))
    for box in tile_boxes((left, top, right - left, bottom - top), (step_x, step_y)):
        planes = [
            _read_rows(frame, plane, box) if _is_raw(page) else _read_segments(frame, plane, box)
            for frame in series
            for plane in range(page.shaped[0])
        ]
        samples = np.dstack([part for part, _ in planes]) if len(planes) > 1 else planes[0][0]
        band = max(1, BLOCK_SIDE_PX**2 // box[2])
        for y in range(0, box[3], band):
            stored = planes[0][1][y : y + band] if has_gaps else None
            yield Block(box[0], box[1] + y, _as_displayed(page, samples[y : y + band], stored))


def _read_rows(frame: Any, plane: int, box: Box) -> tuple[np.ndarray, Any]:
    page, file = frame.keyframe, frame.parent.filehandle
    shape = (box[3], page.imagewidth, page.shaped[-1])
    row_bytes = math.prod(shape[1:]) * page.dtype.itemsize
    file.seek(frame.dataoffsets[0] + (plane * page.imagelength + box[1]) * row_bytes)
    stored = np.frombuffer(file.read(box[3] * row_bytes), frame.parent.byteorder + page.dtype.char)
    return stored.reshape(shape).astype(page.dtype, copy=False), None


def _read_segments(frame: Any, plane: int, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The samples in a box, and where the file has any."""
    page, file = frame.keyframe, frame.parent.filehandle
    width, height = _segment_px(page)
    across, down = -(-page.imagewidth // width), -(-page.imagelength // height)
    samples = np.zeros((box[3], box[2], page.shaped[-1]), page.dtype)
    stored = np.ones(samples.shape[:2], bool)
    for x, y, w, h in tile_boxes(box, (width, height)):
        index = (plane * down + y // height) * across + x // width
        where = np.s_[y - box[1] : y - box[1] + h, x - box[0] : x - box[0] + w]
        if frame.databytecounts[index] == 0:
            stored[where] = False
            continue
        file.seek(frame.dataoffsets[index])
        data = file.read(frame.databytecounts[index])
        samples[where] = page.decode(data, index, jpegtables=frame.jpegtables)[0][0, :h, :w]
    return samples, stored


def _as_displayed(page: Any, samples: np.ndarray, stored: np.ndarray | None) -> np.ndarray:
    """Grey or RGB with black at zero and straight alpha, and with missing tiles transparent."""
    if samples.shape[2] in (2, 4) and page.extrasamples == (EXTRASAMPLE.UNSPECIFIED,):
        samples = samples[..., :-1]
    if samples.dtype == bool:
        # One-bit masks hold True for foreground, whichever way their writer tagged them.
        samples = samples.astype(np.uint8) * 255
    elif page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
        samples = np.dstack([(2**page.bitspersample - 1) - samples[..., 0], samples[..., 1:]])
    elif is_untagged_ycbcr(page):
        samples = cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    opaque = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
    if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        return _straightened(samples, opaque)
    if stored is not None and samples.shape[2] in (1, 3):
        return np.dstack([samples, stored.astype(samples.dtype) * opaque])
    return samples


def is_untagged_ycbcr(page: Any) -> bool:
    """libvips stores YCbCr in JPEG 2000 and tags it RGB. Other writers of this code sign it."""
    is_in_colour = page.compression == COMPRESSION.JPEG_2000_LOSSY and page.shaped[-1] == 3
    return is_in_colour and not page.parent.pages.first.software


def _straightened(samples: np.ndarray, opaque: int) -> np.ndarray:
    """From colours that are multiplied by alpha."""
    partly = (samples[..., -1] > 0) & (samples[..., -1] < opaque)
    if not partly.any():
        return samples
    samples, pixels = samples.copy(), samples[partly].astype(np.float32)
    colours = pixels[:, :-1] * (opaque / pixels[:, -1:])
    is_float = samples.dtype.kind == "f"
    samples[partly, :-1] = colours if is_float else np.rint(colours).clip(max=opaque)
    return samples
