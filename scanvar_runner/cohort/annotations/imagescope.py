"""The XML of Aperio ImageScope and of HALO, which follows it. A layer is a group."""

from xml.etree.ElementTree import Element

from scanvar_runner.cohort.annotations.shapes import Drawing, Shape, ellipse, rectangle, ring
from scanvar_runner.cohort.annotations.strokes import is_stroke
from scanvar_runner.cohort.text import folded, parse_number, tidy
from scanvar_runner.errors import UserError

# ImageScope numbers the types that HALO names.
_TYPES = {"0": "polygon", "1": "rectangle", "2": "ellipse", "3": "arrow", "4": "ruler"}
_TYPES |= {"5": "counter"}
_AREAS = ("polygon", "rectangle", "ellipse")
_MARKS = ("arrow", "ruler", "counter", "pin")
_ANALYSIS_LAYER = "3"  # an algorithm's results, with copies of the regions it was given


def parse_imagescope(root: Element) -> Drawing:
    drawing = Drawing(origin="level0", stated_mpp=parse_number(root.get("micronsperpixel", "")))
    for position, layer in enumerate(root.findall("annotation"), start=1):
        group = tidy(layer.get("name", "")) or f"Layer {layer.get('id', str(position)).strip()}"
        for region in layer.findall("regions/region"):
            kind = folded(region.get("type", "0"))
            kind = _TYPES.get(kind, kind)
            owner = f"region {region.get('id', '')} in '{group}'"
            if layer.get("type") == _ANALYSIS_LAYER and region.get("inputregionid", "0") != "0":
                drawing.skipped["analysis result"] += 1
                continue
            if kind in _MARKS:
                drawing.skipped[kind] += 1
                continue
            if kind not in _AREAS:
                raise UserError(f"Its {owner} has the unknown type '{kind}'. Redraw or delete it.")
            points = [(point.get("x"), point.get("y")) for point in region.findall("vertices/*")]
            outer = ring(points, owner)
            if kind == "ellipse" and len(outer) in (2, 4):
                outer = ellipse(outer)
            elif kind == "rectangle" and len(outer) == 2:
                outer = rectangle(outer)
            is_negative = folded(region.get("negativeroa", "0")) in ("1", "true")
            is_open = kind == "polygon" and is_stroke(outer)
            drawing.add(Shape(group, outer, (), is_negative, tidy(region.get("text", "")), is_open))
    return drawing
