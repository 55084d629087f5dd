"""TIFF files that OpenSlide cannot read, or would misread: strips, OME, 16 bits, masks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.slides.raster import BLOCK_SIDE_PX, Block, Box, Level, Raster, tile_boxes
from scanvar_runner.cohort.text import parse_number
from scanvar_runner.cohort.xml_tree import parse_xml
from scanvar_runner.errors import UserError

_UM_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0} | dict.fromkeys(
    ("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0
)
_TIFF_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_AS_RGB = "Export it as one 8-bit RGB picture."


def is_plain_rgb(path: Path) -> bool:
    """Whether OpenSlide's reader of generic TIFF gets this file's pixels and size right."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_special = tiff.is_ome or tiff.is_imagej or page.subifds or _orientation(page) != 1
        return not is_special and page.dtype == np.uint8 and page.shape[2:] == (3,)


@contextmanager
def open_tiff(path: Path) -> Iterator[Raster]:
    with tifffile.TiffFile(path) as tiff:
        # Other series are thumbnails, labels and macro images, unless they are as large.
        ranked = sorted(enumerate(tiff.series), key=lambda entry: -_area_px(entry[1]))
        index, series = ranked[0]
        if len(ranked) > 1 and not _is_accessory(ranked[1][1], series):
            raise UserError("It holds several images. Export each to its own file.")
        page = series.keyframe
        _check_layout(series)
        for frame in (frame for level in series.levels for frame in level):
            _check_complete(frame)
        yield Raster(
            levels=tuple(_level(level, page) for level in series.levels),
            mpp=_ome_mpp(tiff, index) or _tag_mpp(tiff, page),
            palette=_palette(page) if page.photometric == PHOTOMETRIC.PALETTE else None,
            orientation=_orientation(page),
            is_lossy=page.compression in _JPEG,
            icc_profile=lambda: page.iccprofile,
        )


def _area_px(series: Any) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _is_accessory(other: Any, main: Any) -> bool:
    is_named = any(word in other.name.lower() for word in ("label", "macro", "thumb", "overview"))
    return is_named or other.keyframe.is_reduced or _area_px(other) <= _area_px(main) / 3.9


def _check_layout(series: Any) -> None:
    page = series.keyframe
    is_three_planes = len(series) == 3 and page.samplesperpixel == 1 and "C" in series.axes
    if (len(series) > 1 and not is_three_planes) or page.samplesperpixel > 4 or page.imagedepth > 1:
        raise UserError(
            f"It is a stack of channels or planes ({series.axes} {series.shape}). {_AS_RGB}"
        )
    is_decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
    if page.photometric > PHOTOMETRIC.PALETTE and not is_decoded_to_rgb:
        name = getattr(page.photometric, "name", page.photometric)
        raise UserError(f"It stores its colours as {name}. {_AS_RGB}")


def _check_complete(frame: Any) -> None:
    ends = map(sum, zip(frame.dataoffsets, frame.databytecounts, strict=True))
    if max(ends) > frame.parent.filehandle.size:
        raise EOFError("the file ends too early")


def _orientation(page: Any) -> int:
    value = page.tags.valueof("Orientation", 1)
    return int(value) if value in range(1, 9) else 1


def _palette(page: Any) -> np.ndarray:
    colours = page.colormap.T
    colours = colours >> 8 if colours.max() > 255 else colours
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8)


def _ome_mpp(tiff: tifffile.TiffFile, index: int) -> tuple[float, float] | None:
    images = parse_xml(tiff.ome_metadata).findall("image/pixels") if tiff.ome_metadata else []
    if index >= len(images):
        return None
    x, y = (
        (parse_number(images[index].get(f"physicalsize{axis}", "")) or 0)
        * _UM_PER_UNIT.get(images[index].get(f"physicalsize{axis}unit", "µm"), 0)
        for axis in "xy"
    )
    return (x, y) if x and y else None


def _tag_mpp(tiff: tifffile.TiffFile, page: Any) -> tuple[float, float] | None:
    unit = _TIFF_UNITS.get(page.resolutionunit) or (tiff.imagej_metadata or {}).get("unit")
    if "XResolution" not in page.tags or unit not in _UM_PER_UNIT or min(page.resolution) <= 0:
        return None
    return _UM_PER_UNIT[unit] / page.resolution[0], _UM_PER_UNIT[unit] / page.resolution[1]


def _level(series: Any, full: Any) -> Level:
    page = series.keyframe
    factors = (full.imagewidth / page.imagewidth, full.imagelength / page.imagelength)
    return Level(factors, (page.imagewidth, page.imagelength), partial(_blocks, series))


def _is_raw(page: Any) -> bool:
    """Whether any rows can be read straight from the file, however tall its strips."""
    return page.is_final and not page.is_tiled


def _segment_px(page: Any) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, 1 if _is_raw(page) else min(page.rowsperstrip, page.imagelength)


def _blocks(series: Any, _box: Box) -> Iterator[Block]:
    page = series.keyframe
    width, height = _segment_px(page)
    segment_bytes = width * height * len(series) * page.samplesperpixel * page.dtype.itemsize
    if 2 * segment_bytes > limits.DECODED_BYTES:  # once as decoded, once as handed over
        raise UserError(
            f"It is stored in pieces of {width} × {height} px, too large to decode. "
            "Convert it to a tiled TIFF: vips tiffsave IN OUT.tif --tile --pyramid"
        )
    has_gaps = 0 in series[0].databytecounts
    step_x = width * max(1, BLOCK_SIDE_PX // width)
    step_y = height * max(1, BLOCK_SIDE_PX**2 // (min(step_x, page.imagewidth) * height))
    for box in tile_boxes((0, 0, page.imagewidth, page.imagelength), (step_x, step_y)):
        planes = [
            _read_rows(frame, plane, box) if _is_raw(page) else _read_segments(frame, plane, box)
            for frame in series
            for plane in range(page.shaped[0])
        ]
        samples = np.dstack([part for part, _ in planes]) if len(planes) > 1 else planes[0][0]
        samples = _as_displayed(page, samples, planes[0][1] if has_gaps else None)
        band = max(1, BLOCK_SIDE_PX**2 // box[2])
        for y in range(0, box[3], band):
            yield Block(box[0], box[1] + y, samples[y : y + band])


def _read_rows(frame: Any, plane: int, box: Box) -> tuple[np.ndarray, None]:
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
    """Samples with black at zero, and with missing tiles transparent."""
    if samples.dtype == bool:
        # One-bit masks hold True for foreground, whichever way their writer tagged them.
        samples = samples.astype(np.uint8) * 255
    elif page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
        samples = (2**page.bitspersample - 1) - samples
    has_alpha = samples.shape[2] in (2, 4)
    if has_alpha and page.extrasamples == (tifffile.EXTRASAMPLE.UNSPECIFIED,):
        samples, has_alpha = samples[..., :-1], False
    if stored is not None and not has_alpha:
        opaque = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
        samples = np.dstack([samples, stored.astype(samples.dtype) * opaque])
    return samples
