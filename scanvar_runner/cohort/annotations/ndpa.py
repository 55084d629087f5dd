"""Hamamatsu NDP.view's XML, which has titles but no classes."""

from xml.etree.ElementTree import Element

import numpy as np

from scanvar_runner.cohort.annotations.shapes import Drawing, Shape, ellipse, number, ring
from scanvar_runner.cohort.text import folded, tidy
from scanvar_runner.errors import UserError

_MARKS = {"linearmeasure": "ruler", "pointer": "arrow"}
CLOSING_GAP = 0.2  # of its length; an open line whose ends are nearer was drawn around something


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
                if annotation.findtext("closed", "1").strip() == "0" and not _ends_meet(outer):
                    drawing.skipped["open line"] += 1
                    continue
            else:
                drawing.skipped[_MARKS.get(kind, kind)] += 1
                continue
            drawing.add(Shape(None, outer, title=title))
    return drawing


def _points(elements: list[Element], owner: str) -> np.ndarray:
    return ring([(point.findtext("x"), point.findtext("y")) for point in elements], owner)


def _ends_meet(line: np.ndarray) -> bool:
    length = np.linalg.norm(np.diff(line, axis=0), axis=1).sum()
    return len(line) > 2 and bool(np.linalg.norm(line[-1] - line[0]) <= CLOSING_GAP * length)
