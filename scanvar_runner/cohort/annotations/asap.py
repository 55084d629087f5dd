"""ASAP's XML."""

from xml.etree.ElementTree import Element

from scanvar_runner.cohort.annotations.shapes import (
    Drawing,
    Shape,
    check_nesting,
    number,
    rectangle,
    ring,
)
from scanvar_runner.cohort.groups import SEPARATOR, UNCLASSIFIED
from scanvar_runner.cohort.text import folded, tidy
from scanvar_runner.errors import UserError

_AREAS = ("polygon", "spline", "rectangle")  # ASAP's own masks join a spline's points straight
_UNTYPED = "none"  # its points are read as a line, which may or may not close
_MARKS = {"dot": "dot", "pointset": "point set", "measurement": "ruler"}


def parse_asap(root: Element) -> Drawing:
    drawing = Drawing(origin="level0")
    parents = {tidy(group.get("name", "")): _parent(group) for group in root.iter("group")}
    for annotation in root.iter("annotation"):
        owner = f"'{annotation.get('name', '')}'"
        kind = folded(annotation.get("type", ""))
        if kind in _MARKS:
            drawing.skipped[_MARKS[kind]] += 1
            continue
        if kind not in (*_AREAS, _UNTYPED):
            raise UserError(f"{owner} has the unknown type '{kind}'. Save it again from ASAP.")
        points = annotation.findall("coordinates/coordinate")
        if any("order" in point.attrib for point in points):
            points.sort(key=lambda point: number(point.get("order"), f"Order in {owner}"))
        outer = ring([(point.get("x"), point.get("y")) for point in points], owner)
        if kind == "rectangle" and len(outer) == 2:
            outer = rectangle(outer)
        parent = _parent(annotation)
        title = "" if parent else tidy(annotation.get("name", ""))
        drawing.add(Shape(_group(parent, parents), outer, title=title, is_open=kind == _UNTYPED))
    return drawing


def _parent(element: Element) -> str | None:
    name = tidy(element.get("partofgroup", ""))
    return None if folded(name) in ("", "none") else name


def _group(name: str | None, parents: dict[str, str | None]) -> str:
    chain: list[str] = []
    while name is not None:
        chain.insert(0, name)
        check_nesting(len(chain))
        name = parents.get(name)
    return SEPARATOR.join(chain) or UNCLASSIFIED
