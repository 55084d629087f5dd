"""Running a model that was made elsewhere, exactly as its user declares it."""

import threading
from functools import lru_cache

import numpy as np

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.external_field import covered_px, disc_on_glass
from scanvar_runner.segmentation.external_files import brief, load
from scanvar_runner.segmentation.external_outputs import check_range, foreground, planes_of
from scanvar_runner.segmentation.external_settings import ExternalSettings
from scanvar_runner.segmentation.letterbox import resized, square_image, unboxed
from scanvar_runner.training.settings import IMAGENET

_SCALINGS = {
    "unit": ((0, 0, 0), (1, 1, 1)),
    "byte": ((0, 0, 0), (1 / 255,) * 3),
    "signed": ((0.5,) * 3, (0.5,) * 3),
    "imagenet": (IMAGENET["mean"], IMAGENET["std"]),
}
_probing = threading.Lock()


def probabilities(model: ExternalSettings, frame: Frame) -> np.ndarray:
    """The chance of foreground at each pixel of the frame."""
    side, shape = model.input_px, frame.scanned.shape
    if model.fit == "pad":
        return unboxed(_tiled(model, square_image(frame, side), frame.glass), shape)
    if model.fit == "stretch":
        return resized(_tiled(model, resized(frame.rgb, (side, side)), frame.glass), shape)
    return _tiled(model, frame.rgb, frame.glass)


def try_out(model: ExternalSettings) -> None:
    """Load it and run it, so that a wrong declaration stops a sweep before it starts."""
    sample = disc_on_glass(model.input_px, model.input_px // 4)
    planes = _planes(model, sample)
    if not np.allclose(planes, _planes(model, sample), atol=1e-4):
        raise UserError(
            f"{model.path.name} gives another output each time, as dropout does. Export it in "
            "evaluation mode."
        )
    foreground(model, planes)
    check_range(model, planes)
    _field_px(model)


def _tiled(model: ExternalSettings, rgb: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Maps overlap by half, and fade towards their edges. One that covers the picture is alone."""
    with _probing:
        side, field = model.input_px, _field_px(model)
    (height, width), margin = rgb.shape[:2], (side - field) // 2
    total, weights = np.zeros((2, max(height, field), max(width, field)))
    padded = np.full((*(n + side - field for n in total.shape), 3), glass, np.uint8)
    padded[margin : margin + height, margin : margin + width] = rgb
    ramp = np.minimum(np.arange(field), np.arange(field)[::-1]) + 1.0
    weight = np.outer(ramp, ramp)
    tops, lefts = ([*range(0, n - field, field // 2), n - field] for n in total.shape)
    for y, x in ((y, x) for y in tops for x in lefts):
        probabilities = foreground(model, _planes(model, padded[y : y + side, x : x + side]))
        total[y : y + field, x : x + field] += weight * resized(probabilities, weight.shape)
        weights[y : y + field, x : x + field] += weight
    return (total / weights)[:height, :width].astype(np.float32)


@lru_cache(maxsize=8)
def _field_px(model: ExternalSettings) -> int:
    """The side of the central square of its input that the model's map covers."""
    side = model.input_px
    if model.margin_px is not None:
        return side - 2 * model.margin_px
    map_px = _planes(model, disc_on_glass(side, 0)).shape[1]
    if map_px == side:
        return side
    field = covered_px(lambda square: _planes(model, square).astype(np.float64), side, map_px)
    if field is None:
        example = f", such as {(side - map_px) // 2}" if 2 <= map_px < side - 1 else ""
        raise UserError(
            f"{model.path.name} takes {side} px and gives {map_px}, and trying it did not show "
            "which part of its input that covers. Set method.margin_px=0 if it is all of it, or "
            f"to the input pixels that it leaves out on each side{example}."
        )
    return field


def _planes(model: ExternalSettings, square: np.ndarray) -> np.ndarray:
    mean, std = _SCALINGS.get(model.scaling) or (model.mean, model.std)
    batch = (square[None] / np.float32(255) - np.array(mean, "f4")) / np.array(std, "f4")
    loaded = load(model.path, model.content)
    if loaded.takes_integers:
        if model.scaling != "byte":
            raise UserError(f"{model.path.name} takes whole numbers. Set method.scaling=byte.")
        batch = square[None]
    batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if model.layout == "nchw" else batch)
    try:
        outputs = loaded.run(batch)
    except Exception as error:  # each runtime has its own
        raise UserError(
            f"{model.path.name} does not take an image of shape {batch.shape}: {brief(error)}. "
            "Check method.input_px and method.layout."
        ) from error
    return planes_of(model, outputs)
