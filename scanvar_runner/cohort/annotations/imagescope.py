"""Aperio ImageScope's XML, in which a layer is a group."""

from xml.etree.ElementTree import Element

from scanvar_runner.cohort.annotations.shapes import Drawing, Shape, ellipse, rectangle, ring
from scanvar_runner.cohort.text import folded, parse_number, tidy

_RECTANGLE, _ELLIPSE = "1", "2"
_AREAS = ("0", _RECTANGLE, _ELLIPSE)
_MARKS = {"3": "arrow", "4": "ruler", "5": "counter"}
_ANALYSIS_LAYER = "3"  # an algorithm's results, with copies of the regions it was given


def parse_imagescope(root: Element) -> Drawing:
    drawing = Drawing(origin="level0", stated_mpp=parse_number(root.get("micronsperpixel", "")))
    for position, layer in enumerate(root.findall("annotation"), start=1):
        group = tidy(layer.get("name", "")) or f"Layer {layer.get('id', str(position)).strip()}"
        for region in layer.findall("regions/region"):
            kind = region.get("type", "0").strip()
            if layer.get("type") == _ANALYSIS_LAYER and region.get("inputregionid", "0") != "0":
                drawing.skipped["analysis result"] += 1
                continue
            if kind not in _AREAS:
                drawing.skipped[_MARKS.get(kind, f"region of type {kind}")] += 1
                continue
            points = [(point.get("x"), point.get("y")) for point in region.findall("vertices/*")]
            outer = ring(points, f"region {region.get('id', '')} in '{group}'")
            if kind == _ELLIPSE and len(outer) in (2, 4):
                outer = ellipse(outer)
            elif kind == _RECTANGLE and len(outer) == 2:
                outer = rectangle(outer)
            is_negative = folded(region.get("negativeroa", "0")) in ("1", "true")
            drawing.add(Shape(group, outer, (), is_negative, tidy(region.get("text", ""))))
    return drawing
