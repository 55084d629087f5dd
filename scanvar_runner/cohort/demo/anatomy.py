"""Synthetic H&E sections of lymph nodes in fat, as maps of stain concentration."""

from dataclasses import dataclass

import cv2
import numpy as np

SECTION_MPP = 16.0
SECTION_PX = (880, 640)  # width, height
_STAINS = np.array([[0.52, 0.81, 0.25], [0.10, 0.93, 0.35]], np.float32)

# Haematoxylin and eosin in each kind of tissue.
_CORTEX = (1.45, 0.15)
_FOLLICLE = (1.05, 0.2)
_SINUS = (0.55, 0.4)
_METASTASIS = (0.5, 0.45)
_CAPSULE = (0.2, 0.7)
_FAT = (0.03, 0.08)
_BLOOD = (0.15, 1.25)
_FOLD = (0.8, 0.9)


@dataclass(frozen=True, eq=False)
class Section:
    density: np.ndarray  # (height, width, 3) RGB optical density above the glass's
    dust: np.ndarray  # (height, width) density, grey on every scanner
    nodes: tuple[np.ndarray, ...]  # outer edge of each capsule: (n, 2) x, y in section pixels


def draw_section(rng: np.random.Generator, staining: np.ndarray) -> Section:
    """One slide. `staining` scales haematoxylin and eosin, which vary from patient to patient."""
    canvas = _Canvas(rng)
    places = _node_places(rng)
    for centre, radius in places:
        canvas.paint(canvas.blob(centre + rng.normal(0, 25, 2), radius + rng.uniform(25, 75)), _FAT)
    canvas.stains *= np.exp(0.7 * canvas.noise(2))[..., None]
    for centre, radius in places:
        _draw_surroundings(canvas, centre, radius)
    nodes = tuple(_draw_node(canvas, centre, radius) for centre, radius in places)
    canvas.stains *= np.exp(0.16 * canvas.noise(1.5) + 0.07 * canvas.noise(40))[..., None]
    canvas.stains *= staining * rng.uniform(0.93, 1.07, 2)
    dust = _scatter_debris(canvas)
    return Section(canvas.stains @ _STAINS, dust, nodes)


class _Canvas:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.shape = SECTION_PX[::-1]
        self.stains = np.zeros((*self.shape, 2), np.float32)

    def noise(self, grain_px: float) -> np.ndarray:
        """A smooth random field with about unit variance."""
        coarse = [int(side / grain_px) + 2 for side in self.shape]
        field = self.rng.standard_normal(coarse, np.float32)
        return cv2.resize(field, SECTION_PX, interpolation=cv2.INTER_CUBIC)

    def outline(self, centre: np.ndarray, radius: float, wobble: float = 0.14) -> np.ndarray:
        angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
        waves = np.arange(2, 12)[:, None]
        sizes = self.rng.uniform(0.3, 1, waves.shape) * wobble * (2 / waves) ** 1.5
        phases = self.rng.uniform(0, 2 * np.pi, waves.shape)
        radii = radius * (1 + (sizes * np.cos(waves * angles + phases)).sum(axis=0))
        return centre + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]

    def fill(self, outline: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.shape, np.uint8)
        return cv2.fillPoly(mask, [(outline - 0.5).round().astype(np.int32)], 1).view(bool)

    def blob(self, centre: np.ndarray, radius: float, wobble: float = 0.25) -> np.ndarray:
        return self.fill(self.outline(centre, radius, wobble))

    def strand(self, start: np.ndarray, heading: float, steps: int, width_px: int) -> np.ndarray:
        headings = heading + np.cumsum(self.rng.normal(0, 0.2, steps))
        path = start + 8 * np.cumsum(np.c_[np.cos(headings), np.sin(headings)], axis=0)
        mask = np.zeros(self.shape, np.uint8)
        return cv2.polylines(mask, [path.astype(np.int32)], False, 1, width_px).view(bool)

    def paint(self, where: np.ndarray, tissue: tuple[float, float]) -> None:
        self.stains[where] = tissue


def _direction(angle: float) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)])


def _node_places(rng: np.random.Generator) -> list[tuple[np.ndarray, float]]:
    wanted = rng.integers(1, 5)
    places: list[tuple[np.ndarray, float]] = []
    for _ in range(100):
        radius = rng.uniform(40, 115) if places else rng.uniform(85, 150)
        centre = rng.uniform(1.25 * radius + 35, np.array(SECTION_PX) - 1.25 * radius - 35)
        if all(np.hypot(*(centre - other)) > 1.25 * (radius + size) for other, size in places):
            places.append((centre, radius))
        if len(places) == wanted:
            break
    return places


def _draw_surroundings(canvas: _Canvas, centre: np.ndarray, radius: float) -> None:
    """Septa, vessels, muscle and folds: all outside the node, most in the capsule's colour."""
    rng = canvas.rng

    def beside() -> tuple[np.ndarray, float]:
        angle = rng.uniform(0, 2 * np.pi)
        return centre + (radius + rng.uniform(15, 50)) * _direction(angle), angle

    for _ in range(rng.integers(4, 9)):
        start, angle = beside()
        strand = canvas.strand(start, angle + np.pi / 2, *rng.integers((4, 1), (14, 4)))
        canvas.paint(strand & (canvas.stains[..., 1] > 0), _CAPSULE)
    for _ in range(rng.integers(1, 5)):
        place, size = beside()[0], rng.uniform(5, 16)
        canvas.paint(canvas.blob(place, size), _CAPSULE)
        canvas.paint(canvas.blob(place, size / 2), _BLOOD if rng.random() < 0.5 else _FAT)
    if rng.random() < 0.7:
        place, angle = beside()
        muscle = canvas.blob(place + 20 * _direction(angle), rng.uniform(25, 60), wobble=0.45)
        canvas.paint(muscle & (canvas.noise(4) < 1.1), _CAPSULE)
    if rng.random() < 0.3:
        start, angle = beside()
        canvas.paint(canvas.strand(start, angle + 2, int(rng.integers(5, 12)), 7), _FOLD)


def _draw_node(canvas: _Canvas, centre: np.ndarray, radius: float) -> np.ndarray:
    rng = canvas.rng
    outline = canvas.outline(centre, radius)
    node = canvas.fill(outline)
    depth = cv2.distanceTransform(node.view(np.uint8), cv2.DIST_L2, 3)
    capsule_px = rng.uniform(2, 5)
    pulp = depth > capsule_px + rng.uniform(1.5, 4)

    def within(reach: float) -> np.ndarray:
        return centre + reach * radius * _direction(rng.uniform(0, 2 * np.pi))

    canvas.paint(node, _CAPSULE)
    canvas.paint(depth > capsule_px, _SINUS)
    canvas.paint(pulp, _CORTEX)
    canvas.paint(pulp & (depth < 30) & (canvas.noise(11) > 1), _FOLLICLE)
    cords = np.abs(canvas.noise(9)) < 0.22 + 0.2 * canvas.noise(45)
    canvas.paint((depth > 0.25 * radius) & cords, _SINUS)
    if rng.random() < 0.4:
        deposit = canvas.blob(within(0.6), radius * rng.uniform(0.35, 0.8))
        canvas.paint(pulp & deposit & (canvas.noise(3) < 1.4), _METASTASIS)
    if rng.random() < 0.4:
        hilum = canvas.blob(within(0.25), radius * rng.uniform(0.3, 0.6))
        hilum_edge = cv2.blur(hilum.astype(np.float32), (15, 15))
        canvas.paint((depth > 12) & (2.5 * hilum_edge + 0.6 * canvas.noise(3) > 1.8), _FAT)
    return outline


def _scatter_debris(canvas: _Canvas) -> np.ndarray:
    """Paint crumbs of tissue, and return dust: out of focus, as it lies on the coverslip."""
    rng = canvas.rng
    dirt = np.zeros(canvas.shape, np.float32)
    for x, y in rng.integers(0, SECTION_PX, (rng.integers(5, 25), 2)):
        radius = int(rng.choice([1, 2, 3, 12], p=[0.45, 0.3, 0.18, 0.07]))
        cv2.circle(dirt, (int(x), int(y)), radius, rng.uniform(0.1, 0.4), cv2.FILLED)
    for place in rng.uniform(40, np.array(SECTION_PX) - 40, (rng.integers(0, 4), 2)):
        canvas.paint(canvas.blob(place, rng.uniform(2, 6), wobble=0.5), _FOLD)
    return cv2.GaussianBlur(dirt, (0, 0), 1.8)
