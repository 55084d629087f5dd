"""Between 8-bit sRGB and CIELAB (D65).

OpenCV's 8-bit conversion is too coarse for a pale scan, whose a* and b* span a few levels, and its
floating-point one is several times slower than this.
"""

from typing import Any

import numpy as np

from scanvar_runner.jit import compiler

_XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
) / np.array([[0.95047], [1.0], [1.08883]])
_TO_XYZ = _XYZ_FROM_RGB.astype(np.float32)
_FROM_XYZ = np.linalg.inv(_XYZ_FROM_RGB).astype(np.float32)


def _light(level: np.ndarray) -> np.ndarray:
    share = level / 255
    return np.where(share > 0.04045, ((share + 0.055) / 1.055) ** 2.4, share / 12.92)


_STEPS = 16383
_LIGHT_OF_LEVEL = _light(np.arange(256)).astype(np.float32)
_LEVEL_OF_LIGHT = np.searchsorted(
    _light(np.arange(255) + 0.5), np.arange(_STEPS + 1) / _STEPS
).astype(np.uint8)

# Constants are float32 throughout, or numba would widen to float64 and halve its vector lanes.
float32: Any = np.float32
_KNEE, _SLOPE, _OFFSET = float32(6 / 29), float32(841 / 108), float32(4 / 29)
_compiled = compiler(error_model="numpy")


@_compiled
def to_lab(rgb: np.ndarray) -> np.ndarray:
    """(n, 3) uint8 as (3, n) float32: L* in 0-100, a*, b*."""
    planes = np.empty((3, len(rgb)), np.float32)
    first, second, third = planes[0], planes[1], planes[2]
    for i in range(len(rgb)):
        first[i] = _LIGHT_OF_LEVEL[rgb[i, 0]]
        second[i] = _LIGHT_OF_LEVEL[rgb[i, 1]]
        third[i] = _LIGHT_OF_LEVEL[rgb[i, 2]]
    for i in range(len(rgb)):
        x, y, z = _product(_TO_XYZ, first[i], second[i], third[i])
        x, y, z = _compress(x), _compress(y), _compress(z)
        first[i] = float32(116) * y - float32(16)
        second[i] = float32(500) * (x - y)
        third[i] = float32(200) * (y - z)
    return planes


@_compiled
def from_lab(lab: np.ndarray) -> np.ndarray:
    """(3, n) float32 as (n, 3) uint8, each channel clipped to the gamut."""
    count = lab.shape[1]
    steps = np.empty((3, count), np.uint16)
    for i in range(count):
        y = (lab[0, i] + float32(16)) * float32(1 / 116)
        x, z = y + lab[1, i] * float32(1 / 500), y - lab[2, i] * float32(1 / 200)
        red, green, blue = _product(_FROM_XYZ, _expand(x), _expand(y), _expand(z))
        steps[0, i], steps[1, i], steps[2, i] = _step(red), _step(green), _step(blue)
    levels = np.empty((3, count), np.uint8)
    for channel in range(3):
        for i in range(count):
            levels[channel, i] = _LEVEL_OF_LIGHT[steps[channel, i]]
    return levels.T


@_compiled
def _product(m: np.ndarray, a: float, b: float, c: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * a + m[0, 1] * b + m[0, 2] * c,
        m[1, 0] * a + m[1, 1] * b + m[1, 2] * c,
        m[2, 0] * a + m[2, 1] * b + m[2, 2] * c,
    )


@_compiled
def _compress(light: float) -> float:
    # A cube root that vectorises: a guess between the square and fourth roots, then Halley's step.
    root = np.sqrt(light)
    guess = float32(0.4) * root + float32(0.6) * np.sqrt(root)
    cube = guess * guess * guess
    root = guess * (cube + light + light) / (cube + cube + light)
    return root if light > _KNEE * _KNEE * _KNEE else _SLOPE * light + _OFFSET


@_compiled
def _expand(value: float) -> float:
    return value * value * value if value > _KNEE else (value - _OFFSET) * (float32(1) / _SLOPE)


@_compiled
def _step(light: float) -> np.int32:
    return np.int32(min(max(light, float32(0)), float32(1)) * float32(_STEPS) + float32(0.5))
