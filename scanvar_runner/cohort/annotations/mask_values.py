"""Which values of a mask image are foreground."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from scanvar_runner.cohort.problems import listing
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.slides.raster import Raster
from scanvar_runner.errors import UserError

MOST_CLASSES = 5  # more values than this are taken for instance ids without a word
_AS_PNG = "Save it as a PNG with 0 for background and 255 for foreground."


@dataclass(frozen=True, eq=False)
class Foreground:
    mask: np.ndarray
    groups: tuple[str, ...] = ()  # the mask's values, if labels.include chooses among them
    selected: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass
class Texture:
    """Counts along rows, at the mask's own resolution, that tell labels from shades of grey."""

    steps: int = 0  # neighbours that differ
    slopes: int = 0  # pixels that differ from both neighbours: smoothed edges and noise
    small_steps: int = 0  # slight steps between values above zero: gradients

    def add(self, rows: np.ndarray, palette: np.ndarray | None) -> None:
        strength = _strength(rows, palette)
        differs = strength[:, 1:] != strength[:, :-1]
        left, right = strength[:, :-1][differs], strength[:, 1:][differs]
        self.steps += len(left)
        self.slopes += int((differs[:, 1:] & differs[:, :-1]).sum())
        low, high = np.minimum(left, right), np.maximum(left, right)
        self.small_steps += int(((low > 0) & (high - low <= 4)).sum())


def foreground(
    samples: np.ndarray, raster: Raster, texture: Texture, labels: Labels, is_prediction: bool
) -> Foreground:
    """`samples` is (height, width, channels), as stored."""
    strength = _strength(samples, raster.palette)
    if strength.min() < 0:
        raise UserError(f"The mask has negative values, such as {strength.min():g}. {_AS_PNG}")
    levels = np.unique(strength)
    is_fraction = strength.dtype.kind == "f" and (levels != np.rint(levels)).any()
    # Tiny instances make slopes too, but none of them has the lion's share of the foreground.
    has_plateau = np.count_nonzero(strength == levels[-1]) > 0.3 * np.count_nonzero(strength)
    is_sloped = texture.slopes > (0.15 if has_plateau else 0.5) * texture.steps
    is_smoothed = len(levels) > 2 and levels[-1] > 100 and is_sloped
    is_gradient = len(levels) > 16 and texture.small_steps > 0.5 * texture.steps
    is_scaled = strength.dtype == np.uint8 or levels[-1] > 2**15 or levels[-1] == 255
    if raster.is_lossy or is_fraction or (is_scaled and (is_smoothed or is_gradient)):
        return _from_shades(strength, raster.is_lossy, is_prediction)

    is_plain = raster.palette is None and samples.shape[2] == 1
    values = samples[..., 0] if is_plain else _label_values(samples, raster.palette)
    present = np.unique(values)
    names = tuple(str(int(value)) for value in present[present != 0])
    wanted = [int(name) for name in map(str, labels.include) if name.isdecimal()]
    chosen = tuple(name for name in names if int(name) in wanted)
    if chosen or (wanted and not is_prediction):
        unmatched = f"labels.include matches none of its values ({listing(names)})."
        warnings = (unmatched,) if names and not chosen else ()
        return Foreground(np.isin(values, wanted), names, chosen, warnings)
    if len(present) > 1 and present[0] != 0:
        raise UserError(
            f"The mask has the values {listing(names)} but no background. {_AS_PNG} "
            "Or name the foreground's value in labels.include."
        )
    mask = values != 0
    if 1 < len(names) <= MOST_CLASSES and cv2.connectedComponents(mask.view(np.uint8))[
        0
    ] - 1 != len(names):
        warning = (
            f"The mask's values {listing(names)} all count as foreground. If they are classes, "
            "name the foreground's in labels.include."
        )
        return Foreground(mask, warnings=(warning,))
    return Foreground(mask)


def _strength(samples: np.ndarray, palette: np.ndarray | None) -> np.ndarray:
    """Each pixel's brightest channel; or its opacity, where it is drawn on transparency."""
    if palette is not None:
        samples = palette.take(samples[..., 0], axis=0, mode="clip")
    planes = list(np.moveaxis(np.nan_to_num(samples), 2, 0))
    if len(planes) in (1, 3):
        return reduce(np.maximum, planes)
    colour, alpha = reduce(np.maximum, planes[:-1]), planes[-1]
    return np.minimum(colour, alpha) if colour.any() or alpha.all() else alpha


def _label_values(samples: np.ndarray, palette: np.ndarray | None) -> np.ndarray:
    """One integer for each index or colour, and zero for the one that is background."""
    colours = samples if palette is None else palette.take(samples[..., 0], axis=0, mode="clip")
    has_alpha = colours.shape[2] in (2, 4)
    planes = np.moveaxis(colours[..., : colours.shape[2] - has_alpha], 2, 0)
    darkest, brightest = reduce(np.minimum, planes), reduce(np.maximum, planes)
    is_grey = (darkest == brightest).all()
    if palette is not None and not (is_grey and brightest.any()):
        values = samples[..., 0].astype(np.int32)
    elif is_grey:
        values = brightest.astype(np.int32)
    else:
        values = reduce(lambda packed, plane: packed * 256 + plane, planes.astype(np.int32))

    clear = colours[..., -1] == 0 if has_alpha else np.zeros(values.shape, bool)
    black = brightest == 0
    if clear.any():
        # Black on transparency is the outline itself, unless something else is drawn too.
        background = clear | black if (~clear & ~black).any() else clear
    elif palette is not None and (black.all() or not is_grey):
        return values  # index 0 is the background, whatever its colour
    elif black.any() or is_grey:
        background = black
    elif (darkest == 255).any():
        background = darkest == 255  # as QuPath exports labels
    else:
        return values
    return np.where(background, 0, np.where(values == 0, values.max() + 1, values))


def _from_shades(strength: np.ndarray, is_lossy: bool, is_prediction: bool) -> Foreground:
    top = float(strength.max())
    if top == 0:
        return Foreground(np.zeros(strength.shape, bool))
    is_float = strength.dtype.kind == "f"
    full = 1 if is_float and top < 1.5 else 255 if top < 256 else 65535
    if is_prediction and not is_lossy:
        threshold = full / 2  # probabilities
    elif top < full / 8:
        raise UserError(f"The mask's values, up to {top:g}, are lost in noise. {_AS_PNG}")
    else:
        threshold = float(np.median(strength[strength > top / 2])) / 2
        if strength.min() < 0.9 * top and (strength < 0.1 * top).mean() < 0.005:
            raise UserError(f"It looks like a picture, with no black background. {_AS_PNG}")
    shaded = np.count_nonzero(np.abs(strength - np.float32(threshold)) < threshold / 2)
    mask = strength >= threshold
    if shaded > 0.2 * np.count_nonzero(mask) and not is_prediction:
        warning = f"The mask has shades of grey; those from {threshold:g} up count. {_AS_PNG}"
        return Foreground(mask, warnings=(warning,))
    return Foreground(mask)
