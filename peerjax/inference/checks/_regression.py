"""Multinomial regression with Gaussian priors, for several weightings of the rows at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# A typical variance of a class indicator. It only scales the parameters for the optimiser.
_CURVATURE = 0.1
_TOLERANCE = 1e-5


class Regression(NamedTuple):
    """`logits = offset + Σ_j u[j] terms[j] + basis @ A`, with standard normal priors on u and A.

    Attributes:
        offset: `[rows, K]`, the logits that the prior expects.
        terms: `[J, rows, K]`. Each has one coefficient, shared by the classes.
        basis: `[rows, R]`. Each column has a coefficient for every class.
        targets: `[rows, K]` or `[V, rows, K]`, with rows that sum to 1. Entries may be negative.
        weights: `[V, rows]`. Each of the `V` weightings is a separate fit.
    """

    offset: np.ndarray
    terms: np.ndarray
    basis: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def loss(self, shared: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The negative log posterior at `u [V, J]` and `A [V, R, K]`, and its two gradients."""
        logits = self.offset + np.tensordot(shared, self.terms, 1) + _times_each(self.basis, own)
        logs, weights = log_softmax(logits, axis=2), self.weights[:, :, None]
        errors = weights * (np.exp(logs) - self.targets)
        penalty = (np.square(shared).sum() + np.square(own).sum()) / 2
        return (
            penalty - (weights * self.targets * logs).sum(),
            shared + np.tensordot(errors, self.terms, ((1, 2), (1, 2))),
            own + _times_each(self.basis.T, errors),
        )

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest `u [V, J]` and `A [V, R, K]`."""
        fits, classes, mean = len(self.weights), self.offset.shape[1], self.weights.mean(axis=0)
        shared_unit = (1 + _CURVATURE * self.terms.var(axis=2) @ mean) ** -0.5
        own_unit = (1 + _CURVATURE * mean @ np.square(self.basis))[:, None] ** -0.5
        split = fits * len(self.terms)

        def unpack(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shared, own = vector[:split].reshape(fits, -1), vector[split:]
            return shared * shared_unit, own.reshape(fits, -1, classes) * own_unit

        def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
            value, by_shared, by_own = self.loss(*unpack(vector))
            return value, np.append(by_shared * shared_unit, by_own * own_unit)

        return unpack(_minimum(objective, split + fits * len(own_unit) * classes))


def _times_each(matrix: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """`matrix @ stack`, in one pass over the matrix rather than one for each fit."""
    return np.ascontiguousarray(np.tensordot(matrix, stack, (1, 1)).swapaxes(0, 1))


def _minimum(objective: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int) -> np.ndarray:
    options = {"ftol": _TOLERANCE, "maxiter": 200}
    return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x
