"""Artefacts to paint on an overview, and other stains to give its tissue."""

import cv2
import numpy as np

from scanvar_runner.colour.density import from_density, to_density
from scanvar_runner.colour.tissue import slide_glass

SHADES = {
    "green": [(40, 150, 120), (30, 130, 50), (20, 80, 50), (90, 190, 110)],
    "blue": [(30, 60, 200), (20, 30, 120), (60, 130, 210), (50, 60, 160)],
    "black": [(20, 20, 20), (45, 45, 50), (0, 0, 0), (30, 35, 55)],
    "red": [(200, 30, 40), (150, 25, 30), (230, 70, 60), (205, 30, 75)],
}
# The densities of red, green and blue that take the place of haematoxylin and of eosin.
STAINS = {
    "counterstain": ((0.72, 0.63, 0.29), (0.14, 0.13, 0.07)),
    "brown": ((0.27, 0.57, 0.78), (0.5, 0.45, 0.2)),
    "brown and blue": ((0.72, 0.63, 0.29), (0.27, 0.57, 0.78)),
    "blue trichrome": ((0.2, 0.85, 0.5), (0.8, 0.59, 0.11)),
    "green trichrome": ((0.2, 0.85, 0.5), (0.85, 0.35, 0.4)),
    "fibrous trichrome": ((0.8, 0.59, 0.11), (0.2, 0.85, 0.5)),
    "bloody": ((0.1, 0.78, 0.62), (0.1, 0.8, 0.55)),
    "blue H&E": ((0.68, 0.7, 0.24), (0.15, 0.9, 0.3)),
    "silver": ((0.58, 0.58, 0.58), (0.3, 0.3, 0.3)),
}


def pen_path(shape, nodes, width_px, rng):
    """A bool mask of a `ring` around the largest node, a `stroke` across it, or `dots` near it."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(nodes.view(np.uint8))
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    centre = centres[largest]
    radius = np.hypot(*(np.argwhere(labels == largest)[:, ::-1] - centre).T).max()
    turn = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, 200)
    circle = np.c_[np.cos(turn), np.sin(turn)]
    path = np.zeros(nodes.shape, np.uint8)
    if shape == "dots":
        for x, y in (centre + (radius + 2 * width_px + 10) * circle[:-1:40]).astype(int).tolist():
            cv2.circle(path, (x, y), width_px, 1, cv2.FILLED)
        return path.view(bool) & ~nodes
    wobble = 1 + 0.04 * np.sin(3 * turn)[:, None]
    along = np.linspace(-1, 1, 200)[:, None]
    line = {
        "ring": (1.05 * radius + width_px + 10) * wobble * circle,
        "tight ring": 0.9 * radius * wobble * circle,
        "stroke": (radius + 90) * (along * circle[0] + 0.15 * along**2 * circle[50]),
    }[shape]
    return cv2.polylines(path, [(centre + line).astype(np.int32)], False, 1, width_px).view(bool)


def inked(rgb, path, colour, rng, kind="opaque"):
    """Ink that is `opaque`, `translucent` (it absorbs, unevenly) or `blended` half and half."""
    cover = cv2.GaussianBlur(path.astype(np.float32), (0, 0), 0.7)[..., None]
    if kind == "translucent":
        flow = cv2.GaussianBlur(rng.standard_normal(path.shape, np.float32), (0, 0), 4)[..., None]
        density = to_density(np.maximum(colour, 20)) * 0.6 * (1 + 0.1 * flow / flow.std())
        light = rgb * np.exp(-cover * density)
    else:
        light = rgb + (0.55 if kind == "blended" else 1) * cover * (np.float32(colour) - rgb)
    noise = 2 * cover * rng.standard_normal(rgb.shape, np.float32)
    return np.clip(light + noise + 0.5, 0, 255).astype(np.uint8)


def as_jpeg(rgb, quality=80):
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1].copy()


def restained(rgb, stain, scanned=None):
    """The same H&E section, with its texture, in other colours."""
    glass = slide_glass(rgb, np.ones(rgb.shape[:2], bool) if scanned is None else scanned)
    red, green, _ = np.moveaxis(to_density(rgb, glass), -1, 0)
    amounts = np.stack([red / 0.65, np.maximum(green - 1.3 * red, 0)], axis=-1)
    return from_density((amounts @ np.array(STAINS[stain])).astype(np.float32), glass)
