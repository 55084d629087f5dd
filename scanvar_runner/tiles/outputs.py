"""What a model gives for tiles, checked against what its user has declared."""

from typing import Literal

import numpy as np

from scanvar_runner.errors import UserError
from scanvar_runner.tiles.methods import TileModel

Kind = Literal["segmenter", "classifier", "encoder"]
MOST_CLASSES = 100


def interpreted(
    model: TileModel, raw: np.ndarray, tiles: np.ndarray
) -> tuple[Kind, int, np.ndarray]:
    """Its kind, its number of classes, and class maps, probabilities or features."""
    name = model.label or "The model"
    if raw.ndim == 4 and raw.shape[2:] == (1, 1):
        raw = raw[:, :, 0, 0]
    if raw.ndim == 0 or len(raw) != len(tiles) or raw.ndim > 4 or not np.isfinite(raw).all():
        raise UserError(
            f"{name} must give finite numbers for each of {len(tiles)} tiles, "
            f"and gave the shape {raw.shape}."
        )
    if model.output == "features":
        if raw.ndim not in (2, 4):
            raise UserError(
                f"{name} gives the shape {raw.shape[1:]} for a tile. "
                "An encoder must give one vector, or a map to be averaged."
            )
        return "encoder", 0, (raw.mean((2, 3)) if raw.ndim == 4 else raw).astype(np.float32)
    raw = raw[:, None] if raw.ndim in (1, 3) else raw
    if model.output == "classes":
        count, numbers = _class_numbers(model, raw, name)
        scores = np.eye(count, dtype=np.float32)[numbers] if raw.ndim == 2 else None
    else:
        scores = _probabilities(model, raw, name)
        count, numbers = scores.shape[1], scores.argmax(1).astype(np.uint8)
    if model.classes and len(model.classes) != count:
        raise UserError(
            f"method.classes has {len(model.classes)} names, but {name} gives {count} classes."
        )
    if scores is not None and raw.ndim == 2:
        return "classifier", count, scores
    side_px = tiles.shape[1] - 2 * (model.margin_px or 0)
    if raw.shape[2] != raw.shape[3] or (model.margin_px is None and side_px % raw.shape[2]):
        raise UserError(
            f"{name} gives a map of {raw.shape[3]} × {raw.shape[2]} for a tile of {tiles.shape[1]} "
            "px. Set method.margin_px to what it leaves out on each side, or check method.layout."
        )
    return "segmenter", count, numbers


def are_probabilities(raw: np.ndarray) -> bool:
    is_binary = raw.ndim in (1, 3) or raw.shape[1] == 1
    return (
        raw.min() >= 0
        and raw.max() <= 1.001
        and (is_binary or np.allclose(raw.sum(1), 1, atol=0.01))
    )


def _class_numbers(model: TileModel, raw: np.ndarray, name: str) -> tuple[int, np.ndarray]:
    if not model.classes:
        raise UserError("With method.output=classes, name them all in method.classes.")
    if raw.shape[1] != 1 or not np.isin(raw, range(len(model.classes))).all():
        raise UserError(
            f"{name} does not give one number from 0 to {len(model.classes) - 1} for each place. "
            "Check method.classes, or set method.output to logits or probabilities."
        )
    return len(model.classes), raw[:, 0].astype(np.uint8)


def _probabilities(model: TileModel, raw: np.ndarray, name: str) -> np.ndarray:
    if raw.shape[1] > MOST_CLASSES:
        raise UserError(
            f"{name} gives {raw.shape[1]} scores, and at most {MOST_CLASSES} classes are compared. "
            "If it is an encoder, set method.output=features; or else check method.layout."
        )
    is_binary = raw.shape[1] == 1
    if model.output == "probabilities":
        if not are_probabilities(raw):
            raise UserError(
                f"{name} does not give probabilities that sum to 1. Set method.output=logits."
            )
        return np.concatenate([1 - raw, raw], 1) if is_binary else raw
    logits = np.concatenate([np.zeros_like(raw), raw], 1) if is_binary else raw
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def refuse_other_classes(
    annotated: tuple[str, ...], classes: int, names: tuple[str, ...] | None
) -> None:
    """Annotations go with a model's classes by their order. An encoder has 0 `classes`."""
    count = max(len(annotated), 1)
    if classes not in (0, len(annotated), count + 1):
        raise UserError(
            f"The model has {classes} classes, and the annotations {count} beside the "
            "background. List their groups or values in labels.include, in the model's order, "
            "or set accuracy=false."
        )
    places = {name.casefold(): place for place, name in enumerate(names or ())}
    for place, name in enumerate(annotated, classes - len(annotated)):
        if places.get(name.casefold(), place) != place:
            raise UserError(
                f"labels.include would score the model's class '{(names or ())[place]}' against "
                f"the annotations of '{name}'. List them in the order of method.classes."
            )
