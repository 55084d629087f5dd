"""An ONNX file as a function from one array to its outputs, by name."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.training.model_formats import IN_TRAINING, LoadedModel, check_one_input

_GPU = "CUDAExecutionProvider"  # only the package onnxruntime-gpu has it


def load_onnx(path: Path, hardware: Hardware) -> LoadedModel:
    for node in onnx.load(path, "protobuf", load_external_data=False).graph.node:
        if any(setting.name == "training_mode" and setting.i for setting in node.attribute):
            raise ValueError(IN_TRAINING)
    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # scans already run side by side
    settings.log_severity_level = 4
    providers: list[Any] = ["CPUExecutionProvider"]
    if _GPU in onnxruntime.get_available_providers() and hardware.torch_device().type == "cuda":
        providers.insert(0, (_GPU, {"device_id": hardware.torch_device().index, "use_tf32": 0}))
    session = onnxruntime.InferenceSession(path, settings, providers=providers)
    check_one_input([entry.name for entry in session.get_inputs()])
    image, names = session.get_inputs()[0], [entry.name for entry in session.get_outputs()]
    kind = onnx.TensorProto.DataType.Value(image.type.removeprefix("tensor(")[:-1].upper())
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind)

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        outputs = session.run(None, {image.name: batch.astype(dtype, copy=False)})
        return dict(zip(names, map(np.asarray, outputs), strict=True))

    sizes = [size if isinstance(size, int) and size > 0 else None for size in image.shape]
    batch, *shape = sizes or [None]
    on_gpu = _GPU in session.get_providers()
    return LoadedModel(run, dtype.kind in "iu", on_gpu, tuple(shape) or None, batch or 1, batch)
