"""A trained network as a file that runs without this package."""

import logging
import warnings
from pathlib import Path

import torch
from torch import nn


def export(network: nn.Module, input_px: int, path: Path) -> None:
    """ONNX or `torch.export`, by the suffix: (1, 3, side, side) RGB in 0-1 to one map of logits."""
    network = network.eval().to(memory_format=torch.contiguous_format)
    example = (torch.zeros(1, 3, input_px, input_px),)
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.export.export(network, example)
        if path.suffix == ".pt2":
            torch.export.save(program, path)
        else:
            names = {"input_names": ["rgb"], "output_names": ["logits"]}
            torch.onnx.export(program, example, path, external_data=False, verbose=False, **names)  # type: ignore[arg-type]
