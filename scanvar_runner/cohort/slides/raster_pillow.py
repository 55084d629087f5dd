"""PNG, JPEG and other ordinary images, through Pillow."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin
from PIL.JpegImagePlugin import JpegImageFile

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.slides import lossy
from scanvar_runner.cohort.slides.raster import Block, Box, Level, Raster, tile_boxes
from scanvar_runner.cohort.slides.raster_png import png_blocks
from scanvar_runner.errors import UserError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
_BYTES_PER_PIXEL = {"1": 1, "L": 1, "P": 1, "I;16": 2}  # Pillow holds all others in four
_DECODER_COPIES = {"WEBP": 4, "JPEG2000": 5}
_PLAIN_MODES = ("L", "LA", "P", "RGB", "RGBA", "I", "I;16", "F")
_JPEG_FACTORS = (1, 2, 4, 8)

# Pillow refuses a PNG whose ICC profile is over 1 MB, and scanners' own take up to 13 MB.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


@contextmanager
def open_picture(path: Path) -> Iterator[Raster]:
    with _open(path) as image, path.open("rb") as file:
        width, height = image.size
        is_jpeg = isinstance(image, JpegImageFile)
        if getattr(image, "is_animated", False) and not is_jpeg:  # a camera's has its preview too
            raise UserError("It holds several images. Export each to its own file.")
        # A JPEG decoder can average 2, 4 or 8 pixels as it goes, which stands in for a pyramid.
        factors = [f for f in _JPEG_FACTORS if f <= min(image.size)] if is_jpeg else [1]
        dpi = image.info.get("dpi", (0, 0))
        profile = image.info.get("icc_profile")
        # Not the PNG reader's own getexif, which decodes every pixel in search of a late chunk.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        levels = [
            Level((f, f), (-(-width // f), -(-height // f)), partial(_blocks, path, f))
            for f in factors
        ]
        if image.format == "PNG" and not image.info.get("interlace"):
            blocks = partial(png_blocks, path, image.info.get("transparency"))
            levels = [Level((1, 1), image.size, blocks)]
        raster = Raster(
            levels=tuple(levels),
            mpp=(25400 / float(dpi[0]), 25400 / float(dpi[1])) if min(dpi) > 0 else None,
            palette=_palette(image) if image.mode == "P" else None,
            orientation=orientation if orientation in range(1, 9) else 1,
            is_lossy=is_jpeg or lossy.is_lossy(file.read(lossy.HEAD_BYTES)),
            icc_profile=lambda: profile,
        )
    yield raster


def _open(path: Path) -> Image.Image:
    # Pillow's own cap counts the pixels stored; ours counts the bytes decoded.
    cap, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(path, formats=FORMATS)
    finally:
        Image.MAX_IMAGE_PIXELS = cap


def _palette(image: Image.Image) -> np.ndarray:
    ramp = Image.frombytes("P", (256, 1), bytes(range(256)))
    if image.palette:
        ramp.putpalette(image.palette.palette, image.palette.rawmode or image.palette.mode)
    ramp.info = image.info
    return np.asarray(ramp.convert("RGBA"))[0]


def _blocks(path: Path, factor: int, box: Box) -> Iterator[Block]:
    with _open(path) as image:
        width, height = image.size
        # A progressive JPEG keeps two bytes per stored sample, at whatever size it is decoded.
        held_bytes = 0.0
        if isinstance(image, JpegImageFile) and image.info.get("progressive"):
            densities = [across * down for _, across, down, _ in image.layer]
            held_bytes = 2 * width * height * sum(densities) / max(densities)
        if factor > 1:
            image.draft(None, (width // factor, height // factor))
        pixel_bytes = _BYTES_PER_PIXEL.get(image.mode, 4) * _DECODER_COPIES.get(
            image.format or "", 1
        )
        if held_bytes + math.prod(image.size) * pixel_bytes > limits.DECODED_BYTES:
            raise UserError(
                f"At {width} × {height} px it takes over {limits.DECODED_BYTES >> 20} MB "
                "to decode. Convert it to a tiled TIFF: vips tiffsave IN OUT.tif --tile --pyramid"
            )
        for x, y, block_width, block_height in tile_boxes(box):
            part = image.crop((x, y, x + block_width, y + block_height))
            if part.mode in ("L", "RGB") and "transparency" in part.info:
                part = part.convert(part.mode + "A")
            elif part.mode not in _PLAIN_MODES:
                part = part.convert("L" if part.mode == "1" else "RGBA")
            yield Block(x, y, np.atleast_3d(np.asarray(part)))
