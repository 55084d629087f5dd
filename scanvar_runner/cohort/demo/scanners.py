"""Four simulated scanners.

Their glass colours and density maps were fitted to one H&E field recorded on an Aperio CS2, a
Pannoramic 1000, a NanoZoomer 2.0-HT and an Aperio GT450 (the MultiScanner SCC figure by
DeepMicroscopy), so the colour differences are of a real size. Pixel sizes are far coarser than
real ones, to keep the files small.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from scanvar_runner.cohort.demo.anatomy import SECTION_MPP, SECTION_PX, Section


@dataclass(frozen=True)
class Scanner:
    mpp: float
    glass: tuple[int, int, int]
    density_map: tuple[tuple[float, float, float], ...]  # right-multiplies RGB optical density
    blur_um: float
    cuts_edge: bool = False


SCANNERS = {
    "A": Scanner(
        mpp=18.4,
        glass=(243, 235, 239),
        density_map=((1.09, 0.06, -0.1), (0.01, 0.97, 0.02), (0.07, 0.09, 1.82)),
        blur_um=9,
    ),
    "B": Scanner(
        mpp=12.2,
        glass=(254, 254, 255),
        density_map=((0.85, 0.03, 0.07), (-0.02, 1.06, -0.03), (0.03, -0.02, 0.85)),
        blur_um=6,
        cuts_edge=True,
    ),
    "C": Scanner(
        mpp=14.0,
        glass=(228, 234, 232),
        density_map=((1, 0, 0), (0, 1, 0), (0, 0, 1)),
        blur_um=10,
    ),
    "D": Scanner(
        mpp=15.5,
        glass=(251, 248, 251),
        density_map=((0.58, 0.11, 0.02), (0.02, 0.35, -0.01), (0.04, 0.02, 0.68)),
        blur_um=13,
    ),
}


@dataclass(frozen=True, eq=False)
class Recording:
    rgb: np.ndarray  # (height, width, 3) uint8 at the scanner's `mpp`
    pose: np.ndarray  # 2x3 affine map from section pixels to these, with (0, 0) at the corner


def record(section: Section, scanner: Scanner, rng: np.random.Generator) -> Recording:
    """Scan a section, which lies a little differently on every stage."""
    zoom = SECTION_MPP / scanner.mpp
    size = np.array(SECTION_PX) * zoom * rng.uniform(1.0, 1.15, 2)
    middle = np.array(SECTION_PX) / 2
    pose = cv2.getRotationMatrix2D(tuple(middle), rng.uniform(-3, 3), zoom)
    pose[:, 2] += size / 2 - middle + rng.uniform(-15, 15, 2)
    if scanner.cuts_edge:
        nodes_end = max((node @ pose[0, :2]).max() + pose[0, 2] for node in section.nodes)
        size[0] = min(size[0], nodes_end + rng.uniform(-30, 20))

    density = cv2.transform(section.density, np.array(scanner.density_map, np.float32).T)
    glass = np.array(scanner.glass) * rng.normal(1, 0.004)
    light = cv2.transform(np.exp(-density - section.dust[..., None]), np.diag(glass))
    light = cv2.GaussianBlur(light, (0, 0), scanner.blur_um / SECTION_MPP)
    # OpenCV puts (0, 0) at the first pixel's centre.
    centred = np.c_[pose[:, :2], pose[:, 2] + pose[:, :2].sum(axis=1) / 2 - 0.5]
    light = cv2.warpAffine(light, centred, (int(size[0]), int(size[1])), borderValue=tuple(glass))
    light += 1.5 * rng.standard_normal((*light.shape[:2], 1), np.float32)
    return Recording(np.clip(light + 0.5, 0, 255).astype(np.uint8), pose)
