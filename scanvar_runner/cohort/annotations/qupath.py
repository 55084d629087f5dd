"""GeoJSON as QuPath and scripts write it."""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from scanvar_runner.cohort.annotations.nesting import with_holes
from scanvar_runner.cohort.annotations.shapes import Drawing, Shape, check_nesting
from scanvar_runner.cohort.groups import SEPARATOR, UNCLASSIFIED
from scanvar_runner.cohort.scan import Objects
from scanvar_runner.cohort.text import tidy
from scanvar_runner.errors import UserError

_MARKS = {"Point": "point", "MultiPoint": "point set"}
_DETECTIONS = ("detection", "tile", "cell")
_NO_OUTLINES = {"tmacore": "TMA core", "root": "root object"}
# QuPath's own key, then those under which scripts put a class.
_CLASS_KEYS = ("classification", "class", "class_name", "classname", "label")
_CLASS_NUMBER_KEYS = ("class_id", "category_id", "label_id")
_NAME_KEY = re.compile(r"(?!object_?type)\w*(class|label|category|type|group|layer)\w*")
_EXPORT = "Export it again from QuPath as GeoJSON."
_BARE = Shape(UNCLASSIFIED, np.empty((0, 2)))


def parse_geojson(text: str, objects: Objects) -> Drawing:
    drawing = Drawing(origin="bounds")
    _visit(_loaded(text), _BARE, drawing, objects, depth=0)
    is_classed = any(s.group != UNCLASSIFIED and not s.is_detection for s in drawing.shapes)
    if objects == "auto" and is_classed:
        # Beside outlines that have classes, detections without one are nuclei or superpixels.
        kept = [s for s in drawing.shapes if s.group != UNCLASSIFIED or not s.is_detection]
        drawing.skipped += Counter({"unclassified detection": len(drawing.shapes) - len(kept)})
        drawing.shapes = kept
    return drawing


def _loaded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Its JSON is cut short or damaged ({error}). {_EXPORT}") from error


def _visit(node: Any, like: Shape, drawing: Drawing, objects: Objects, depth: int) -> None:
    """`like` has the class and name of the feature that the node belongs to."""
    check_nesting(depth)
    match node:
        case (
            [*members]
            | {"type": "FeatureCollection", "features": [*members]}
            | {"type": "GeometryCollection", "geometries": [*members]}
        ):
            for member in members:
                _visit(member, like, drawing, objects, depth + 1)
        case {"geometry": _}:
            _visit_feature(node, drawing, objects, depth)
        case {"type": "Polygon", "coordinates": [*rings]}:
            _add_polygon(rings, like, drawing)
        case {"type": "MultiPolygon", "coordinates": [*polygons]}:
            for polygon in polygons:
                _add_polygon(polygon, like, drawing)
        case {"type": "LineString" | "LinearRing", "coordinates": line}:
            drawing.add(replace(like, outer=_ring(line), is_open=True))
        case {"type": "MultiLineString", "coordinates": [*lines]}:
            _add_lines([_ring(line) for line in lines], like, drawing)
        case {"type": str(kind)} if kind in _MARKS:
            drawing.skipped[_MARKS[kind]] += 1
        case _:
            found = f"an object with {list(node)[:6]}" if isinstance(node, dict) else repr(node)
            raise UserError(f"It is not GeoJSON: {found[:100]} stands for a shape. {_EXPORT}")


def _visit_feature(feature: dict[str, Any], drawing: Drawing, objects: Objects, depth: int) -> None:
    properties = feature.get("properties") or {}
    if not isinstance(properties, dict):
        raise UserError(f"The properties of a feature are not an object. {_EXPORT}")
    properties = {key.lower(): value for key, value in properties.items()}
    # Before version 0.3 the kind was the id, as in "PathDetectionObject".
    old_kind = str(feature.get("id")).removeprefix("Path")
    kind = str(properties.get("objecttype") or properties.get("object_type") or old_kind)
    kind = kind.removesuffix("Object").replace("_", "").lower()
    is_detection = kind in _DETECTIONS
    if kind in _NO_OUTLINES:
        drawing.skipped[_NO_OUTLINES[kind]] += 1
    elif (is_detection and objects == "annotations") or (kind, objects) == ("cell", "auto"):
        drawing.skipped[kind] += 1
    elif feature["geometry"] is None:
        drawing.skipped["feature without geometry"] += 1
    elif is_detection or objects != "detections":
        group = _group(properties)
        title = _title(properties) if group == UNCLASSIFIED else ""
        like = replace(_BARE, group=group, title=title, is_detection=is_detection)
        _visit(feature["geometry"], like, drawing, objects, depth + 1)
    _visit(properties.get("childobjects") or [], _BARE, drawing, objects, depth + 1)


def _title(properties: dict[str, Any]) -> str:
    """Its name, or else any text under a key that suggests a class."""
    texts = (v for k, v in properties.items() if isinstance(v, str) and _NAME_KEY.fullmatch(k))
    return tidy(str(properties.get("name") or next(texts, "")))


def _group(properties: dict[str, Any]) -> str:
    keys = _CLASS_KEYS + _CLASS_NUMBER_KEYS
    value = next((properties[key] for key in keys if properties.get(key) is not None), None)
    if isinstance(value, str) and value.lstrip().startswith("{"):
        # Tables have no nested cells, so GDAL saves the class as JSON text, and pandas as Python.
        value = _loaded(value if '"' in value else value.replace("'", '"'))
    if isinstance(value, dict):
        value = value.get("names") or value.get("name")
    names = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(name, str | int | float) for name in names):
        raise UserError(f"The class of a feature is not a name. {_EXPORT}")
    return SEPARATOR.join(tidy(str(name)) for name in names) or UNCLASSIFIED


def _add_lines(lines: list[np.ndarray], like: Shape, drawing: Drawing) -> None:
    """Closed lines of one geometry are the boundary of one area, holes included."""
    rings = Drawing(drawing.origin)
    for line in lines:
        is_closed = len(line) > 3 and (line[0] == line[-1]).all()
        (rings if is_closed else drawing).add(replace(like, outer=line, is_open=not is_closed))
    for shape in with_holes(rings.shapes):
        drawing.add(shape)


def _add_polygon(rings: Any, like: Shape, drawing: Drawing) -> None:
    if not isinstance(rings, list):
        raise UserError(f"A polygon is not a list of rings. {_EXPORT}")
    outer, *holes = [_ring(points) for points in rings or [[]]]
    drawing.add(replace(like, outer=outer, holes=tuple(hole for hole in holes if len(hole) > 2)))


def _ring(points: Any) -> np.ndarray:
    try:
        if not isinstance(points, list) or not all(isinstance(p, list) for p in points):
            raise TypeError
        array = np.array([(point[0], point[1]) for point in points], float).reshape(len(points), 2)
        if np.isnan(array).any():
            raise ValueError
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise UserError(f"A ring or line is not a list of [x, y] numbers. {_EXPORT}") from error
    return array
