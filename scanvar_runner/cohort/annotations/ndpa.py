"""Hamamatsu NDP.view's XML, which has titles but no classes."""

from xml.etree.ElementTree import Element

import numpy as np

from scanvar_runner.cohort.annotations.shapes import Drawing, Shape, ellipse, number, ring
from scanvar_runner.cohort.groups import UNCLASSIFIED
from scanvar_runner.cohort.text import folded, tidy
from scanvar_runner.errors import UserError

_MARKS = {"linearmeasure": "ruler", "pointer": "arrow"}


def parse_ndpa(root: Element) -> Drawing:
    drawing = Drawing(origin="glass_centre")
    for view in root.findall("ndpviewstate"):
        title = tidy(view.findtext("title", ""))
        owner = f"annotation {view.get('id', '')} '{title}'"
        unit = folded(view.findtext("coordformat", "nanometers"))
        if unit != "nanometers":
            raise UserError(f"Its {owner} is in '{unit}', not nanometers. Save it from NDP.view.")
        for annotation in view.findall("annotation"):
            kind = folded(annotation.get("type", "untyped shape"))
            if kind == "circle":
                radius = number(annotation.findtext("radius"), f"radius of {owner}")
                outer = ellipse(_points([annotation], owner) + np.array([[-radius], [radius]]))
            elif kind == "freehand":
                outer = _points(annotation.findall("pointlist/point"), owner)
            else:
                drawing.skipped[_MARKS.get(kind, kind)] += 1
                continue
            is_open = kind == "freehand" and annotation.findtext("closed", "1").strip() == "0"
            drawing.add(Shape(UNCLASSIFIED, outer, title=title, is_open=is_open))
    return drawing


def _points(elements: list[Element], owner: str) -> np.ndarray:
    return ring([(point.findtext("x"), point.findtext("y")) for point in elements], owner)
