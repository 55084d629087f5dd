"""Running a model that was made elsewhere, exactly as its user declares it."""

import logging
import threading
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit, softmax

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.letterbox import resized, square_image, unboxed
from scanvar_runner.segmentation.methods import IMAGENET, ExternalModel

Run = Callable[[np.ndarray], np.ndarray]

_SCALINGS = {
    "unit": ((0, 0, 0), (1, 1, 1)),
    "byte": ((0, 0, 0), (1 / 255,) * 3),
    "signed": ((0.5,) * 3, (0.5,) * 3),
    "imagenet": (IMAGENET["mean"], IMAGENET["std"]),
}
_loading = threading.Lock()


def probabilities(model: ExternalModel, frame: Frame) -> np.ndarray:
    """The chance of foreground at each pixel of the frame."""
    side, shape = model.input_px, frame.scanned.shape
    if model.fit == "pad":
        return unboxed(_chances(model, square_image(frame, side)), shape)
    if model.fit == "stretch":
        return resized(_chances(model, resized(frame.rgb, (side, side))), shape)
    return _tiled(model, frame)


def try_out(model: ExternalModel) -> None:
    """Load it and run it once, so that a wrong declaration stops a sweep before it starts."""
    sample = np.full((model.input_px, model.input_px, 3), 240, np.uint8)
    cv2.circle(sample, (model.input_px // 2,) * 2, model.input_px // 4, (110, 60, 150), cv2.FILLED)
    _chances(model, sample)


def _tiled(model: ExternalModel, frame: Frame) -> np.ndarray:
    """At the overview's own resolution. Tiles overlap by half, and fade towards their edges."""
    side, (height, width) = model.input_px, frame.scanned.shape
    padded = np.full((max(height, side), max(width, side), 3), frame.glass, np.uint8)
    padded[:height, :width] = frame.rgb
    ramp = np.minimum(np.arange(side), np.arange(side)[::-1]) + 1.0
    weight = np.outer(ramp, ramp)
    total, weights = np.zeros(padded.shape[:2]), np.zeros(padded.shape[:2])
    tops, lefts = ([*range(0, n - side, side // 2), n - side] for n in padded.shape[:2])
    for tile in (np.s_[y : y + side, x : x + side] for y in tops for x in lefts):
        total[tile] += weight * _chances(model, padded[tile])
        weights[tile] += weight
    return (total / weights)[:height, :width]


def _chances(model: ExternalModel, square: np.ndarray) -> np.ndarray:
    mean, std = _SCALINGS.get(model.scaling) or (model.mean, model.std)
    batch = (square[None] / np.float32(255) - np.array(mean, "f4")) / np.array(std, "f4")
    channels_first = model.layout == "nchw"
    batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if channels_first else batch)
    with _loading:
        run = _loaded(model.path, model.content)
    try:
        output = np.asarray(run(batch), np.float32)
    except Exception as error:  # each runtime has its own
        raise UserError(
            f"{model.path.name} does not take float32 of shape {batch.shape}: {_brief(error)}. "
            "Check method.input_px and method.layout."
        ) from error
    if output.ndim not in (3, 4) or len(output) != 1:
        raise UserError(f"{model.path.name} gives shape {output.shape}, which is no map of pixels.")
    planes = (
        output
        if output.ndim == 3
        else output[0]
        if channels_first
        else output[0].transpose(2, 0, 1)
    )
    return resized(_foreground(model, planes), square.shape)


def _foreground(model: ExternalModel, planes: np.ndarray) -> np.ndarray:
    name, classes = model.path.name, len(planes)
    if classes > 1 and model.foreground not in range(classes):
        raise UserError(
            f"{name} gives {classes} channels. Set method.foreground to the one for the object, "
            f"from 0 to {classes - 1}, or correct method.layout."
        )
    if not np.isfinite(planes).all():
        raise UserError(f"{name} gives values that are not numbers. Check method.scaling.")
    low, high = planes.min(), planes.max()
    within_unit = low >= -1e-4 and high <= 1 + 1e-4
    if model.output == "probabilities" and not within_unit:
        raise UserError(
            f"{name} gives values from {low:.3g} to {high:.3g}, which are no probabilities. "
            "Set method.output=logits."
        )
    if model.output == "logits":
        if within_unit and (classes == 1 or np.allclose(planes.sum(axis=0), 1, atol=1e-3)):
            raise UserError(
                f"{name} gives only values from 0 to 1. Set method.output=probabilities."
            )
        planes = expit(planes) if classes == 1 else softmax(planes, axis=0)
    return np.ascontiguousarray(planes[model.foreground if classes > 1 else 0])


@lru_cache(maxsize=2)
def _loaded(path: Path, content: str) -> Run:
    try:
        return _onnx(path) if path.suffix.lower() == ".onnx" else _exported_program(path)
    except Exception as error:
        raise UserError(
            f"{path.name} cannot be loaded: {_brief(error)}. Give an ONNX file, or one from "
            "torch.export.save."
        ) from error


def _onnx(path: Path) -> Run:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # scans already run side by side
    settings.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    (only_input,) = session.get_inputs()
    return lambda batch: session.run(None, {only_input.name: batch})[0]


def _exported_program(path: Path) -> Run:
    import torch
    from torch.export.passes import move_to_device_pass
    from torch.utils._pytree import tree_leaves

    logging.getLogger("torch.export").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="torch.export")
    program = move_to_device_pass(torch.export.load(path), "cpu")
    for node in program.graph.nodes:
        # In training mode, batch norm would adapt to every image and dropout be random.
        schema = getattr(node.target, "_schema", None)
        given = zip((a.name for a in schema.arguments), node.args, strict=False) if schema else ()
        if any(name in ("training", "train") and value is True for name, value in given):
            raise ValueError("it was exported in training mode; call .eval() first")
    module = program.module()

    def run(batch: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return tree_leaves(module(torch.from_numpy(batch)))[0].float().numpy()

    return run


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")
