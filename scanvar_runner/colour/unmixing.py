"""Optical density as a mixture of two stains. Stains are the rows of a 2×3 matrix."""

import numpy as np

from scanvar_runner.colour.density import RGB_FROM_HED

_NARROWEST_DEGREES = 1.0  # closer than this, two stains are one
_LEARNING_PX = 10_000
_SETTLED = 1e-5


def concentrations(density: np.ndarray, stains: np.ndarray, l1_weight: float = 0.0) -> np.ndarray:
    """(..., 2) float32 c >= 0 that minimises |density - c @ stains|² / 2 + l1_weight * sum(c)."""
    (first_norm, overlap), (_, second_norm) = (stains @ stains.T).tolist()
    amounts = stains.astype(np.float32) @ density.reshape(-1, 3).T.astype(np.float32, copy=False)
    amounts -= l1_weight
    first, second = amounts
    # With two stains, one sweep of coordinate descent from the clipped free optimum is exact.
    determinant = first_norm * second_norm - overlap**2
    if determinant > 1e-9 * first_norm * second_norm:
        free_second = (first_norm * second - overlap * first) / determinant
        first -= overlap * np.maximum(free_second, 0)
    np.maximum(first / first_norm, 0, out=first)
    np.maximum((second - overlap * first) / second_norm, 0, out=second)
    return amounts.T.reshape(*density.shape[:-1], 2)


def extreme_stains(density: np.ndarray, angle_percentile: float) -> np.ndarray | None:
    """Macenko's stains of (n, 3) densities: the outermost directions in their principal plane."""
    plane = np.linalg.eigh(np.cov(density.T, bias=True))[1][:, 1:].T
    points = (plane[0] + 1j * plane[1]) @ density.T
    # Angles are measured from the middle of the data, so that they cannot wrap round.
    middle = np.exp(1j * np.angle(points.mean()))
    angles = np.percentile(np.angle(points / middle), [angle_percentile, 100 - angle_percentile])
    ends = middle * np.exp(1j * angles)
    return _named(np.outer(ends.real, plane[0]) + np.outer(ends.imag, plane[1]))


def sparse_stains(density: np.ndarray, l1_weight: float, most_iterations: int) -> np.ndarray | None:
    """Vahadane's stains of (n, 3) densities: a non-negative dictionary for sparse mixtures."""
    density = np.asfortranarray(density[:: -(-len(density) // _LEARNING_PX)])
    stains = _unit(RGB_FROM_HED[:2])
    for _ in range(most_iterations):
        amounts = concentrations(density, stains, l1_weight)
        overlap, explained = amounts[:, 0] @ amounts[:, 1], amounts.T @ density
        before = stains.copy()
        for this, other in ((0, 1), (1, 0)):
            direction = np.maximum(explained[this] - overlap * stains[other], 0)
            if direction.any():
                stains[this] = _unit(direction)
        if np.abs(stains - before).max() < _SETTLED:
            break
    return _named(stains) if amounts.any(axis=0).all() else None


def _named(stains: np.ndarray) -> np.ndarray | None:
    """Haematoxylin first, then eosin; None unless they are two stains."""
    if abs(stains[0] @ stains[1]) > np.cos(np.radians(_NARROWEST_DEGREES)):
        return None
    likeness = stains @ _unit(RGB_FROM_HED[:2]).T
    return stains if likeness.trace() >= likeness[::-1].trace() else stains[::-1].copy()


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors.astype(np.float64), axis=-1, keepdims=True)
