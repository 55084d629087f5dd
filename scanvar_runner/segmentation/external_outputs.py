"""What the numbers of an external model mean, and whether they can mean what is declared."""

import numpy as np
from scipy.special import expit, softmax

from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.external_settings import ExternalSettings

_ROUNDING = 1e-3  # of a probability in half precision
_AS_CLASSES = "Set method.output=classes, and method.foreground to the object's number."


def maps_of(model: ExternalSettings, output: np.ndarray) -> np.ndarray:
    """A batch's output as (n, channels, side, side)."""
    if output.ndim == 2 or output.shape[-1] != output.shape[-2]:
        advice = (
            "For a classifier or an encoder, use task=tiles."
            if output.ndim == 2
            else "Check method.layout."
        )
        raise UserError(
            f"{model.path.name} gives shape {output.shape}, which is no square map of pixels. "
            f"{advice}"
        )
    return output[:, None] if output.ndim == 3 else output


def foreground(model: ExternalSettings, planes: np.ndarray) -> np.ndarray:
    """The object's chance at each place of the map."""
    if model.output == "classes":
        return _of_class(model, planes)
    name, channels = model.path.name, len(planes)
    if channels > 1 and model.foreground not in range(channels):
        raise UserError(
            f"{name} gives {channels} channels. Set method.foreground to the one for the object, "
            f"from 0 to {channels - 1}, or correct method.layout."
        )
    if channels == 1 and model.foreground not in (None, 0, 1):
        raise UserError(
            f"{name} gives one channel, so method.foreground={model.foreground} names none. Leave "
            "it out, or set method.output=classes if the channel holds class numbers."
        )
    planes = planes.astype(np.float32, copy=False)
    low, high = planes.min(), planes.max()
    within_unit = low >= -_ROUNDING and high <= 1 + _ROUNDING
    if model.output == "probabilities" and not within_unit:
        fix = _AS_CLASSES if _are_classes(planes) else "Set method.output=logits."
        raise UserError(
            f"{name} gives values from {low:.3g} to {high:.3g}, which are no probabilities. {fix}"
        )
    if model.output != "probabilities":
        if within_unit:
            raise UserError(
                f"{name} gives only values from 0 to 1. Set method.output=probabilities."
            )
        if _are_classes(planes):
            raise UserError(f"{name} gives class numbers up to {high:g}, not logits. {_AS_CLASSES}")
        are_rivals = channels > 1 and model.output == "logits"
        planes = softmax(planes, axis=0) if are_rivals else expit(planes)
    return np.ascontiguousarray(planes[model.foreground if channels > 1 else 0])


def check_range(model: ExternalSettings, planes: np.ndarray) -> None:
    """Of the output for tissue on glass. A logit that stops just at zero is something else."""
    low, high = float(planes.min()), float(planes.max())
    is_logit = model.output in ("logits", "multilabel") and len(planes) == 1
    if is_logit and low * high >= 0 and min(abs(low), abs(high)) < _ROUNDING * (high - low):
        raise UserError(
            f"{model.path.name} gives values from {low:.3g} to {high:.3g}, as scaled probabilities "
            "or their logarithms do. Export it with logits, or with probabilities from 0 to 1."
        )


def _are_classes(planes: np.ndarray) -> bool:
    return len(planes) == 1 and planes.min() >= 0 and bool((planes % 1 == 0).all())


def _of_class(model: ExternalSettings, planes: np.ndarray) -> np.ndarray:
    if len(planes) > 1 or (planes % 1).any():
        raise UserError(
            f"{model.path.name} gives no single map of class numbers. "
            "Set method.output to logits or probabilities."
        )
    return (planes[0] == model.foreground).astype(np.float32)
