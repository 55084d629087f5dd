"""One scan's predicted mask as files: the mask, an overlay, and outlines for ASAP and QuPath."""

from collections.abc import Iterator

import cv2
import numpy as np

from scanvar_runner.cohort.annotations.tracing import Region, holes
from scanvar_runner.cohort.annotations.writing import asap_xml, qupath_geojson
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.scans import inks

_GROUP = "node"


def prediction_files(
    overview: Overview, mask: np.ndarray, nodes: list[Region], scanner: ScannerSettings, by: str
) -> Iterator[tuple[str, bytes]]:
    """Each file's ending and content. Outlines count from where we would read them from."""
    corner = np.array(overview.geometry.bounds_px[:2])
    asap_zero = corner if scanner.annotation_origin == "bounds" else 0
    qupath_zero = 0 if scanner.annotation_origin == "level0" else corner
    groups = {
        _GROUP: [node.outer[:-1] - asap_zero for node in nodes],
        "exclusion": [h.as_one_ring()[:-1] - asap_zero for h in holes(mask, overview.geometry)],
    }
    polygons = ([ring - qupath_zero for ring in (node.outer, *node.holes)] for node in nodes)
    yield ".xml", asap_xml(groups, f"Predicted by {by}:")
    yield ".geojson", qupath_geojson(polygons, _GROUP, f"Predicted by {by}:")
    yield "_mask.png", cv2.imencode(".png", mask * np.uint8(255))[1].tobytes()

    overlay = overview.recorded()
    edges, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(overlay, edges, -1, inks.PREDICTED, 1 + max(mask.shape) // 600)
    cv2.putText(overlay, by, (4, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (0, 0, 0), 1, cv2.LINE_AA)
    yield "_overlay.jpg", cv2.imencode(".jpg", overlay[..., ::-1])[1].tobytes()
