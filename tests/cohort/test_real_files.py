"""Files that real scanners and viewers wrote, against figures worked out by other means."""

import json
from xml.etree import ElementTree

import numpy as np
import openslide
import pytest
import shapely
from PIL import Image
from shapely.geometry import shape

from scanvar_runner.cohort.annotations.reader import read_annotation, read_contents
from scanvar_runner.cohort.listing.manifest import load_cohort
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

PLAIN = ScannerSettings()
SIDE_PX = 1000


def test_tissue_outlines(real_data):
    areas_mm2 = []
    for scan in load_cohort(real_data / "tissue-outlines/cohort.csv").scans:
        overview = read_overview(scan.image, 32, scan.mpp, PLAIN)
        annotation = read_annotation(scan.readings[0], overview, Labels(), PLAIN)
        assert annotation.warnings == ()
        areas_mm2.append(annotation.mask.sum() * overview.geometry.pixel_mm2)
    assert areas_mm2 == pytest.approx([226.6, 112.4, 230.7, 225.4, 264.1, 90.4], abs=0.15)


def test_gland_masks(real_data):
    masks = sorted((real_data / "glands/masks").iterdir())
    assert len(masks) == 80
    for path in masks:
        overview = read_overview(real_data / f"glands/images/{path.stem}.jpg", 1.24, 1.24, PLAIN)
        annotation = read_annotation(Reading("", path), overview, Labels(), PLAIN)
        assert overview.scanned.mean() > 0.99
        expected = np.atleast_3d(Image.open(path)).any(axis=2)
        assert np.array_equal(annotation.mask, expected & overview.scanned)


@pytest.mark.parametrize(
    ("name", "mpp", "overview_mpp"),
    [
        ("CMU-1-Small-Region.svs", None, 32),
        ("tcga-cr-7395-01a-01-ts1.svs", 0.5, 32),
        ("sm_image.dcm", None, 0.998),
        ("cytology/A_BB_563479_1.svs", 2, 32),
        ("cytology/N1_BB_563479_1.ndpi", 2, 32),
        ("cytology/N2_BB_563479_1.ndpi", 2, 32),
        ("cytology/Z_BB_563479_1.tif", 2, 32),
    ],
)
def test_slides_match_a_plain_average_of_level_0(real_data, name, mpp, overview_mpp):
    overview = read_overview(real_data / "slides" / name, overview_mpp, mpp, PLAIN)
    with openslide.OpenSlide(real_data / "slides" / name) as slide:
        full = slide.read_region((0, 0), 0, slide.dimensions).convert("RGB")
    expected = np.asarray(full.resize(overview.geometry.overview_px, Image.Resampling.BOX), int)
    assert overview.scanned.all()
    assert np.abs(overview.rgb - expected).mean() < 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tcga-cr-7395-01a-01-ts1.svs", "does not state its pixel size"),
        ("test3-TRITC 2 (560).ndpi", "fluorescence"),
        ("sm_image.dcm", "too small"),
        ("small_dicom.dcm", "OpenSlide cannot read it"),
        ("cytology/N1_BB_563479_1.ndpi", "claims 1000 µm/px"),
    ],
)
def test_slides_that_are_refused(real_data, name, cause):
    with pytest.raises(UserError, match=cause):
        read_overview(real_data / "slides" / name, 32, None, PLAIN)


def area(points):
    outline = shapely.Polygon([(float(x), float(y)) for x, y in points])
    return shapely.make_valid(outline, method="structure", keep_collapsed=False)


def asap_areas(path):
    for element in ElementTree.parse(path).iter("Annotation"):
        if element.get("Type") in ("Polygon", "Spline", "Rectangle"):
            points = [(point.get("X"), point.get("Y")) for point in element.iter("Coordinate")]
            yield area(points), element.get("PartOfGroup") in ("Exclusion", "negative")


def imagescope_areas(path):
    for layer in ElementTree.parse(path).iter("Annotation"):
        pens = {"0": [], "1": []}
        for region in layer.iter("Region"):
            if region.get("Type") != "4":
                points = [(point.get("X"), point.get("Y")) for point in region.iter("Vertex")]
                pens[region.get("NegativeROA")].append(area(points))
        yield shapely.union_all(pens["0"]) - shapely.union_all(pens["1"]), False


def qupath_areas(path):
    document = json.loads(path.read_text())
    for item in document if isinstance(document, list) else document.get("features", [document]):
        if "Polygon" in item["geometry"]["type"]:
            yield shapely.make_valid(shape(item["geometry"])), False


def ndpa_areas(path):
    """In pixels of 1 µm, on a plane whose corner is 50 mm from the centre of the glass."""
    for element in ElementTree.parse(path).iter("annotation"):
        if element.get("type") == "freehand":
            in_nm = area((p.findtext("x"), p.findtext("y")) for p in element.iter("point"))
        elif element.get("type") == "circle":
            x, y, radius = (float(element.findtext(name)) for name in ("x", "y", "radius"))
            in_nm = shapely.Point(x, y).buffer(radius)
        else:
            continue
        yield shapely.transform(in_nm, lambda points: points / 1000 + 50_000), False


@pytest.mark.parametrize(
    ("kind", "count", "areas"),
    [
        ("asap", 10, asap_areas),
        ("qupath", 6, qupath_areas),
        ("imagescope", 3, imagescope_areas),
        ("ndpa", 1, ndpa_areas),
    ],
)
def test_annotations_match_shapely(real_data, kind, count, areas):
    paths = sorted((real_data / "annotations" / kind).iterdir())
    assert len(paths) == count
    for path in paths:
        kept, cut = ([a for a, is_cut in areas(path) if is_cut == flag] for flag in (False, True))
        expected = shapely.union_all(kept) - shapely.union_all(cut)
        left, top, right, bottom = map(int, expected.bounds if expected.area else (0, 0, 0, 0))
        bounds_px = (left - 1, top - 1, right - left + 3, bottom - top + 3)
        geometry = Geometry(
            (100_000,) * 2, bounds_px, (1, 1), "file", (SIDE_PX,) * 2, (0, 0), (1, 1)
        )
        glass = np.full((SIDE_PX, SIDE_PX, 3), 240, np.uint8)
        overview = Overview(glass, np.ones(glass.shape[:2], bool), geometry)
        reading, scanner = Reading("", path, 1), ScannerSettings(annotation_origin="level0")
        if not expected.area:
            with pytest.raises(UserError, match=r"None of its shapes|does not close"):
                read_annotation(reading, overview, Labels(), scanner)
            continue
        labels = Labels(include=read_contents(path, Labels()).groups)
        found = read_annotation(reading, overview, labels, scanner).mask

        x, y = (
            start + (np.arange(SIDE_PX) + 0.5) * length / SIDE_PX
            for start, length in (bounds_px[0::2], bounds_px[1::2])
        )
        differing = found != shapely.contains_xy(expected, *np.meshgrid(x, y))
        assert differing.sum() <= 0.001 * found.sum(), path.name
        assert found.sum() * geometry.pixel_mm2 == pytest.approx(expected.area / 1e6, rel=0.01)
