"""Members that score a row by its angle to each class's mean, which suits very many classes."""

from collections.abc import Mapping

import numpy as np

from peerjax.pool._blend import Family
from peerjax.pool._sample import Sample, deal
from peerjax.pool._scorers import Linear

# A mean is cheap to redo, so each fold can take few rows from a small class.
_FOLDS = 20


class ClassMeans:
    """Works along the principal directions, each divided by its damped standard deviation."""

    def __init__(self, name: str, sample: Sample, rng: np.random.Generator) -> None:
        self._name, self._sample = name, sample
        self._centre = np.average(sample.features, 0, sample.weights)
        self._points = (sample.features - self._centre) @ sample.directions
        self._folds = deal(sample.groups, sample.labels, rng, _FOLDS)

    def fit(self, targets: np.ndarray, dampings: Mapping[float, float], *, noisy: bool) -> Family:
        """One member for each damping, in mean variances. A large one leaves distances alone."""
        variances = self._points.var(axis=0)
        gains = [1 / (variances + damping * (variances.mean() or 1.0)) for damping in dampings]
        weighted = self._points * self._sample.weights[:, None]
        sums = targets.T @ weighted
        scores = np.empty((len(gains), *targets.shape), np.float32)
        for fold in np.unique(self._folds):
            held = self._folds == fold
            rest = sums - targets[held].T @ weighted[held]
            # Rounding error is all that remains of a class that lies wholly in the fold.
            rest[~targets[~held].any(axis=0)] = 0
            for index, gain in enumerate(gains):
                scores[index, held] = self._points[held] @ _pointers(rest, gain)

        def build(coefficients: np.ndarray) -> Linear:
            pointers = np.tensordot(coefficients, [_pointers(sums, gain) for gain in gains], 1)
            matrix = self._sample.directions @ pointers
            return Linear(matrix, -self._centre @ matrix)

        priors = {f"{self._name}, damping {key:g}": prior for key, prior in dampings.items()}
        return Family(priors, scores, build, noisy)


def _pointers(sums: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """`[directions, classes]`: each class's sum at unit length, in the metric `gains`."""
    lengths = np.sqrt(np.square(sums) @ gains)
    return (sums * gains).T / np.where(lengths > 0, lengths, 1)
