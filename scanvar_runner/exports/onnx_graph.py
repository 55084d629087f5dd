"""An ONNX model with a colour table before its first layer."""

from dataclasses import dataclass
from functools import partialmethod
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from scanvar_runner.colour.table import ColourTable
from scanvar_runner.exports import layers
from scanvar_runner.exports.framing import Found, Framing, find_frame
from scanvar_runner.training.model_settings import ModelSettings


@dataclass(frozen=True)
class Maps:
    """What a segmenter gives for its square."""

    side_px: int
    output: str = "logits"  # as in `method.output`
    channels: int = 1
    foreground: int | None = None


@dataclass(frozen=True)
class Square:
    """With one, the file takes a whole scan, and makes the network's input from it."""

    side_px: int
    fit: Literal["pad", "stretch"]
    framing: Framing
    maps: Maps | None = None  # with these, the object's map comes back at the image's size


def build_in(
    table: ColourTable, declared: ModelSettings, target: Path, square: Square | None = None
) -> None:
    """The input keeps its name, type, layout and scaling. Weights in other files stay there."""
    model = onnx.load(declared.path, "protobuf", load_external_data=False)
    graph, is_planar = model.graph, declared.layout == "nchw"
    weights = {tensor.name for tensor in graph.initializer}
    (image,) = (entry for entry in graph.input if entry.name not in weights)
    kind, own_count = image.type.tensor_type.elem_type, len(graph.node)
    mean, std = (np.reshape(own, (3, 1, 1)).astype("f4") for own in declared.mean_and_std)

    op = _Graph(f"colour_map_{own_count}", table)  # the model may hold another table already
    raw = op("Cast", _Value(op, image.name), to=TensorProto.FLOAT)
    raw = (raw if is_planar else op("Transpose", raw, perm=[0, 3, 1, 2])) * (255 * std) + 255 * mean
    if square:
        frame = find_frame(op, raw, square.framing)
        rgb = layers.squared(op, raw, frame, square.side_px, square.fit == "pad")
        _free_sides(image, 2 if is_planar else 1)
    else:
        rgb = layers.recoloured(op, raw)
    if helper.tensor_dtype_to_np_dtype(kind).kind not in "iu":
        rgb = (rgb / 255 - mean) / std
    rgb = op("Cast", rgb if is_planar else op("Transpose", rgb, perm=[0, 2, 3, 1]), to=kind)
    _rename(graph, image.name, rgb.name)
    for place, node in enumerate(op.nodes):
        graph.node.insert(place, node)
    if square and square.maps:
        before = len(op.nodes)
        _unsquare(op, graph, declared, frame, square, square.maps)
        graph.node.extend(op.nodes[before:])
    onnx.save(model, target, "protobuf")


def _unsquare(
    op: "_Graph",
    graph: onnx.GraphProto,
    declared: ModelSettings,
    frame: Found,
    square: Square,
    maps: Maps,
) -> None:
    """The output keeps its name and its place. One of several classes is also kept as it was."""
    (output,) = (own for own in graph.output if declared.output_name in (None, own.name))
    name, is_planar = output.name, declared.layout == "nchw"
    _rename(graph, name, inner := f"{name}_of_square")
    if maps.channels > 1 or maps.output == "classes":
        graph.output.append(output)
        graph.output[-1].name = inner
    planes = op("Cast", _Value(op, inner), to=TensorProto.FLOAT)
    if maps.channels == 1:
        planes = op("Reshape", planes, op.constant(np.array([-1, 1, *[maps.side_px] * 2], "i8")))
    elif not is_planar:
        planes = op("Transpose", planes, perm=[0, 3, 1, 2])

    def at_size(chances: _Value) -> _Value:
        if maps.side_px != square.side_px:
            chances = layers.enlarged(op, chances, maps.side_px, square.side_px)
        return layers.at_size(op, chances, frame, square.side_px, square.fit == "pad")

    own = op.channel(planes, (maps.foreground or 0) * (maps.channels > 1))
    if maps.output == "classes":
        result = at_size(op.below(op("Abs", own - maps.foreground), 0.5))
    elif maps.output == "probabilities":
        result = at_size(own)
    else:
        if maps.output == "logits" and maps.channels > 1:  # against all its rivals together
            rivals = [op.channel(planes, n) for n in range(maps.channels) if n != maps.foreground]
            top = op("Max", *rivals)
            own = own - top - op("Log", op("Sum", *(op("Exp", one - top) for one in rivals)))
        result = layers.logit(op, frame, *(at_size(op("Sigmoid", own * sign)) for sign in (1, -1)))
    op("Transpose", result, perm=[0, 1, 2, 3] if is_planar else [0, 2, 3, 1])
    op.nodes[-1].output[0] = name
    sides = ["scan_height", "scan_width"]
    shape = [None, 1, *sides] if is_planar else [None, *sides, 1]
    output.CopyFrom(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))


@dataclass(frozen=True)
class _Value:
    graph: "_Graph"
    name: str

    def _with(self, operator: str, other: Any) -> "_Value":
        return self.graph(operator, self, other)

    __add__, __sub__ = partialmethod(_with, "Add"), partialmethod(_with, "Sub")
    __mul__, __truediv__ = partialmethod(_with, "Mul"), partialmethod(_with, "Div")
    __matmul__ = partialmethod(_with, "MatMul")


class _Graph:
    """`Operators` that mean the same in every opset from 9 on."""

    def __init__(self, prefix: str, table: ColourTable) -> None:
        self.prefix, self.nodes = prefix, list[onnx.NodeProto]()
        self._table = self.constant(table.rows)

    def __call__(self, name: str, *inputs: Any, **settings: Any) -> _Value:
        values = [v if isinstance(v, _Value) else self.constant(np.array(v, "f4")) for v in inputs]
        output = f"{self.prefix}/{len(self.nodes)}"
        names = [value.name for value in values]
        self.nodes.append(helper.make_node(name, names, [output], output, **settings))
        return _Value(self, output)

    def constant(self, values: np.ndarray) -> _Value:
        return self("Constant", value=numpy_helper.from_array(values))

    def below(self, values: Any, limit: Any) -> _Value:
        return self._floats(self("Less", values, limit))

    def channel(self, rgb: _Value, number: int) -> _Value:
        return self._taken(rgb, [number], axis=1)

    def length(self, rgb: _Value, axis: int) -> _Value:
        return self._floats(self._taken(self("Shape", rgb), axis))

    def places(self, rgb: _Value, axis: int) -> _Value:
        shape, one = self._taken(self("Shape", rgb), [axis]), np.ones(1, "f4")
        ones = self("ConstantOfShape", shape, value=numpy_helper.from_array(one))
        return self._floats(self("NonZero", ones))

    def around(self, name: str, values: _Value, side_px: int) -> _Value:
        return self(name, values, kernel_shape=[side_px] * 2, pads=[side_px // 2] * 4)

    def look_up(self, rows: _Value) -> _Value:
        numbers = self("Cast", self._taken(rows, 0, axis=1), to=TensorProto.INT32)
        rgb = self("Transpose", self("Gather", self._table, numbers), perm=[0, 3, 1, 2])
        return self._floats(rgb)

    def _taken(self, values: _Value, places: int | list[int], axis: int = 0) -> _Value:
        return self("Gather", values, self.constant(np.array(places, "i8")), axis=axis)

    def _floats(self, values: _Value) -> _Value:
        return self("Cast", values, to=TensorProto.FLOAT)


def _free_sides(entry: onnx.ValueInfoProto, first_axis: int) -> None:
    sides = entry.type.tensor_type.shape.dim[first_axis:]
    for side, name in zip(sides, ("scan_height", "scan_width"), strict=False):
        side.dim_param = name


def _rename(graph: onnx.GraphProto, old: str, new: str) -> None:
    """The branches of a condition and the body of a loop may read a value too."""
    for node in graph.node:
        for names in node.input, node.output:
            names[:] = [new if name == old else name for name in names]
        for inner in (g for own in node.attribute for g in (own.g, *own.graphs)):
            if all(entry.name != old for entry in inner.input):
                _rename(inner, old, new)
