"""Measures of a model's outputs on two scanners, each as a sum and the number that it is among."""

import numpy as np

Sums = dict[str, np.ndarray]  # by measure, (classes + 1, 2); the last row is for all classes

_QUERIES = 512  # at once, which bounds the memory


def counted(values: np.ndarray, kinds: int) -> np.ndarray:
    """In pieces, since NumPy counts through a copy of eight bytes for each value."""
    pieces = np.array_split(values.ravel(), 1 + values.size // 2**20)
    return np.sum([np.bincount(piece, minlength=kinds) for piece in pieces], axis=0)


def overlap(first: np.ndarray, second: np.ndarray, classes: int) -> np.ndarray:
    """Dice of each class, and over all of them the share of places that agree."""
    counts = counted(first.astype(np.uint16) * classes + second, classes**2)
    counts = counts.reshape(classes, classes)
    each = np.c_[2 * counts.diagonal(), counts.sum(0) + counts.sum(1)]
    return np.vstack([each, each.sum(0)]).astype(float)


def mean_of_each(values: np.ndarray, overall: float = np.nan) -> np.ndarray:
    """From (n, classes). With no sum for `overall`, there is no figure for all classes."""
    sums = np.r_[values.sum(0, dtype=float), overall]
    return np.c_[np.nan_to_num(sums), len(values) * np.isfinite(sums)]


def unit(features: np.ndarray) -> np.ndarray:
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)


def twin_ranks(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each tile of both scans, how many others in both are at least as near as its twin.

    Ties count against it, or an encoder that gives one vector for everything would be perfect.
    """
    pooled, ranks = unit(np.vstack([source, target])), []
    for queries in np.array_split(np.arange(len(pooled)), 1 + len(pooled) // _QUERIES):
        cosines, rows = pooled[queries] @ pooled.T, np.arange(len(queries))
        cosines[rows, queries] = -np.inf
        twins = cosines[rows, (queries + len(source)) % len(pooled)]
        ranks.append((cosines >= twins[:, None]).sum(1) - 1)
    return np.concatenate(ranks)


def neighbours_by_cause(
    features: np.ndarray, classes: np.ndarray, scanners: np.ndarray, patients: np.ndarray, k: int
) -> np.ndarray:
    """(n, 2): of each tile's `k` nearest from other patients, those that share only its class, and
    those that share only its scanner.
    """
    features, counts = unit(features), []
    for queries in np.array_split(np.arange(len(features)), 1 + len(features) // _QUERIES):
        distances = -features[queries] @ features.T
        distances[patients[queries, None] == patients] = np.inf
        nearest = np.argpartition(distances, min(k, len(features)) - 1)[:, :k]
        are_others = np.isfinite(np.take_along_axis(distances, nearest, 1))
        same_class, same_scanner = (
            own[nearest] == own[queries, None] for own in (classes, scanners)
        )
        causes = same_class & ~same_scanner, same_scanner & ~same_class
        counts.append(np.transpose([(cause & are_others).sum(1) for cause in causes]))
    return np.vstack(counts)
