"""Outlines in each format, in its own coordinates."""

import gzip
import json
import re

import numpy as np
import pytest
import slide_files as files
from slide_files import blob, box, feature, inside, picture, polygon, write_asap

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.annotations.reader import read_annotation
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.cohort.slides.reader import read_overview
from scanvar_runner.errors import UserError

NODE, OTHER, HOLE = blob(200, 170, 110), blob(420, 250, 50), box(160, 160, 200, 200)
RGB = picture([NODE, OTHER], (512, 384))
PIXEL_MM2 = 0.032**2


def overview(corner=(0, 0)):
    plane_px = (512 + corner[0], 384 + corner[1])
    geometry = Geometry(plane_px, (*corner, 512, 384), (4, 4), "file", (64, 48), (0, 0), (4, 4))
    return Overview(files.shrink(RGB, 8), np.ones((48, 64), bool), geometry)


def read(path, view=None, *, origin="auto", annotation_mpp=None, is_prediction=False, **labels):
    return read_annotation(
        Reading("", path, annotation_mpp),
        view or overview(),
        Labels(**labels),
        ScannerSettings(annotation_origin=origin),
        is_prediction=is_prediction,
    )


def mask(*rings):
    return inside(rings, (64, 48), step=8)


def save(folder, content):
    path = folder / "outlines"  # no suffix: formats are told apart by structure
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def edited(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    return path


def test_one_outline_in_every_format_gives_one_mask(tmp_path):
    view = read_overview(
        files.write_mrxs(tmp_path / "a.mrxs", RGB, 4, (9, 21)), 32, None, ScannerSettings()
    )
    corner = np.array([576, 1344])
    # An overview pixel's centre is the corner of a mask's pixel, half a pixel from its centre.
    fine = inside([NODE + 0.5], (512, 384)).astype(np.uint8)
    for path in (
        write_asap(tmp_path / "asap.xml", {"node": [NODE + corner]}),
        files.write_imagescope(tmp_path / "scope.xml", {"node": [NODE + corner]}, mpp=4),
        files.write_geojson(tmp_path / "a.json", {"node": [NODE]}),
        files.write_image(tmp_path / "box.png", fine),
        files.write_image(tmp_path / "plane.png", np.pad(fine, ((1344, 1344), (576, 960)))),
    ):
        found = read(path, view)
        assert np.array_equal(found.mask, mask(NODE)), path.name
        assert (found.warnings, found.unscanned_mm2) == ((), 0)


def test_ndpa_counts_from_the_centre_of_the_glass(tmp_path):
    offset_nm = (12_538_720, -96_063)
    slide = files.write_ndpi(tmp_path / "a.ndpi", RGB, 4, offset_nm)
    path = files.write_ndpa(
        tmp_path / "a.ndpa", {"1": [NODE], "2a": [OTHER]}, (512, 384), 4, offset_nm
    )
    found = read(path, read_overview(slide, 32, 4, ScannerSettings()), include=("node",))
    assert np.array_equal(found.mask, mask(NODE, OTHER))
    assert found.warnings == ()
    # The manifest's pixel size rescales the overview; the outlines stay on the same tissue.
    corrected = read(path, read_overview(slide, 40, 5, ScannerSettings()))
    assert np.array_equal(corrected.mask, found.mask)
    exported = files.write_image(tmp_path / "a.png", RGB)
    with pytest.raises(UserError, match=r"original \.ndpi"):
        read(path, read_overview(exported, 32, 4, ScannerSettings()))


def test_ndpa_shapes(tmp_path):
    shapes = (
        '<annotation type="circle"><x>-224000</x><y>-88000</y><radius>320000</radius></annotation>',
        '<annotation type="linearmeasure"><x1>0</x1><y1>0</y1><x2>9</x2><y2>9</y2></annotation>',
        '<annotation type="pin"><x>0</x><y>0</y></annotation>',
    )
    views = "".join(f"<ndpviewstate><x>5</x><y>5</y>{shape}</ndpviewstate>" for shape in shapes)
    found = read(save(tmp_path, f"<annotations>{views}</annotations>"))
    y, x = np.indices((48, 64)) * 8 + 4
    assert np.array_equal(found.mask, np.hypot(x - 200, y - 170) < 80)
    assert "ruler × 1, pin × 1" in found.warnings[0]

    path = files.write_ndpa(tmp_path / "b", {"LN 1": [NODE], "edge": [OTHER[:30]]}, (512, 384), 4)
    edited(path, "<closed>1", "<closed>0")
    assert np.array_equal(read(path, open_lines="skip").mask, mask(NODE))
    with pytest.raises(UserError, match=r"labels\.include"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_asap_with_decimal_commas_shuffled_vertices_and_any_encoding(tmp_path, encoding):
    lines = write_asap(tmp_path / "a", {"Liège": [NODE]}).read_text("utf-8").splitlines()
    lines[5:65] = sorted(line.replace(".", ",") for line in lines[5:65])
    (tmp_path / "a").write_text("\r\n".join(["", *lines]), encoding)
    assert np.array_equal(read(tmp_path / "a", include=("Liège",)).mask, mask(NODE))


@pytest.mark.parametrize(
    ("kind", "is_area"),
    [("Spline", 1), ("None", 1), ("Rectangle", 1), ("Dot", 0), ("PointSet", 0), ("Measurement", 0)],
)
def test_asap_types(tmp_path, kind, is_area):
    path = write_asap(tmp_path / "a", {"None": [[*HOLE, HOLE[0]], HOLE + 48]})
    found = read(save(tmp_path, path.read_text().replace("Polygon", kind, 1)))
    assert (found.mask.sum(), len(found.warnings)) == (25 + 25 * is_area, 1 - is_area)


def test_nested_asap_groups(tmp_path):
    outlines = {"left": [NODE], "right": [OTHER], "fat": [HOLE]}
    path = write_asap(tmp_path / "a", outlines, {"left": "nodes", "right": "nodes", "fat": "Holes"})
    assert np.array_equal(read(path, include=("nodes",)).mask, mask(NODE, OTHER) & ~mask(HOLE))
    assert np.array_equal(read(path, include=("right",)).mask, mask(OTHER))
    with pytest.raises(UserError, match="circle"):
        read(write_asap(tmp_path / "b", outlines, {"left": "right", "right": "left"}))


@pytest.mark.parametrize("write", [write_asap, files.write_geojson, files.write_imagescope])
class TestSelection:
    @pytest.mark.parametrize("name", ["Exclusion", "NEGATIVE", "hole", "holes", "_2"])
    def test_exclusions_come_last_and_overlaps_do_not_cancel(self, tmp_path, write, name):
        found = read(write(tmp_path / "a", {name: [HOLE], "node": [NODE], "Node": [NODE[::-1]]}))
        assert np.array_equal(found.mask, mask(NODE) & ~mask(HOLE))
        assert found.warnings == ()

    def test_several_groups_need_a_choice(self, tmp_path, write):
        path = write(tmp_path / "a", {"node": [NODE], "fat": [OTHER]})
        with pytest.raises(UserError, match=r"'node' in .*'fat' in .*labels\.include"):
            read(path)
        found = read(path, include=("Fat",))
        assert np.array_equal(found.mask, mask(OTHER))

    def test_a_prediction_under_another_name_has_to_be_named(self, tmp_path, write):
        path = write(tmp_path / "a", {"model": [NODE]})
        with pytest.raises(UserError, match=r"labels\.include names 'tumour'"):
            read(path, include=("tumour",))
        with pytest.raises(UserError, match=r"labels\.prediction_include"):
            read(path, include=("tumour",), is_prediction=True)
        found = read(path, include=("tumour",), prediction_include=("model",), is_prediction=True)
        assert np.array_equal(found.mask, mask(NODE))
        ours = write(tmp_path / "b", {"node": [NODE]})
        assert np.array_equal(read(ours, include=("tumour",), is_prediction=True).mask, mask(NODE))

    def test_a_negative_shape_around_another_takes_nothing_from_it(self, tmp_path, write):
        path = write(tmp_path / "a", {"Positive": [HOLE], "Negative": [NODE]})
        assert np.array_equal(read(path, include=("positive",)).mask, mask(HOLE))

    def test_islands_within_islands(self, tmp_path, write):
        node, hole, island, pond, islet = (blob(200, 170, r) for r in (110, 90, 70, 45, 20))
        found = read(write(tmp_path / "a", {"node": [islet, node, island], "hole": [pond, hole]}))
        expected = mask(node) ^ mask(hole) ^ mask(island) ^ mask(pond) ^ mask(islet)
        assert np.array_equal(found.mask, expected)

    def test_an_exclusion_around_a_node_strikes_it_out(self, tmp_path, write):
        path = write(tmp_path / "a", {"node": [NODE, OTHER], "exclusion": [blob(420, 250, 70)]})
        assert np.array_equal(read(path).mask, mask(NODE))

    def test_an_ignored_group_overrules_the_foreground(self, tmp_path, write):
        path = write(tmp_path / "a", {"node": [NODE], "Fold": [HOLE, OTHER]})
        found = read(path, ignore=("fold",))
        assert np.array_equal(found.ignored, mask(HOLE, OTHER))
        assert np.array_equal(found.mask, mask(NODE) & ~mask(HOLE))

    def test_no_shapes_is_a_slide_without_nodes(self, tmp_path, write):
        found = read(write(tmp_path / "a", {}))
        assert (found.mask.sum(), found.warnings) == (0, ())

    def test_a_node_classed_as_negative_is_no_hole(self, tmp_path, write):
        path = write(tmp_path / "a", {"Positive": [NODE], "Negative": [OTHER]})
        with pytest.raises(UserError, match=r"'Negative' in .* no hole.*labels\.include"):
            read(path)
        assert np.array_equal(read(path, include=("positive",)).mask, mask(NODE))
        assert np.array_equal(read(path, include=("positive", "negative")).mask, mask(NODE, OTHER))


HOLED = polygon(NODE, HOLE)
GEOJSON = {
    "bare geometry": HOLED,
    "single feature": feature(HOLED),
    "bare list": [feature(HOLED, "node")],
    "names": feature(HOLED, classification={"names": ["Node", "Left"]}),
    "no properties": {"type": "Feature", "geometry": HOLED, "properties": None},
    "multipolygon": {"type": "MultiPolygon", "coordinates": [HOLED["coordinates"]]},
    "heights": polygon(*(np.column_stack([r, np.zeros(len(r))]) for r in (NODE, HOLE))),
    "geometry collection": feature(
        {"type": "GeometryCollection", "geometries": [HOLED, {"type": "Point"}]}
    ),
    "closed lines": [
        feature({"type": "LineString", "coordinates": [*ring.tolist(), ring[0].tolist()]}, name)
        for name, ring in (("node", NODE), ("hole", HOLE))
    ],
    "boundary": {"type": "MultiLineString", "coordinates": HOLED["coordinates"][::-1]},
    "names and no class": [
        feature(polygon(NODE), name="LN 1"),
        feature(polygon(HOLE), name="Hole"),
    ],
    "only detections": feature(HOLED, "node", objectType="detection"),
    "detections": [
        feature(HOLED, "node", childObjects=[feature(polygon(HOLE), "a", objectType="cell")]),
        {"id": "PathDetectionObject", "geometry": polygon(OTHER)},
        feature(None, "b"),
    ],
}


@pytest.mark.parametrize("form", GEOJSON)
def test_geojson_forms(tmp_path, form):
    path = save(tmp_path, GEOJSON[form])
    (tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    for found in (read(path), read(tmp_path / "packed")):
        assert np.array_equal(found.mask, mask(NODE) & ~mask(HOLE))


def test_an_island_in_a_hole_is_kept(tmp_path):
    island = box(168, 168, 192, 192)
    found = read(save(tmp_path, [polygon(island), HOLED]))
    assert np.array_equal(found.mask, mask(NODE) & ~mask(HOLE) | mask(island))


def test_imagescope_negative_regions_cut_their_own_layer(tmp_path):
    path = files.write_imagescope(tmp_path / "a", {"": [NODE], "b": [NODE]}, {"": [HOLE]})
    assert np.array_equal(read(path, include=("Layer 1",)).mask, mask(NODE) & ~mask(HOLE))
    assert np.array_equal(read(path, include=("b",)).mask, mask(NODE))
    path = files.write_imagescope(tmp_path / "b", {"node": [NODE]}, {"gaps": [HOLE]})
    assert np.array_equal(read(path).mask, mask(NODE) & ~mask(HOLE))


@pytest.mark.parametrize("as_text", [json.dumps, str])
def test_a_class_saved_as_text(tmp_path, as_text):
    shapes = [
        feature(polygon(ring), classification=as_text({"name": name, "color": [1, 2, 3]}))
        for name, ring in (("Tumor", NODE), ("Stroma", OTHER))
    ]
    assert np.array_equal(read(save(tmp_path, shapes), include=("tumor",)).mask, mask(NODE))


@pytest.mark.parametrize(
    ("key", "names"), [("Tissue_Type", ("Tumor", "Fat")), ("category_id", (1, 2))]
)
def test_a_class_under_another_key(tmp_path, key, names):
    shapes = zip((NODE, OTHER), names, strict=True)
    path = save(tmp_path, [feature(polygon(ring), **{key: name}) for ring, name in shapes])
    with pytest.raises(UserError, match="different groups"):
        read(path)
    assert np.array_equal(read(path, include=names[:1]).mask, mask(NODE))


def halo(folder, *regions):
    body = "".join(
        f'<Region Type="{kind}" HasEndcaps="0" NegativeROA="{is_negative:d}"><Vertices>'
        + "".join(f'<V X="{x}" Y="{y}"/>' for x, y in points)
        + "</Vertices><Comments/></Region>"
        for kind, is_negative, points in regions
    )
    layer = f'<Annotation Name="node" Visible="True"><Regions>{body}</Regions></Annotation>'
    return save(folder, f"<Annotations>{layer}</Annotations>")


def test_halo_shapes_with_an_island(tmp_path):
    island = box(168, 168, 192, 192)
    path = halo(
        tmp_path,
        ("Polygon", False, island),
        ("Polygon", False, NODE),
        ("Rectangle", True, [(160, 160), (200, 200)]),
        ("Ellipse", False, [(388, 226), (452, 274)]),
        ("Ruler", False, [(0, 0), (99, 99)]),
        ("Pin", False, [(5, 5)]),
    )
    y, x = np.indices((48, 64)) * 8 + 4
    oval = np.hypot((x - 420) / 32, (y - 250) / 24) < 1
    assert np.array_equal(read(path).mask, mask(NODE) & ~mask(HOLE) | mask(island) | oval)


def as_lines(folder, kind, strokes):
    if kind == "imagescope":
        return files.write_imagescope(folder / "a", {"node": strokes})
    if kind == "halo":
        return halo(folder, *(("Polygon", False, stroke) for stroke in strokes))
    if kind == "ndpa":
        path = files.write_ndpa(folder / "a", {"1": strokes}, (512, 384), 4)
        return edited(path, "<closed>1", "<closed>0")
    lines = [stroke.tolist() for stroke in strokes]
    return save(folder, feature({"type": "MultiLineString", "coordinates": lines}))


@pytest.mark.parametrize("kind", ["imagescope", "halo", "ndpa", "geojson"])
class TestStrokes:
    @pytest.mark.parametrize("count", [2, 3, 7])
    def test_they_are_joined_in_any_order_and_direction(self, tmp_path, kind, count):
        rng = np.random.default_rng(count)
        strokes = [*np.array_split(NODE, count), *np.array_split(OTHER, 2)]
        drawn = [strokes[i][:: rng.choice([-1, 1])] for i in rng.permutation(len(strokes))]
        found = read(as_lines(tmp_path, kind, drawn))
        assert np.array_equal(found.mask, mask(NODE, OTHER))
        assert found.warnings == ()

    def test_half_an_outline_is_ambiguous(self, tmp_path, kind):
        path = as_lines(tmp_path, kind, [NODE[:30], OTHER])
        with pytest.raises(UserError, match=r"does not close.*labels\.open_lines"):
            read(path)
        assert np.array_equal(read(path, open_lines="close").mask, mask(NODE[:30], OTHER))
        assert np.array_equal(read(path, open_lines="skip").mask, mask(OTHER))

    def test_a_straight_line_is_a_mark_and_no_outline(self, tmp_path, kind):
        ruler = np.array([(100, 170), (300, 170)])
        assert np.array_equal(read(as_lines(tmp_path, kind, [NODE, ruler])).mask, mask(NODE))
        with pytest.raises(UserError, match="None of its shapes"):
            read(as_lines(tmp_path, kind, [ruler]))


def named(folder, kind, shapes):
    """Shapes that have names, and no class."""
    if kind == "geojson":
        return save(folder, [feature(polygon(ring), name=name) for name, ring in shapes])
    if kind == "ndpa":
        return files.write_ndpa(folder / "a", {n: [ring] for n, ring in shapes}, (512, 384), 4)
    names, rings = iter(name for name, _ in shapes), [ring for _, ring in shapes]
    if kind == "asap":
        path, key = write_asap(folder / "a", {"None": rings}), "<Annotation Name"
    else:
        path, key = files.write_imagescope(folder / "a", {"": rings}), "Text"
    return save(
        folder, re.sub(f'{key}="[^"]*"', lambda _: f'{key}="{next(names)}"', path.read_text())
    )


@pytest.mark.parametrize("kind", ["geojson", "ndpa", "asap", "imagescope"])
def test_names_stand_in_for_classes(tmp_path, kind):
    path = named(tmp_path, kind, [("Tumor 1", NODE), ("Fat", OTHER), ("hole", HOLE)])
    with pytest.raises(UserError, match=r"Tumor 1.*Fat.*labels\.include"):
        read(path)
    assert np.array_equal(read(path, include=("tumor",)).mask, mask(NODE) & ~mask(HOLE))
    path = named(tmp_path, kind, [("LN 1", NODE), ("LN 2", OTHER)])
    assert np.array_equal(read(path).mask, mask(NODE, OTHER))
    path = named(tmp_path, kind, [("Gleason 3", NODE), ("Gleason 4", OTHER)])
    with pytest.raises(UserError, match="different groups"):
        read(path)
    assert np.array_equal(read(path, include=("Gleason 4",)).mask, mask(OTHER))


def test_detections_within_a_region(tmp_path):
    found = [feature(polygon(HOLE), "Tumor", objectType="detection")]
    path = save(tmp_path, feature(polygon(NODE), "Region", childObjects=found))
    assert np.array_equal(read(path, include=("tumor",)).mask, mask(HOLE))
    path = save(tmp_path, feature(polygon(NODE), "Tumor", childObjects=found))
    with pytest.raises(UserError, match=r"labels\.prediction_objects"):
        read(path, is_prediction=True)
    assert np.array_equal(read(path, objects="annotations").mask, mask(NODE))
    assert np.array_equal(read(path, objects="detections").mask, mask(HOLE))


def test_cells_count_only_if_asked_for(tmp_path):
    path = save(tmp_path, feature(polygon(HOLE), "Tumor", objectType="cell"))
    with pytest.raises(UserError, match=r"cell × 1.*labels\.objects"):
        read(path)
    assert np.array_equal(read(path, objects="detections").mask, mask(HOLE))


def test_imagescope_shapes_of_two_vertices(tmp_path):
    def of_type(kind):
        path = files.write_imagescope(tmp_path / "a", {"node": [[(280, 120), (120, 216)]]})
        return read(edited(path, 'Type="0"', f'Type="{kind}"')).mask

    y, x = np.indices((48, 64)) * 8 + 4
    assert np.array_equal(of_type(1), mask(box(120, 120, 280, 216)))
    assert np.array_equal(of_type(2), np.hypot((x - 200) / 80, (y - 168) / 48) < 1)
    with pytest.raises(UserError, match=r"None of its shapes.*ruler × 1"):
        of_type(4)
    with pytest.raises(UserError, match="unknown type '17'"):
        of_type(17)


def test_outlines_drawn_on_a_finer_scan(tmp_path):
    path = files.write_imagescope(tmp_path / "a", {"node": [NODE * 16]}, mpp=0.25)
    assert np.array_equal(read(path, annotation_mpp=0.25).mask, mask(NODE))
    with pytest.raises(UserError, match=r"`annotation_mpp` to 0\.25"):
        read(path)
    with pytest.raises(UserError, match=r"misses the scanned image.*annotation_mpp"):
        read(write_asap(tmp_path / "b", {"node": [NODE * 16]}))


@pytest.mark.parametrize("corner", [(30, 20), (150, 100), (5000, 9000)])
def test_outlines_that_fit_the_other_origin_name_the_setting(tmp_path, corner):
    view = overview(corner)
    for path, origin in (
        (files.write_geojson(tmp_path / "a", {"node": [NODE + corner]}), "level0"),
        (write_asap(tmp_path / "b", {"node": [NODE]}), "bounds"),
    ):
        with pytest.raises(UserError, match=f"Set annotation_origin to {origin}"):
            read(path, view)
        with pytest.raises(UserError, match=f"Set annotation_origin to {origin}"):
            read(path, view, is_prediction=True)
        assert np.array_equal(read(path, view, origin=origin).mask, mask(NODE))


def test_outlines_on_pale_tissue_are_flagged_and_those_on_glass_refused(tmp_path):
    path = write_asap(tmp_path / "a", {"node": [box(384, 16, 480, 280)]})
    assert "fatty node" in read(path).warnings[0]
    path = write_asap(tmp_path / "a", {"node": [box(400, 16, 480, 96)]})
    with pytest.raises(UserError, match=r"0% of its area lies on stained.*labels\.misfit"):
        read(path)
    assert read(path, misfit="warn").mask.sum() == 100
    assert read(path, is_prediction=True).warnings == ()


def test_an_outline_partly_off_the_image_and_mostly_on_glass_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"on stained tissue.*annotation_mpp"):
        read(write_asap(tmp_path / "a", {"node": [NODE * 2]}))


def test_area_that_was_never_scanned_is_reported(tmp_path):
    view = overview()
    view.scanned[20:22] = False
    found = read(write_asap(tmp_path / "a", {"node": [box(-40, -16, 320, 240)]}), view)
    assert found.mask.sum() == 40 * 28
    assert found.unscanned_mm2 == pytest.approx((45 * 32 - 40 * 28) * PIXEL_MM2)
    assert "never scanned" in found.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "empty"),
        ("x,y\n1,2\n", "neither XML, JSON nor an image"),
        ("<svg/>", "no known annotation format"),
        ("<annotations><image><polygon/></image></annotations>", "no known annotation format"),
        ("<ASAP_Annotations><Annotations>", "cut short"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><ASAP_Annotations>&b;</ASAP_Annotations>', "entities"),
        ({"images": [], "annotations": []}, "not GeoJSON"),
        ({"type": "Polygon", "coordinates": NODE.tolist()}, "x, y"),
        (polygon([(0, 0), (1, 1), (float("nan"), 2)]), "x, y"),
        (polygon([(0, 0), (1, 1), (1e300, 2)]), "far off"),
        ("[" * 40 + "]" * 40, "nested"),
        pytest.param("[" * 100_000, "damaged", id="endless brackets"),
    ],
)
def test_what_is_not_an_annotation_is_refused(tmp_path, content, cause):
    with pytest.raises(UserError, match=f"^outlines: .*{cause}"):
        read(save(tmp_path, content))


def test_a_missing_file_or_number_is_refused(tmp_path):
    with pytest.raises(UserError, match="cannot be read"):
        read(tmp_path / "gone.xml")
    with pytest.raises(UserError, match="'nan', which is not a number"):
        read(edited(write_asap(tmp_path / "a", {"node": [HOLE]}), '"160.0"', '"nan"'))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("ANNOTATION_BYTES", "MB"),
        ("ANNOTATION_VERTICES", "vertices"),
        ("ANNOTATION_RINGS", "outlines"),
        ("FILL_STEPS", "too much to fill"),
    ],
)
def test_limits(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(UserError, match=cause):
        read(write_asap(tmp_path / "a", {"node": [NODE, OTHER]}))
