"""Outlines as ASAP and QuPath open them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from xml.etree import ElementTree

import numpy as np

_COLOURS = {"exclusion": "#AAAAAA"}


def asap_xml(groups: Mapping[str, Iterable[np.ndarray]], name: str) -> bytes:
    """Rings by group, in full level-0 pixels. Shapes are called `name` and a number."""
    root = ElementTree.Element("ASAP_Annotations")
    shapes = ElementTree.SubElement(root, "Annotations")
    listed = ElementTree.SubElement(root, "AnnotationGroups")
    for group, rings in groups.items():
        colour = _COLOURS.get(group, "#64FE2E")
        ElementTree.SubElement(listed, "Group", Name=group, PartOfGroup="None", Color=colour)
        for ring in rings:
            about = {"Name": f"{name} {len(shapes) + 1}", "Type": "Polygon", "PartOfGroup": group}
            shape = ElementTree.SubElement(shapes, "Annotation", about, Color=colour)
            points = ElementTree.SubElement(shape, "Coordinates")
            for order, (x, y) in enumerate(ring):
                point = {"Order": str(order), "X": f"{x:.3f}", "Y": f"{y:.3f}"}
                ElementTree.SubElement(points, "Coordinate", point)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)


def qupath_geojson(polygons: Iterable[Sequence[np.ndarray]], group: str, name: str) -> bytes:
    """Each polygon is its closed outer ring and then its holes, in QuPath's own coordinates."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [r.round(3).tolist() for r in rings]},
            "properties": {
                "objectType": "annotation",
                "name": f"{name} {number}",
                "classification": {"name": group, "color": [100, 254, 46]},
            },
        }
        for number, rings in enumerate(polygons, 1)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()
