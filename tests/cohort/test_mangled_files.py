"""Damaged files give our own error or a sound result, never a traceback."""

import contextlib
import gzip
import json

import numpy as np
import pytest
import slide_files as files
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from scanvar_runner.cohort.annotations.reader import read_annotation
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
NODE = files.blob(30, 30, 20, vertices=6).round(1)
OUTLINES = {"node": [NODE], "hole": [files.box(25, 25, 30, 30)]}
RGB = files.picture([NODE], (64, 64))
MASK = files.inside([NODE], (64, 64)).astype(np.uint8)
GEOMETRY = Geometry((80, 80), (8, 8, 64, 64), (32, 32), "file", (64, 64), (0, 0), (32, 32))
OVERVIEW = Overview(RGB, np.ones((64, 64), bool), GEOMETRY)
ANNOTATIONS = {
    "asap.xml": lambda path: files.write_asap(path, {"node": [NODE + 8]}, {"node": "all"}),
    "scope.xml": lambda path: files.write_imagescope(path, {"node": [NODE + 8]}, mpp=32),
    "a.ndpa": lambda path: files.write_ndpa(path, {"1": [NODE + 8]}, (80, 80), 32),
    "a.json": lambda path: files.write_geojson(path, OUTLINES),
    "a.gz": lambda path: path.write_bytes(
        gzip.compress(json.dumps(files.polygon(NODE)).encode(), mtime=0)
    ),
    "mask.png": lambda path: files.write_image(path, MASK),
    "mask.tif": lambda path: tifffile.imwrite(path, MASK, tile=(32, 32), compression="zlib"),
}
IMAGES = {
    "a.svs": lambda path: files.write_svs(path, RGB, 16),
    "a.png": lambda path: files.write_image(path, RGB),
    "a.jpg": lambda path: files.write_image(path, RGB),
    "a.tif": lambda path: tifffile.imwrite(path, RGB, rowsperstrip=16, compression="zlib"),
}
JUNK = st.binary(max_size=4) | st.sampled_from([b'"', b"-", b"1e99", b"null", b"[]", b"<a/>"])
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 8), JUNK)
KEYS = [
    "type",
    "geometry",
    "properties",
    "coordinates",
    "features",
    "classification",
    "names",
    "id",
]
JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["Polygon", "MultiPolygon", "Point"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mangled")


def mangle(path, edit):
    data, (share, length, junk) = path.read_bytes(), edit
    at = int(share * len(data))
    path.write_bytes(data[:at] + junk + data[at + length :])


def annotation(path):
    return read_annotation(Reading("", path), OVERVIEW, Labels(), ScannerSettings())


@pytest.mark.parametrize("name", ANNOTATIONS)
@SEEDED
@given(edit=EDITS)
def test_mangled_annotations(folder, name, edit):
    ANNOTATIONS[name](folder / name)
    mangle(folder / name, edit)
    with contextlib.suppress(UserError):
        found = annotation(folder / name)
        assert (found.mask.shape, found.mask.dtype) == ((64, 64), bool)
        assert 0 <= found.unscanned_mm2 < np.inf


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_a_truncated_annotation_is_never_read_as_a_smaller_one(folder, name):
    ANNOTATIONS[name](folder / name)
    data, whole = (folder / name).read_bytes(), annotation(folder / name).mask
    for size in range(0, len(data), 7):
        (folder / name).write_bytes(data[:size])
        with contextlib.suppress(UserError):
            assert np.array_equal(annotation(folder / name).mask, whole)


@SEEDED
@given(value=JSON, key=st.sampled_from(KEYS), depth=st.integers(0, 2))
def test_any_json_in_any_place_of_a_feature(folder, value, key, depth):
    feature = files.feature(files.polygon(NODE), "node")
    (feature, feature["geometry"], feature["properties"])[depth][key] = value
    (folder / "any.json").write_text(json.dumps(feature))
    with contextlib.suppress(UserError):
        assert annotation(folder / "any.json").mask.shape == (64, 64)


@pytest.mark.parametrize("name", IMAGES)
@SEEDED
@given(edit=EDITS)
def test_mangled_images(folder, name, edit):
    IMAGES[name](folder / name)
    mangle(folder / name, edit)
    with contextlib.suppress(UserError):
        overview = read_overview(folder / name, 32, 16, ScannerSettings())
        assert overview.rgb.shape == (*overview.geometry.overview_px[::-1], 3)
