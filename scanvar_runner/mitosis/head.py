"""The head on a frozen encoder: a class-balanced logistic regression with an L2 penalty."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from scanvar_runner.mitosis.balance import class_weights

PENALTIES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)
_NARROWEST_SD = 1e-4  # an encoder's features have about unit variance over their channels

Labelled = tuple[np.ndarray, np.ndarray]  # (n, width) features, and class numbers


class Head(NamedTuple):
    mean: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    weight: np.ndarray  # (width, classes)
    bias: np.ndarray  # (classes,)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) / self.scale @ self.weight + self.bias


def statistics(features: np.ndarray) -> dict[str, np.ndarray]:
    """A mean and a scale that give rows about unit length, so that a penalty suits any width."""
    sd = np.maximum(features.std(0, dtype=float), _NARROWEST_SD)
    return {"mean": features.mean(0, dtype=float), "scale": sd * np.sqrt(len(sd))}


def best_penalty(train: Labelled, validation: Labelled) -> float:
    features, labels = validation
    return min(PENALTIES, key=lambda p: _loss(fit_head(*train, p).logits(features), labels)[0])


def fit_head(features: np.ndarray, labels: np.ndarray, penalty: float) -> Head:
    """The loss is convex, so there is one answer, and no seed. Every class must be present."""
    mean, scale = statistics(features).values()
    inputs, shape = (features - mean) / scale, (len(mean) + 1, labels.max() + 1)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = np.split(flat.reshape(shape), [-1])
        loss, slope = _loss(inputs @ weight + bias, labels)
        gradient = np.vstack([inputs.T @ slope + penalty * weight, slope.sum(0)])
        return loss + penalty / 2 * np.square(weight).sum(), gradient.ravel()

    found = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-8)
    rows = found.x.reshape(shape)
    return Head(mean, scale, rows[:-1], rows[-1])


def _loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Class-balanced cross-entropy, and its gradient in the logits."""
    shares = class_weights(labels)[labels, None] / len(labels)
    logs, truth = log_softmax(logits, 1), np.eye(logits.shape[1])[labels]
    return -(shares * truth * logs).sum(), shares * (np.exp(logs) - truth)
