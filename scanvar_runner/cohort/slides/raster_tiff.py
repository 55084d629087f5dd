"""TIFF files that OpenSlide cannot read, or would misread: strips, OME, 16 bits, masks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from scanvar_runner.cohort.slides import lossy
from scanvar_runner.cohort.slides.pyramid import sound_levels
from scanvar_runner.cohort.slides.raster import Level, Raster
from scanvar_runner.cohort.slides.tiff_blocks import is_untagged_ycbcr, tiff_level
from scanvar_runner.cohort.text import parse_number
from scanvar_runner.cohort.xml_tree import parse_xml
from scanvar_runner.errors import UserError

_UM_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0} | dict.fromkeys(
    ("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0
)
_TIFF_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_OPENSLIDE_CODECS = {
    COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.JPEG, COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE, COMPRESSION.PACKBITS, COMPRESSION.ZSTD,
}  # fmt: skip
_APERIO_CODECS = {COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB}
_AS_RGB = "Export it as one 8-bit RGB picture."


def suits_openslide(path: Path, vendor: str) -> bool:
    """Whether OpenSlide, which takes the file for this vendor's, gets its pixels right."""
    if vendor not in ("aperio", "generic-tiff"):
        return True
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if vendor == "aperio":
            return page.compression in _OPENSLIDE_CODECS | _APERIO_CODECS
        is_special = tiff.is_ome or tiff.is_imagej or page.subifds or _orientation(page) != 1
        is_rgb = page.dtype == np.uint8 and page.shape[2:] == (3,)
        codecs = {one.compression for one in tiff.pages}
        return not is_special and is_rgb and codecs <= _OPENSLIDE_CODECS


@contextmanager
def open_tiff(path: Path) -> Iterator[Raster]:
    with tifffile.TiffFile(path) as tiff:
        index, series = max(enumerate(tiff.series), key=lambda entry: _area_px(entry[1]))
        page, ome = series.keyframe, _ome_pixels(tiff, index)
        _check_layout(series, ome)
        for frame in (frame for level in series.levels for frame in level):
            _check_complete(frame)
        yield Raster(
            levels=_levels(tiff, series),
            mpp=_ome_mpp(ome) or _aperio_mpp(page) or _tag_mpp(tiff, page),
            palette=_palette(page) if page.photometric == PHOTOMETRIC.PALETTE else None,
            orientation=_orientation(page),
            is_lossy=_is_lossy(page),
            bits=_bits(page, ome),
            icc_profile=lambda: page.iccprofile,
        )


def _levels(tiff: tifffile.TiffFile, main: Any) -> tuple[Level, ...]:
    """tifffile lists a padded level as an image of its own, so all images are looked through."""
    others = [series for series in tiff.series if series is not main]
    alike = [level for other in others for level in other.levels if _may_be_level(level, main)]
    fitting = [level.size_px for level in _pyramid(main, alike)[1:]]
    for other in others:
        size_px = other.keyframe.imagewidth, other.keyframe.imagelength
        if not _is_accessory(other, main) and size_px not in fitting:
            raise UserError("It holds several images. Export each to its own file.")
    levels = _pyramid(main, [level for level in alike if _is_reduced(level)])
    # libvips 8.14 converts each further level to YCbCr once more, which spoils its colours.
    return levels[:1] if is_untagged_ycbcr(main.keyframe) else levels


def _pyramid(main: Any, loose: list[Any]) -> tuple[Level, ...]:
    members = [main, *sorted([*main.levels[1:], *loose], key=_area_px, reverse=True)]
    return tuple(sound_levels([tiff_level(member, main.keyframe) for member in members]))


def _may_be_level(other: Any, main: Any) -> bool:
    page, full = other.keyframe, main.keyframe
    forms = {(one.dtype, one.samplesperpixel, one.photometric) for one in (page, full)}
    is_alike = len(forms) == 1 and len(other) == len(main) and page.is_tiled
    is_label = _is_named(other) and other.kind != "svs"  # there, a name goes by position alone
    is_own_image = is_label or (other.kind == "ome" and not _is_reduced(other))
    return is_alike and _area_px(other) < _area_px(main) and not is_own_image


def _area_px(series: Any) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _is_named(series: Any) -> bool:
    name = f"{series.name} {series.keyframe.description[:40]}".lower()
    return any(word in name for word in ("label", "macro", "thumb", "overview"))


def _is_reduced(series: Any) -> bool:
    return series.keyframe.is_reduced or series.keyframe.is_subifd


def _is_accessory(other: Any, main: Any) -> bool:
    return _is_named(other) or _is_reduced(other) or _area_px(other) <= _area_px(main) / 3.9


def _check_layout(series: Any, ome: Element) -> None:
    page = series.keyframe
    # libvips writes a page for each band, alpha included, and only a count of them into the XML.
    are_bands = series.kind == "generic" and ome.get("sizec") == str(len(series)) in ("3", "4")
    are_colours = are_bands or (len(series) == 3 and "C" in series.axes)
    is_one_picture = len(series) == 1 or (are_colours and page.samplesperpixel == 1)
    if not is_one_picture or page.samplesperpixel > 4 or page.imagedepth > 1:
        raise UserError(
            f"It is a stack of channels or planes ({series.axes} {series.shape}). {_AS_RGB}"
        )
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise UserError(f"Its compression ({name}) cannot be decoded. Save it with LZW or JPEG.")
    is_decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
    if page.photometric > PHOTOMETRIC.PALETTE and not is_decoded_to_rgb:
        name = getattr(page.photometric, "name", page.photometric)
        raise UserError(f"It stores its colours as {name}. {_AS_RGB}")


def _check_complete(frame: Any) -> None:
    ends = map(sum, zip(frame.dataoffsets, frame.databytecounts, strict=True))
    if max(ends) > frame.parent.filehandle.size:
        raise EOFError("the file ends too early")


def _is_lossy(page: Any) -> bool:
    segments = zip(page.dataoffsets, page.databytecounts, strict=True)
    offset, length = next((segment for segment in segments if segment[1]), (0, 0))
    page.parent.filehandle.seek(offset)
    head = page.parent.filehandle.read(min(length, lossy.HEAD_BYTES))
    return page.compression in _JPEG or is_untagged_ycbcr(page) or lossy.is_lossy(head)


def _bits(page: Any, ome: Element) -> int | None:
    bits = parse_number(ome.get("significantbits", "")) or page.bitspersample
    return int(bits) if 1 < bits < 8 * page.dtype.itemsize else None


def _orientation(page: Any) -> int:
    value = page.tags.valueof("Orientation", 1)
    return int(value) if value in range(1, 9) else 1


def _palette(page: Any) -> np.ndarray:
    colours = page.colormap.T
    colours = colours >> 8 if colours.max() > 255 else colours
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8)


def _ome_pixels(tiff: tifffile.TiffFile, index: int) -> Element:
    images = parse_xml(tiff.ome_metadata).findall("image/pixels") if tiff.ome_metadata else []
    return images[index] if index < len(images) else Element("pixels")


def _ome_mpp(pixels: Element) -> tuple[float, float] | None:
    x, y = (
        (parse_number(pixels.get(f"physicalsize{axis}", "")) or 0)
        * _UM_PER_UNIT.get(pixels.get(f"physicalsize{axis}unit", "µm"), 0)
        for axis in "xy"
    )
    return (x, y) if x and y else None


def _aperio_mpp(page: Any) -> tuple[float, float] | None:
    stated = re.match(r"(?s)Aperio .*\|\s*MPP = ([^|]*)", page.description)
    mpp = parse_number(stated[1]) if stated else None
    return (mpp, mpp) if mpp else None


def _tag_mpp(tiff: tifffile.TiffFile, page: Any) -> tuple[float, float] | None:
    unit = _TIFF_UNITS.get(page.resolutionunit) or (tiff.imagej_metadata or {}).get("unit")
    if "XResolution" not in page.tags or unit not in _UM_PER_UNIT or min(page.resolution) <= 0:
        return None
    return _UM_PER_UNIT[unit] / page.resolution[0], _UM_PER_UNIT[unit] / page.resolution[1]
