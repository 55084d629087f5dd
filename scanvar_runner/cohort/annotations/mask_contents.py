"""Measuring one mask image, so that the cohort can tell labels from shades of grey."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.measure import label

from scanvar_runner.cohort.annotations.contents import (
    COLOUR,
    MaskContents,
    named_values,
    value_name,
    value_names,
)
from scanvar_runner.cohort.annotations.mask_values import (
    colour_planes,
    has_label_indices,
    label_values,
    mask_pixels,
    strength,
)
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.slides.raster import Raster

FEW_VALUES = 16
MOST_CLASSES = 32
LISTED_VALUES = 64
_WINDOW = np.ones((5, 5), np.uint8)


@dataclass
class Texture:
    """Counts along rows, at the mask's own resolution."""

    steps: int = 0  # neighbours that differ
    slopes: int = 0  # pixels that differ from both neighbours: smoothed edges and noise
    contacts: int = 0  # steps between two values other than zero

    def add(self, rows: np.ndarray, palette: np.ndarray | None) -> None:
        values = strength(mask_pixels(rows, palette))
        differs = values[:, 1:] != values[:, :-1]
        self.steps += int(differs.sum())
        self.slopes += int((differs[:, 1:] & differs[:, :-1]).sum())
        self.contacts += int(np.count_nonzero(values[:, 1:][differs & (values[:, :-1] != 0)]))


def describe_mask(
    samples: np.ndarray, raster: Raster, texture: Texture, labels: Labels
) -> MaskContents:
    """`samples` is (height, width, channels), as stored."""
    pixels = mask_pixels(samples, raster.palette, labels.channel)
    bright, values = strength(pixels), label_values(pixels)
    present = _distinct(values)
    count, top = int(np.count_nonzero(present)), float(bright.max())
    is_fraction = bool((present != np.rint(present)).any())
    pieces = 0 if is_fraction else _pieces(values, present)
    contact = texture.contacts / max(texture.steps, 1)

    is_named = count <= FEW_VALUES and np.isin(present, named_values(labels.ignore)).any()
    # Tiny instances make slopes too, but none of them has the lion's share of the foreground.
    has_plateau = np.count_nonzero(bright == top) > 0.3 * np.count_nonzero(bright)
    is_sloped = texture.slopes > (0.15 if has_plateau else 0.5) * texture.steps
    is_smoothed = len(_distinct(bright)) > 2 and top > 100 and is_sloped and not is_named
    is_graded = count > FEW_VALUES and is_sloped
    is_heat_map = count > MOST_CLASSES and contact > 0.5 and pieces > 1.5 * count
    is_instances = count > FEW_VALUES and pieces <= 1.5 * count and contact < 0.5
    is_textured = (is_smoothed or is_graded or is_heat_map) and not is_instances
    is_shaded = raster.is_lossy or is_fraction or is_textured

    listed = np.delete(present, np.s_[LISTED_VALUES - 1 : -1])
    storage = "8-bit" if bright.dtype.itemsize == 1 else "16-bit"
    return MaskContents(
        values=() if is_fraction else tuple(value_name(int(value)) for value in listed),
        count=count,
        pieces=pieces,
        contact=contact,
        storage="float" if bright.dtype.kind == "f" else storage,
        is_shaded=bool(is_shaded),
        low=float(bright.min()),
        top=top,
        level=float(np.median(bright[bright > top / 2])) if top > 0 else 0.0,
        plateau=_dimmest_plateau(bright, top),
        hues=_hues(pixels, bright > top / 4),
        is_picture=bool(bright.min() < 0.9 * top and (bright < 0.1 * top).mean() < 0.005),
        zero_colour=_zero_colour(samples, raster.palette),
    )


def _distinct(values: np.ndarray) -> np.ndarray:
    """From the starts of runs, of which a mask has far fewer than it has pixels."""
    flat = values.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def _pieces(values: np.ndarray, present: np.ndarray) -> int:
    ranks = (np.searchsorted(present, values) + 1) * (values != 0)
    return int(label(ranks, connectivity=2, return_num=True)[1])


def _dimmest_plateau(bright: np.ndarray, top: float) -> float | None:
    plane = np.ascontiguousarray(bright, np.float32)
    is_flat = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _WINDOW) <= 0.06 * top
    flat = plane[is_flat & (plane > 0.15 * top)]
    return float(np.quantile(flat, 0.01)) if len(flat) else None


def _hues(pixels: np.ndarray, is_bright: np.ndarray) -> tuple[int, ...]:
    """Away from edges, where JPEG mixes colours. Grey is no hue unless it lies beside one."""
    if pixels.shape[2] < 3:
        return ()
    inner = cv2.erode(is_bright.view(np.uint8), _WINDOW).view(bool)
    colours = np.column_stack([plane[inner] for plane in colour_planes(pixels)])
    is_lit = colours > 0.6 * colours.max(axis=1, keepdims=True)
    counts = np.bincount(is_lit @ (4, 2, 1), minlength=8)
    hues = tuple(np.flatnonzero(counts > 0.02 * len(colours)).tolist())
    return () if hues == (7,) else hues


def _zero_colour(samples: np.ndarray, palette: np.ndarray | None) -> str:
    if palette is None or not palette[0, 3] or not has_label_indices(samples, palette):
        return ""
    return value_names([value_name(COLOUR + int.from_bytes(palette[0, :3].tobytes()))])[0]
