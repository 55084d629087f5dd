"""PyTorch's kinds of model as functions from one array to their outputs, by name."""

import io
import json
import logging
import warnings
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import keystr, tree_leaves_with_path

from scanvar_runner.training.model_formats import IN_TRAINING, LoadedModel, check_one_input
from scanvar_runner.training.weights import exactly


def load_module(network: nn.Module, device: torch.device) -> LoadedModel:
    types = (one.dtype for one in network.parameters() if one.is_floating_point())
    return _loaded(network.eval().to(device), next(types, torch.float32), device)


def load_script(path: Path, device: torch.device) -> LoadedModel:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that TorchScript is deprecated
        network = torch.jit.load(path, map_location=device)
    check_one_input(
        [one.name for one in network.forward.schema.arguments[1:] if not one.has_default_value()]
    )
    # A trace keeps the mode that it was made in. A script asks for it, within branches.
    graph = network.inlined_graph
    for node in graph.nodes():
        if node.kind().startswith("aten::") and node.schema() != "(no schema)":
            values = (
                v.toIValue() if v.node().kind() == "prim::Constant" else v for v in node.inputs()
            )
            _refuse_training(torch._C.parse_schema(node.schema()), values)
    return load_module(network, device)


def load_exported(path: Path, device: torch.device) -> LoadedModel:
    logging.getLogger("torch.export").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="torch.export")
    program = move_to_device_pass(torch.export.load(_on_cpu(path)), device)
    for node in program.graph.nodes:
        if schema := getattr(node.target, "_schema", None):
            _refuse_training(schema, node.args)
    inputs = [str(name) for name in program.graph_signature.user_inputs]
    check_one_input(inputs)
    example = next(node for node in program.graph.nodes if node.name == inputs[0]).meta["val"]
    batch, *shape = example.shape
    smallest = largest = batch
    if not isinstance(batch, int):
        sizes = program.range_constraints[batch.node.expr]
        smallest, largest = max(1, int(sizes.lower)), int(min(sizes.upper, 2**31))
    return replace(
        _loaded(program.module(), example.dtype, device),
        shape=tuple(size if isinstance(size, int) else None for size in shape),
        smallest_batch=smallest,
        largest_batch=largest,
    )


def _refuse_training(schema: Any, values: Iterable[object]) -> None:
    """In training mode, batch norm would adapt to every image and dropout be random."""
    given = dict(zip((argument.name for argument in schema.arguments), values, strict=False))
    # A norm that keeps no statistics uses the batch's in either mode.
    is_alike = given.get("p") == 0 or ("momentum" in given and given.get("running_mean") is None)
    if not is_alike and any(given.get(name) is True for name in ("training", "train")):
        raise ValueError(IN_TRAINING)


def _on_cpu(path: Path) -> io.BytesIO:
    """The archive as if it had been saved on a CPU, with nothing but tensors in its pickles.

    `torch.export.load` has no `map_location` and no `weights_only`.
    """

    def moved(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("use_pickle") is True:
            raise ValueError("it holds pickled objects, which could run code; export it to ONNX")
        return {"type": "cpu", "index": None} if entry.keys() == {"type", "index"} else entry

    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as written:
        for name in archive.namelist():
            data = archive.read(name)
            if "/aotinductor/" in name:
                raise ValueError("it is compiled for one machine; save it with torch.export.save")
            if name.endswith(".json") and "extra" not in name.partition("/")[2]:
                data = json.dumps(json.loads(data, object_hook=moved)).encode()
            elif name.endswith(".pt") and data:
                tensors = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
                torch.save(tensors, saved := io.BytesIO())
                data = saved.getvalue()
            written.writestr(name, data)
    copy.seek(0)
    return copy


def _loaded(network: Callable[..., Any], dtype: torch.dtype, device: torch.device) -> LoadedModel:
    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        torch.set_num_threads(1)  # scans already run side by side
        # TorchScript would recompile after a few calls, and then round otherwise.
        with torch.inference_mode(), torch.jit.optimized_execution(False), exactly(device):
            leaves = tree_leaves_with_path(network(torch.from_numpy(batch).to(device, dtype)))
        return {
            ".".join(keystr((key,)).strip("[].'") for key in keys) or "0": (
                leaf.detach().float().cpu().numpy()
            )
            for keys, leaf in leaves
            if isinstance(leaf, torch.Tensor)
        }

    return LoadedModel(run, not dtype.is_floating_point, device.type == "cuda")
