"""From the samples of a mask image to its values, and from those to its foreground."""

from functools import reduce

import numpy as np

from scanvar_runner.cohort.annotations.contents import CHANNELS, COLOUR, Rule, named_values


def mask_pixels(
    samples: np.ndarray, palette: np.ndarray | None, channel: str = "auto", by_colour: bool = False
) -> np.ndarray:
    """(height, width, 1 or 3), then any opacity. A palette's indices stay if they are labels."""
    if palette is not None:
        if not by_colour and has_label_indices(samples, palette):
            return samples[..., :1]
        samples = palette.take(samples[..., 0], axis=0, mode="clip")
    if channel != "auto" and samples.shape[2] > 2:
        samples = samples[..., [CHANNELS.index(channel), *range(3, samples.shape[2])]]
    return np.nan_to_num(samples)


def has_label_indices(samples: np.ndarray, palette: np.ndarray) -> bool:
    """Not in a grey palette, nor in one that a program has reordered to save space."""
    colours, is_clear = palette[:, :3], palette[:, 3] == 0
    if is_clear.any():
        return bool(is_clear[0]) and not is_clear[1:].any() and bool(colours[1:].any())
    if not np.ptp(colours, axis=1).any():
        return not colours.any()
    is_blank = (colours == 0).all(axis=1) | (colours == 255).all(axis=1)
    return bool(is_blank[0]) or not is_blank.take(samples[..., 0], mode="clip").any()


def colour_planes(pixels: np.ndarray) -> list[np.ndarray]:
    return list(np.moveaxis(pixels[..., : 3 if pixels.shape[2] > 2 else 1], 2, 0))


def strength(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's brightest channel; or its opacity, where it is drawn on transparency."""
    colour = reduce(np.maximum, colour_planes(pixels))
    if pixels.shape[2] in (1, 3):
        return colour
    alpha = pixels[..., -1]
    return np.minimum(colour, alpha) if colour.any() or alpha.all() else alpha


def label_values(pixels: np.ndarray) -> np.ndarray:
    """One number for each grey value or colour, and 0 for what is transparent."""
    planes = colour_planes(pixels)
    values = reduce(np.maximum, planes)
    is_coloured = values != reduce(np.minimum, planes)
    if is_coloured.any() and not (values % 1).any():
        levels = (plane.astype(np.int64) >> (8 if values.max() > 255 else 0) for plane in planes)
        packed = reduce(lambda high, low: high * 256 + low, levels)
        values = np.where(is_coloured, COLOUR + packed, values)
    if pixels.shape[2] in (1, 3) or pixels[..., -1].all():
        return values
    is_drawn = pixels[..., -1] != 0
    # Black on transparency is the outline itself, unless something else is drawn too.
    return values * is_drawn if values[is_drawn].any() else is_drawn * np.uint8(255)


def foreground_and_ignored(pixels: np.ndarray, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """Both are (height, width) bool, and share no pixel."""
    values = label_values(pixels)
    ignored = np.isin(values, named_values(rule.ignore))
    if rule.include:
        mask = np.isin(values, named_values(rule.include))
    else:
        mask = ~np.isin(values, named_values(rule.background))
    if rule.threshold is not None:
        mask &= strength(pixels) >= rule.threshold
    return mask & ~ignored, ignored
