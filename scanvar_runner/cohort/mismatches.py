"""What would make the comparison of one slide's two scans invalid."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scanvar_runner.cohort import registration
from scanvar_runner.cohort.frame import Box
from scanvar_runner.cohort.likeness import LEAST, SURE, Look, Overlay, Pose
from scanvar_runner.cohort.overview import Overview

_LEAST_ZOOM = 1.2  # pixel sizes that differ by less are as the vendors state them
_CLEARLY = 0.1  # in correlation
_COPIED, _UNRELATED = 0.9, 0.2  # agreement of two annotations


@dataclass(frozen=True, eq=False)
class Seen:
    overview: Overview
    tissue: Box
    truth: np.ndarray | None


@dataclass(frozen=True)
class Mismatch:
    kind: Literal["slide", "pixel size", "annotation", "doubt"]
    cause: str  # of the second scan, up to where the first is named


def find_mismatch(first: Seen, second: Seen) -> Mismatch | None:
    """Only on evidence: a scan that is merely poor is what the study is there to measure."""
    looks = Look(first.overview, first.tissue), Look(second.overview, second.tissue)
    overlay = Overlay(*looks)
    pose = overlay.best()
    if pose.correlation < SURE:
        zoomed = _zoomed(*looks)
        if zoomed and zoomed.correlation >= max(LEAST, pose.correlation + _CLEARLY):
            return Mismatch("pixel size", f"Its tissue is {1 / zoomed.zoom:.2g} times the size of")
        if not _may_register(first.overview, second.overview, pose):
            if pose.correlation < LEAST:
                return Mismatch("slide", "It shows other tissue than")
            doubt = Mismatch("doubt", "Its fine detail does not match that of")
            return _annotation_mismatch(first, second, overlay, pose) or doubt
    return _annotation_mismatch(first, second, overlay, pose)


def _annotation_mismatch(
    first: Seen, second: Seen, overlay: Overlay, pose: Pose
) -> Mismatch | None:
    if first.truth is None or second.truth is None or pose.correlation < LEAST:
        return None
    aligned = overlay.agreement(first.truth, second.truth, pose)
    in_place = overlay.in_place()
    if aligned is None or in_place.correlation > pose.correlation - _CLEARLY:
        unmoved = overlay.agreement(first.truth, second.truth, in_place)
        is_apart = aligned is not None and max(aligned, unmoved or 0) < _UNRELATED
        return (
            Mismatch("annotation", "Its annotation is of other tissue than") if is_apart else None
        )
    if (overlay.agreement(first.truth, second.truth, in_place) or 0) > max(_COPIED, aligned + 0.03):
        return Mismatch("annotation", f"It is {_how(pose)}, yet annotated in the same place as")
    return None


def _zoomed(first: Look, second: Look) -> Pose | None:
    """A cut-off edge changes one side of the tissue, so each side's ratio is tried."""
    zooms = {round(a / b, 2) for a, b in zip(first.sides_px, second.sides_px, strict=True)}
    tried = (zoom for zoom in sorted(zooms) if zoom and abs(math.log(zoom)) > math.log(_LEAST_ZOOM))
    poses = (Overlay(first, second, zoom).best() for zoom in tried)
    return max(poses, key=lambda pose: pose.correlation, default=None)


def _may_register(first: Overview, second: Overview, pose: Pose) -> bool:
    """A smear has no large shapes to tell it by, but its fine detail registers."""
    rgb, scanned = (np.ascontiguousarray(plane[:, ::-1]) for plane in (second.rgb, second.scanned))
    for other in [second, Overview(rgb, scanned, second.geometry)][: 1 + pose.is_mirrored]:
        try:
            registration.register(first, other)
        except registration.RegistrationFailed as failure:
            if not str(failure).startswith("Too little tissue"):
                continue
        return True
    return False


def _how(pose: Pose) -> str:
    degrees = round(pose.degrees) % 360
    return "mirrored" if pose.is_mirrored else f"turned by {degrees}°" if degrees else "shifted"
