"""What an exported file does around its network, written once for ONNX and for PyTorch.

The product maps a scan's colours and then shrinks it, and the other order gives other masks. So a
file has to shrink the scan itself.
"""

import numpy as np

from scanvar_runner.exports.framing import Found
from scanvar_runner.exports.operators import Operators, Tensor, along

_FAINTEST = 1e-30  # a probability that still has a logarithm


def recoloured(op: Operators, rgb: Tensor) -> Tensor:
    levels = op("Min", op("Max", op("Floor", rgb + 0.5), 0), 255)
    red, green, blue = (op.channel(levels, number) for number in range(3))
    return op.look_up(red + green * 256 + blue * 65536)  # which float32 still holds exactly


def squared(op: Operators, raw: Tensor, frame: Found, side_px: int, keeps_aspect: bool) -> Tensor:
    """The recoloured frame, resized to a square. Whatever was not scanned is recoloured glass."""
    weights = []
    is_mixed = op.below((frame.length[2] - side_px) * (frame.length[3] - side_px), 0)
    for axis, other in (2, 3), (3, 2):
        start, span = _place(op, frame, axis, side_px, keeps_aspect)
        new = along(op, _numbers(op, side_px), axis) - start
        old = along(op, op.places(raw, axis), other) - frame.start[axis]
        resizing = _resizing(op, new, span, old, frame.length[axis])
        if not keeps_aspect:
            mixed = _mixed_resizing(op, new, span, old, frame.length[axis])
            resizing = resizing + is_mixed * (mixed - resizing)
        weights.append(resizing * (op.below(new, span) - op.below(new, 0)))
    glass = recoloured(op, frame.glass)
    on_glass = (recoloured(op, raw) - glass) * frame.scanned
    return _rounded(op, weights[0] @ on_glass @ weights[1] + glass)


def unsquared(op: Operators, logits: Tensor, frame: Found, side_px: int) -> Tensor:
    """A square's logits at the size of the scan. As in the product, probabilities are resized."""
    chances = [op("Sigmoid", logits * sign) for sign in (1, -1)]
    return logit(op, frame, *(at_size(op, own, frame, side_px, True) for own in chances))


def logit(op: Operators, frame: Found, inside: Tensor, outside: Tensor) -> Tensor:
    """Beyond the frame, all is background."""
    outside = outside + op.below(frame.scanned, 1)
    return op("Log", op("Max", inside, _FAINTEST)) - op("Log", op("Max", outside, _FAINTEST))


def at_size(
    op: Operators, square: Tensor, frame: Found, side_px: int, keeps_aspect: bool
) -> Tensor:
    """The part of a square that shows the frame, put back in a scan of zeros."""
    weights = []
    for axis, other in (2, 3), (3, 2):
        start, span = _place(op, frame, axis, side_px, keeps_aspect)
        new = along(op, op.places(frame.scanned, axis), axis) - frame.start[axis]
        old = along(op, _numbers(op, side_px), other) - start
        weights.append(_resizing(op, new, frame.length[axis], old, span))
    return (weights[0] @ square @ weights[1]) * frame.scanned


def enlarged(op: Operators, square: Tensor, from_px: int, to_px: int) -> Tensor:
    new, old = op("Transpose", _numbers(op, to_px)), _numbers(op, from_px)
    weights = _resizing(op, new, to_px, old, op.constant(np.array(from_px, np.float32)))
    return weights @ square @ op("Transpose", weights)


def _place(
    op: Operators, frame: Found, axis: int, side_px: int, keeps_aspect: bool
) -> tuple[Tensor, Tensor]:
    """Where the frame starts within the square, and how far it reaches."""
    length = frame.length[axis]
    longest = op("Max", *frame.length.values()) if keeps_aspect else length
    span = op("Max", _rounded(op, length * side_px / longest), 1)
    return op("Floor", (span - side_px) / -2), span


def _resizing(op: Operators, new: Tensor, count: Tensor, old: Tensor, length: Tensor) -> Tensor:
    """Weights from the `old` places, of which there are `length`, to `count` new ones across them.

    Each averages over its own width, or over one old pixel. That is OpenCV's area rule when it
    shrinks, and its bilinear one when it enlarges.
    """
    width = op("Max", length / count, 1)
    left = op("Min", op("Max", (new + 0.5) * length / count - width / 2, 0), length - width)
    return _shares(op, left, width, old)


def _mixed_resizing(
    op: Operators, new: Tensor, count: Tensor, old: Tensor, length: Tensor
) -> Tensor:
    """OpenCV's area rule where one side shrinks and the other grows: two old pixels are blended."""
    first = op("Floor", new * length / count)
    beyond = op("Max", new + 1 - (first + 1) * count / length, 0)
    return _shares(op, op("Min", first + beyond - op("Floor", beyond), length - 1), 1, old)


def _shares(op: Operators, left: Tensor, width: Tensor, old: Tensor) -> Tensor:
    return op("Max", op("Min", left + width, old + 1) - op("Max", left, old), 0) / width


def _rounded(op: Operators, values: Tensor) -> Tensor:
    """Halves go to the even number. Older opsets have no operator for it."""
    up = op("Floor", values + 0.5)
    return up + (op.below(up - 0.5, values) - 1) * (up - op("Floor", up / 2) * 2)


def _numbers(op: Operators, count: int) -> Tensor:
    return op.constant(np.arange(count, dtype=np.float32)[None])
