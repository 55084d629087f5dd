"""GeoJSON as QuPath and scripts write it."""

import json
from typing import Any

import numpy as np

from scanvar_runner.cohort.annotations.shapes import Drawing, Shape, check_nesting
from scanvar_runner.cohort.groups import SEPARATOR, UNCLASSIFIED
from scanvar_runner.cohort.text import tidy
from scanvar_runner.errors import UserError

_MARKS = {
    "Point": "point",
    "MultiPoint": "point set",
    "LineString": "line",
    "MultiLineString": "line",
}
_NOT_DRAWN = {
    "detection": "detection",
    "cell": "detection",
    "tile": "detection",
    "tmacore": "TMA core",
    "root": "root object",
}
# QuPath's own key, then those under which scripts put a class.
_CLASS_KEYS = ("classification", "class", "class_name", "label")
_EXPORT = "Export it again from QuPath as GeoJSON."


def parse_geojson(text: str) -> Drawing:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Its JSON is cut short or damaged ({error}). {_EXPORT}") from error
    drawing = Drawing(origin="bounds")
    _visit(document, UNCLASSIFIED, drawing, depth=0)
    return drawing


def _visit(node: Any, group: str, drawing: Drawing, depth: int) -> None:
    check_nesting(depth)
    match node:
        case (
            [*members]
            | {"type": "FeatureCollection", "features": [*members]}
            | {"type": "GeometryCollection", "geometries": [*members]}
        ):
            for member in members:
                _visit(member, group, drawing, depth + 1)
        case {"geometry": _}:
            _visit_feature(node, drawing, depth)
        case {"type": "Polygon", "coordinates": [*rings]}:
            _add_polygon(rings, group, drawing)
        case {"type": "MultiPolygon", "coordinates": [*polygons]}:
            for polygon in polygons:
                _add_polygon(polygon, group, drawing)
        case {"type": str(kind)} if kind in _MARKS:
            drawing.skipped[_MARKS[kind]] += 1
        case _:
            found = f"an object with {list(node)[:6]}" if isinstance(node, dict) else repr(node)
            raise UserError(f"It is not GeoJSON: {found[:100]} stands for a shape. {_EXPORT}")


def _visit_feature(feature: dict[str, Any], drawing: Drawing, depth: int) -> None:
    properties = feature.get("properties") or {}
    if not isinstance(properties, dict):
        raise UserError(f"The properties of a feature are not an object. {_EXPORT}")
    # Before version 0.3 the kind was the id, as in "PathDetectionObject".
    old_kind = str(feature.get("id")).removeprefix("Path")
    kind = str(properties.get("objectType") or properties.get("object_type") or old_kind)
    kind = kind.removesuffix("Object").replace("_", "").lower()
    if kind in _NOT_DRAWN:
        drawing.skipped[_NOT_DRAWN[kind]] += 1
    elif feature["geometry"] is None:
        drawing.skipped["feature without geometry"] += 1
    else:
        _visit(feature["geometry"], _group(properties), drawing, depth + 1)
    _visit(properties.get("childObjects") or [], UNCLASSIFIED, drawing, depth + 1)


def _group(properties: dict[str, Any]) -> str:
    value = next((properties[key] for key in _CLASS_KEYS if properties.get(key) is not None), None)
    if isinstance(value, dict):
        value = value.get("names") or value.get("name")
    names = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(name, str | int | float) for name in names):
        raise UserError(f"The class of a feature is not a name. {_EXPORT}")
    return SEPARATOR.join(tidy(str(name)) for name in names) or UNCLASSIFIED


def _add_polygon(rings: Any, group: str, drawing: Drawing) -> None:
    if not isinstance(rings, list):
        raise UserError(f"A polygon is not a list of rings. {_EXPORT}")
    outer, *holes = [_ring(points) for points in rings or [[]]]
    drawing.add(Shape(group, outer, tuple(hole for hole in holes if len(hole) > 2)))


def _ring(points: Any) -> np.ndarray:
    try:
        if not isinstance(points, list) or not all(isinstance(p, list) for p in points):
            raise TypeError
        array = np.array([(point[0], point[1]) for point in points], float).reshape(len(points), 2)
        if np.isnan(array).any():
            raise ValueError
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise UserError(f"A polygon's ring is not a list of [x, y] numbers. {_EXPORT}") from error
    return array
