"""A trained network as a file that runs without this package."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scanvar_runner.colour.table import ColourTable
from scanvar_runner.exports import layers
from scanvar_runner.exports.framing import Framing, find_frame
from scanvar_runner.exports.onnx_graph import Maps, Square, build_in
from scanvar_runner.training.model_settings import ModelSettings

_OPERATORS: dict[str, Any] = {
    "Floor": torch.floor,
    "Min": lambda values, most: values.clamp(max=most),
    "Max": lambda values, least: values.clamp(min=least),
    "Sigmoid": torch.sigmoid,
    "Log": torch.log,
    "Transpose": torch.t,
    "GlobalAveragePool": lambda values: values.mean((2, 3), keepdim=True),
    "GlobalMaxPool": lambda values: values.amax((2, 3), keepdim=True),
}


def export(
    network: nn.Module,
    input_px: int,
    path: Path,
    table: ColourTable | None,
    framing: Framing | None,
) -> None:
    """ONNX or `torch.export`, by the suffix: (1, 3, side, side) RGB in 0-1 to one map of logits.

    With a `framing`, which needs a table, it takes a whole scan and gives logits of that size.
    """
    network = network.eval().to(memory_format=torch.contiguous_format)
    example = (torch.zeros(1, 3, input_px, input_px),)
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.suffix == ".onnx":
            program = torch.export.export(network, example)
            names = {"input_names": ["rgb"], "output_names": ["logits"]}
            torch.onnx.export(program, example, path, external_data=False, verbose=False, **names)  # type: ignore[arg-type]
            if table:
                square = Square(input_px, "pad", framing, Maps(input_px)) if framing else None
                build_in(table, ModelSettings(path, "unit"), path, square)
        else:
            whole = _WithTable(network, table, input_px, framing) if table else network
            free = (dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC),) if framing else None
            # Sides that are equal in the example could be taken to be equal always.
            example = (torch.zeros(1, 3, 37, 41),) if framing else example
            torch.export.save(torch.export.export(whole, example, dynamic_shapes=free), path)


class _WithTable(nn.Module):
    rows: Tensor

    def __init__(
        self, network: nn.Module, table: ColourTable, side_px: int, framing: Framing | None
    ) -> None:
        """With no `framing`, it resizes nothing."""
        super().__init__()
        self.network, self.side_px, self.framing = network, side_px, framing
        self.register_buffer("rows", torch.from_numpy(table.rows))

    def forward(self, rgb: Tensor) -> Tensor:
        op = _Operators(self.rows)
        if self.framing is None:
            return self.network(layers.recoloured(op, 255 * rgb) / 255)
        frame = find_frame(op, 255 * rgb, self.framing)
        square = layers.squared(op, 255 * rgb, frame, self.side_px, keeps_aspect=True)
        return layers.unsquared(op, self.network(square / 255), frame, self.side_px)


class _Operators:
    """`Operators` in PyTorch."""

    def __init__(self, table: Tensor) -> None:
        self._table = table

    def __call__(self, name: str, *inputs: Any) -> Tensor:
        return _OPERATORS[name](*inputs)

    def constant(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values.tolist())

    def below(self, values: Tensor, limit: Any) -> Tensor:
        return (values < limit).float()

    def channel(self, rgb: Tensor, number: int) -> Tensor:
        return rgb[:, number : number + 1]

    def length(self, rgb: Tensor, axis: int) -> Tensor:
        return rgb.new_ones(rgb.shape[axis]).sum()

    def places(self, rgb: Tensor, axis: int) -> Tensor:
        return torch.arange(rgb.shape[axis], dtype=rgb.dtype)[None]

    def around(self, name: str, values: Tensor, side_px: int) -> Tensor:
        if name == "MaxPool":
            return functional.max_pool2d(values, side_px, 1, side_px // 2)
        return functional.avg_pool2d(values, side_px, 1, side_px // 2, count_include_pad=False)

    def look_up(self, rows: Tensor) -> Tensor:
        return self._table[rows[:, 0].long()].permute(0, 3, 1, 2).float()
