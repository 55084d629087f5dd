"""Telling annotation formats apart by their content."""

import gzip
import zlib
from pathlib import Path

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.annotations.asap import parse_asap
from scanvar_runner.cohort.annotations.imagescope import parse_imagescope
from scanvar_runner.cohort.annotations.ndpa import parse_ndpa
from scanvar_runner.cohort.annotations.qupath import parse_geojson
from scanvar_runner.cohort.annotations.shapes import Drawing
from scanvar_runner.cohort.annotations.strokes import with_strokes_joined
from scanvar_runner.cohort.fingerprint import TIFF_MAGIC
from scanvar_runner.cohort.scan import Objects
from scanvar_runner.cohort.text import decode
from scanvar_runner.cohort.xml_tree import parse_xml
from scanvar_runner.errors import UserError

_IMAGE_MAGIC = (*TIFF_MAGIC, b"\x89PNG", b"\xff\xd8\xff", b"BM", b"GIF8", b"RIFF", b"P4", b"P5")
_FORMATS = "Use ASAP, ImageScope or HALO XML, QuPath GeoJSON, NDPA, or a mask image."


def parse_outlines(path: Path, objects: Objects) -> Drawing | None:
    """The shapes in a file, with its strokes joined; or None if it is an image."""
    drawing = parsed(path, objects)[1]
    return drawing and with_strokes_joined(drawing)


def parsed(path: Path, objects: Objects) -> tuple[str, Drawing | None]:
    """With the name of its reader."""
    try:
        with path.open("rb") as file:
            head = file.read(8)
        if head.startswith(_IMAGE_MAGIC):
            return "mask", None
        if head.startswith((b"\xac\xed", b"PK\x03\x04")):
            raise UserError(f"It is a QuPath data file or a zip archive. {_FORMATS}")
        with gzip.open(path) if head.startswith(b"\x1f\x8b") else path.open("rb") as stream:
            data = stream.read(limits.ANNOTATION_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(
            f"It cannot be read ({error}). Check its path, or copy it again."
        ) from error
    if len(data) > limits.ANNOTATION_BYTES:
        raise UserError(
            f"It holds over {limits.ANNOTATION_BYTES >> 20} MB. "
            "Export the annotations without detections, or as a mask."
        )

    text = decode(data).strip()
    if not text:
        raise UserError(
            "The file is empty, as after a failed copy. For a slide with nothing to outline, "
            "save an annotation file with no shapes."
        )
    if text.startswith(("{", "[")):
        return "qupath", parse_geojson(text, objects)
    if not text.startswith("<"):
        raise UserError(f"It is neither XML, JSON nor an image. {_FORMATS}")
    root = parse_xml(text)
    if root.tag == "asap_annotations":
        return "asap", parse_asap(root)
    if root.tag == "annotations":
        if root.find("ndpviewstate") is not None:
            return "ndpa", parse_ndpa(root)
        if len(root) == 0 or root.find("annotation/regions") is not None:
            return "imagescope", parse_imagescope(root)
    raise UserError(f"Its XML (<{root.tag}>) is in no known annotation format. {_FORMATS}")
