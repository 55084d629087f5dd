"""Choosing a reader for an image by its content, and naming what is wrong with it."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import openslide
from PIL import UnidentifiedImageError

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.companions import dicom_series, slide_files
from scanvar_runner.cohort.fingerprint import TIFF_MAGIC
from scanvar_runner.cohort.slides.raster import Block, Box, Raster
from scanvar_runner.cohort.slides.raster_openslide import open_slide
from scanvar_runner.cohort.slides.raster_pillow import open_picture
from scanvar_runner.cohort.slides.raster_tiff import open_tiff, suits_openslide
from scanvar_runner.errors import UserError

# It logs each oddity of a damaged file, which the error that follows already covers.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_VENDOR_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".bif")
_READERS = {"openslide": open_slide, "tiff": open_tiff, "picture": open_picture}


@contextmanager
def open_raster(path: Path, *, is_mask: bool = False) -> Iterator[Raster]:
    """The open image. Any fault of the file, now or in a block, is raised as a UserError."""
    with ExitStack() as stack:
        with named_faults():
            raster = stack.enter_context(_READERS[reader_of(path, is_mask)](slide_files(path)[0]))
        levels = (replace(one, blocks=partial(_guarded, one.blocks)) for one in raster.levels)
        yield replace(raster, levels=tuple(levels), icc_profile=named_faults()(raster.icc_profile))


def reader_of(path: Path, is_mask: bool = False) -> str:
    path = slide_files(path)[0]
    with path.open("rb") as file:
        head = file.read(4)
    if not head:
        raise UserError("The file is empty. Copy it again.")
    vendor = None if is_mask else openslide.OpenSlide.detect_format(path)
    if vendor and suits_openslide(path, vendor):
        return "openslide"
    if dicom_series(path):
        raise UserError("It is DICOM, but not a whole-slide image. Export it as TIFF or PNG.")
    if not vendor and not is_mask and path.suffix.lower() in _VENDOR_SUFFIXES:
        # Other readers would take the preview, or the part that survived, for the slide.
        return "openslide"
    return "tiff" if head in TIFF_MAGIC else "picture"


def _guarded(blocks: Callable[[Box], Iterator[Block]], box: Box) -> Iterator[Block]:
    if math.prod(box[2:]) > limits.LEVEL_PX or max(box[2:]) > limits.LEVEL_SIDE_PX:
        raise UserError(
            f"Reading it takes {box[2]} × {box[3]} px, over the limit of {limits.LEVEL_PX:,} "
            f"in all or {limits.LEVEL_SIDE_PX:,} a side. Save it with a pyramid."
        )
    with named_faults():
        yield from blocks(box)


@contextmanager
def named_faults() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except UnidentifiedImageError as error:
        raise UserError(
            "It is not in a format that can be read. Export it as TIFF, OME-TIFF, PNG or JPEG."
        ) from error
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"{error.strerror}. Check its path and permissions.") from error
    except openslide.OpenSlideError as error:
        raise UserError(
            f"OpenSlide cannot read it ({error}). It is damaged, incomplete or a variant that "
            "OpenSlide does not know: copy it again, or export it as a tiled TIFF."
        ) from error
    except Exception as error:  # decoders raise all kinds on damaged data
        raise UserError(
            f"It is damaged or incomplete ({error or type(error).__name__}). Copy it again."
        ) from error
