"""An ONNX or `torch.export` file as a function from one array to its outputs, by name."""

import logging
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from scanvar_runner.errors import UserError


@dataclass(frozen=True)
class Loaded:
    run: Callable[[np.ndarray], dict[str, np.ndarray]]  # it casts to the type that it takes
    takes_integers: bool


_loading = threading.Lock()


def load(path: Path, content: str) -> Loaded:
    """`content` tells a file from an earlier one at its path."""
    with _loading:
        return _loaded(path, content)


def brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")


@lru_cache(maxsize=2)
def _loaded(path: Path, _content: str) -> Loaded:
    try:
        return _onnx(path) if path.suffix.lower() == ".onnx" else _exported_program(path)
    except Exception as error:
        raise UserError(
            f"{path.name} cannot be loaded: {brief(error)}. Give an ONNX file, or one from "
            "torch.export.save."
        ) from error


def _check_one_input(names: list[str]) -> None:
    if len(names) != 1:
        raise ValueError(f"it takes {len(names)} inputs ({', '.join(names)}), not just an image")


def _onnx(path: Path) -> Loaded:
    import onnx
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # scans already run side by side
    settings.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    _check_one_input([entry.name for entry in session.get_inputs()])
    image, names = session.get_inputs()[0], [entry.name for entry in session.get_outputs()]
    kind = onnx.TensorProto.DataType.Value(image.type.removeprefix("tensor(")[:-1].upper())
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind)

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        outputs = session.run(None, {image.name: batch.astype(dtype, copy=False)})
        return dict(zip(names, map(np.asarray, outputs), strict=True))

    return Loaded(run, takes_integers=dtype.kind in "iu")


def _exported_program(path: Path) -> Loaded:
    import torch
    from torch.export.passes import move_to_device_pass
    from torch.utils._pytree import keystr, tree_leaves_with_path

    logging.getLogger("torch.export").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="torch.export")
    program = move_to_device_pass(torch.export.load(path), "cpu")
    for node in program.graph.nodes:
        # In training mode, batch norm would adapt to every image and dropout be random.
        schema = getattr(node.target, "_schema", None)
        given = zip((a.name for a in schema.arguments), node.args, strict=False) if schema else ()
        if any(name in ("training", "train") and value is True for name, value in given):
            raise ValueError("it was exported in training mode; call .eval() first")
    inputs = [str(name) for name in program.graph_signature.user_inputs]
    _check_one_input(inputs)
    dtype = next(node for node in program.graph.nodes if node.name == inputs[0]).meta["val"].dtype
    module = program.module()

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        with torch.inference_mode():
            leaves = tree_leaves_with_path(module(torch.from_numpy(batch).to(dtype)))
        return {
            ".".join(keystr((key,)).strip("[].'") for key in keys) or "0": (
                leaf.float() if leaf.is_floating_point() else leaf
            ).numpy()
            for keys, leaf in leaves
            if isinstance(leaf, torch.Tensor)
        }

    return Loaded(run, takes_integers=not dtype.is_floating_point)
