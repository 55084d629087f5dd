"""The few operations from which an exported file's layers are made, in ONNX or in PyTorch.

Images are (n, 3, height, width) floats from 0 to 255, and masks are 1 or 0.
"""

from typing import Any, Protocol

import numpy as np

Tensor = Any  # of either format. It has arithmetic and `@`, also with a number on its right


class Operators(Protocol):
    def __call__(self, name: str, *inputs: Tensor) -> Tensor:
        """ONNX's Floor, Min, Max, Sigmoid, Log, Transpose, GlobalAveragePool or GlobalMaxPool."""

    def constant(self, values: np.ndarray) -> Tensor: ...

    def below(self, values: Tensor, limit: Tensor) -> Tensor:
        """1 or 0."""

    def channel(self, rgb: Tensor, number: int) -> Tensor:
        """(n, 1, height, width)."""

    def length(self, rgb: Tensor, axis: int) -> Tensor: ...

    def places(self, rgb: Tensor, axis: int) -> Tensor:
        """(1, length), counting from 0."""

    def around(self, name: str, values: Tensor, side_px: int) -> Tensor:
        """ONNX's MaxPool or AveragePool, over a square about each pixel."""

    def look_up(self, rows: Tensor) -> Tensor:
        """The image of a colour table's (n, 1, height, width) rows."""


def along(op: Operators, row: Tensor, axis: int) -> Tensor:
    """A (1, length) row, turned to run along that axis of an image."""
    return op("Transpose", row) if axis == 2 else row
