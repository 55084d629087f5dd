"""Multi-scale structural similarity (Wang, Simoncelli and Bovik, 2003) inside a mask."""

import cv2
import numpy as np

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # finest first
WINDOW_PX = 11
WINDOW_SIGMA_PX = 1.5
_LUMINANCE_FLOOR = (0.01 * 255) ** 2
_CONTRAST_FLOOR = (0.03 * 255) ** 2


def ms_ssim(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> float:
    """MS-SSIM in 0-1 of two aligned (height, width, 3) uint8 images: the mean over the channels.

    Windows, pooling and averages take only the pixels of the bool mask `where`, which must not be
    empty, so nothing outside it moves the result. A small mask is scored on fewer than five scales
    (`scale_count`), with their weights renormalised.
    """
    if first.shape != second.shape or first.shape != (*where.shape, 3):
        raise ValueError(
            f"Expected two RGB images and a mask of one size, "
            f"found {first.shape}, {second.shape} and {where.shape}."
        )
    if (first.dtype, second.dtype, where.dtype) != (np.uint8, np.uint8, bool):
        raise ValueError(
            f"Expected two uint8 images and a bool mask, "
            f"found {first.dtype}, {second.dtype} and {where.dtype}."
        )
    if not where.any():
        raise ValueError("The mask is empty, so there is nothing to compare.")

    exponents = np.array(SCALE_WEIGHTS[: scale_count(where)])
    # Pooling starts at the mask's corner, so that a margin of glass cannot shift its grid.
    x, y, width, height = cv2.boundingRect(where.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    cover = where[box].astype(np.float32)
    scores = [
        _channel_score(first[box][..., c] * cover, second[box][..., c] * cover, cover, exponents)
        for c in range(3)
    ]
    return min(float(np.mean(scores)), 1.0)


def scale_count(where: np.ndarray) -> int:
    """The scales, 1 to 5, at which a window fits the mask's bounding box. Five need 176 px."""
    side_px = min(cv2.boundingRect(where.view(np.uint8))[2:])
    return min(max((side_px // WINDOW_PX).bit_length(), 1), len(SCALE_WEIGHTS))


def _channel_score(
    first: np.ndarray, second: np.ndarray, cover: np.ndarray, exponents: np.ndarray
) -> float:
    """`cover` is each pixel's share inside the mask; both planes come multiplied by it."""
    means = []
    for scale in range(len(exponents)):
        if scale:
            first, second, cover = _halve(first), _halve(second), _halve(cover)
        luminance, contrast_structure = _compare(first, second, cover)
        is_coarsest = scale == len(exponents) - 1
        similarity = contrast_structure * luminance if is_coarsest else contrast_structure
        means.append(np.average(similarity.astype(float), weights=cover[cover > 0]))
    # An anticorrelated scale has no fractional power, and counts as no similarity.
    return float(np.prod(np.maximum(means, 0) ** (exponents / exponents.sum())))


def _compare(
    first: np.ndarray, second: np.ndarray, cover: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """SSIM's luminance term and its contrast-and-structure term at every covered pixel."""
    inside = cover > 0

    def window_sum(plane: np.ndarray) -> np.ndarray:
        size = (WINDOW_PX, WINDOW_PX)
        return cv2.GaussianBlur(plane, size, WINDOW_SIGMA_PX, borderType=cv2.BORDER_CONSTANT)[
            inside
        ]

    total, divisor = window_sum(cover), np.where(inside, cover, 1)
    mean_a, mean_b = window_sum(first) / total, window_sum(second) / total
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance = window_sum(first * second / divisor) / total - product
    variances = window_sum((first**2 + second**2) / divisor) / total - squares
    return (
        (2 * product + _LUMINANCE_FLOOR) / (squares + _LUMINANCE_FLOOR),
        (2 * covariance + _CONTRAST_FLOOR) / (variances + _CONTRAST_FLOOR),
    )


def _halve(plane: np.ndarray) -> np.ndarray:
    even = np.pad(plane, [(0, side % 2) for side in plane.shape])
    return (even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2]) / 4
