"""Linear and kernel ridge regression, with exact leave-one-group-out scores.

Label noise is an affine map of what least squares estimates, so it leaves the ranking alone. One
eigendecomposition serves every penalty and every set of targets.

A held-out score is the prediction of the model refitted without the group, less the mean of the
labels that it was refitted on. That mean falls whenever the group's own labels are high, so leaving
it in would make the scores lean against the labels.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.sparse import csr_array

from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample
from peerjax.pool._scorers import Kernel, Linear, Scorer, closeness, with_squares

_BLOCK_ROWS = 8192
# Larger groups are held out a fold at a time, which is cheaper than one by one.
_SMALL_GROUP = 16
# The intercept's shrinkage, which keeps a refit defined when what is held out has all the weight.
_NEARLY_ONE = 1 - 1e-5


class Ridge:
    """Ridge regression on `expand(features) @ basis`, ready for any targets.

    `tilt` scales each principal component's prior variance by its eigenvalue to that power, which
    favours the directions in which the unlabelled rows vary most.
    """

    def __init__(
        self,
        name: str,
        sample: Sample,
        expand: Callable[[np.ndarray], np.ndarray],
        basis: np.ndarray,
        wrap: Callable[[Linear], Scorer],
        tilt: float,
    ) -> None:
        self.name, self._sample, self._wrap = name, sample, wrap
        rows = len(sample.labels)
        blocks = [slice(first, first + _BLOCK_ROWS) for first in range(0, rows, _BLOCK_ROWS)]
        design = np.empty((rows, basis.shape[1]), np.float32)
        for block in blocks:
            design[block] = expand(sample.features[block]) @ basis
        mean = sample.weights @ design / rows
        design -= mean
        design *= np.sqrt(sample.weights)[:, None]
        spectrum, rotation = np.linalg.eigh((design.T @ design).astype(float))
        spectrum = np.maximum(spectrum, 1e-7 * spectrum[-1] + 1e-9)
        # Rescaled so that the prior is the identity and the prior score has variance 1.
        prior = spectrum**tilt * rows / (spectrum ** (1 + tilt)).sum()
        rotation = (rotation * np.sqrt(prior)).astype(np.float32)
        for block in blocks:
            design[block] = design[block] @ rotation
        # The last column is the intercept, which has no penalty.
        self._design = np.hstack([design, np.sqrt(sample.weights / rows)[:, None]])
        self._spectrum = spectrum * prior
        self._basis, self._mean = basis.astype(float) @ rotation, mean.astype(float) @ rotation

    def fit(self, targets: np.ndarray, penalties: Mapping[float, float], *, noisy: bool) -> Family:
        """One member for each penalty, which maps to that member's prior weight."""
        root = np.sqrt(self._sample.weights)[:, None]
        mean = np.average(targets, 0, self._sample.weights)
        residual = root * (targets - mean)
        shrink = 1 / (self._spectrum + np.array(list(penalties))[:, None])
        shrink = np.pad(shrink, ((0, 0), (0, 1)), constant_values=_NEARLY_ONE).astype(np.float32)
        solutions = shrink[:, :, None] * (self._design.T @ residual)
        held_out = self._held_out(residual, shrink, solutions) / root
        held_out += mean - self._other_means(root * residual)

        def build(coefficients: np.ndarray) -> Scorer:
            solution = np.tensordot(coefficients, solutions[:, :-1], 1)
            intercept = coefficients.sum() * mean - self._mean @ solution
            return self._wrap(Linear(self._basis @ solution, intercept))

        priors = {f"{self.name}, penalty {key:g}": prior for key, prior in penalties.items()}
        return Family(priors, held_out, build, noisy)

    def similarity(self, rows: np.ndarray) -> np.ndarray:
        """The prior covariance of each row's score with those of `rows`; variances average 1."""
        root = np.sqrt(self._sample.weights)[:, None]
        return self._design[:, :-1] @ (self._design[rows, :-1] / root[rows]).T / root

    def _other_means(self, weighted: np.ndarray) -> np.ndarray:
        """The mean of centred targets, given times their weights, without what is held out."""
        groups, folds = self._sample.groups, self._sample.folds
        units = np.where(np.bincount(groups)[groups] > _SMALL_GROUP, folds, FOLDS + groups)
        return means_of_the_rest(weighted, self._sample.weights, units)

    def _held_out(
        self, residual: np.ndarray, shrink: np.ndarray, solutions: np.ndarray
    ) -> np.ndarray:
        """Each row's fitted value `[penalties, rows, columns]` had its group been absent."""
        design, groups, folds = self._design, self._sample.groups, self._sample.folds
        fitted = design @ solutions
        sizes = np.bincount(groups)[groups]
        by_group = np.argsort(groups, kind="stable")
        for size in np.unique(sizes[sizes <= _SMALL_GROUP]):
            members = by_group[sizes[by_group] == size].reshape(-1, size)
            for rows in np.array_split(members, -(-members.size // _BLOCK_ROWS)):
                block, errors = design[rows], residual[rows] - fitted[:, rows]
                if size == 1:
                    errors /= 1 - (shrink @ np.square(block[:, 0]).T)[..., None, None]
                else:
                    leverage = np.stack([(block * one) @ block.mT for one in shrink])
                    errors = np.linalg.solve(np.eye(size) - leverage, errors)
                fitted[:, rows] = residual[rows] - errors
        for fold in np.unique(folds[sizes > _SMALL_GROUP]):
            rows = np.flatnonzero((sizes > _SMALL_GROUP) & (folds == fold))
            block = design[rows]
            gram, reach = block.T @ block, block.T @ residual[rows]
            for index, (one, solution) in enumerate(zip(shrink, solutions, strict=True)):
                rest = np.diag(1 / one.astype(float)) - gram, solution / one[:, None] - reach
                fitted[index, rows] = block @ np.linalg.solve(*rest).astype(np.float32)
        return fitted


def means_of_the_rest(weighted: np.ndarray, weights: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each row, the mean target of the other `units`. `weighted` must sum to zero."""
    rows = len(units)
    sums = csr_array((np.ones(rows, np.float32), units, np.arange(rows + 1))).T @ weighted
    rest = weights.sum(dtype=float) / _NEARLY_ONE - np.bincount(units, weights)
    return (-sums / rest[:, None].astype(np.float32))[units]


def linear_ridge(sample: Sample) -> Ridge:
    return Ridge("linear", sample, lambda rows: rows, sample.directions, lambda head: head, 0.25)


def kernel_ridge(
    sample: Sample, power: int, rng: np.random.Generator, relevance: np.ndarray | None = None
) -> Ridge:
    """Ridge on Nyström features of the Laplace (`power` 1) or Gaussian (`power` 2) kernel.

    Given `relevance`, distances stretch each column in proportion to it.
    """
    rows = len(sample.labels)
    count = min(1000 if sample.classes > 2 else 400 if rows < 10_000 else 500, 10**8 // rows)
    landmarks = sample.features[rng.permutation(sample.distinct)[:count]]
    stretch = np.ones(landmarks.shape[1])
    if relevance is not None:
        stretch = relevance / (relevance.max() or 1.0) + 1e-3
    width = np.sqrt(2 * landmarks.var(axis=0) @ np.square(stretch)) or 1.0
    radius = (width / stretch).astype(np.float32)
    spectrum, vectors = np.linalg.eigh(
        _similarity(landmarks.astype(float), landmarks, radius, power)
    )
    kept = spectrum > 1e-5 * spectrum[-1]
    name = "Laplace kernel" if power == 1 else "Gaussian kernel"
    return Ridge(
        name if relevance is None else f"focused {name}",
        sample,
        lambda features: _similarity(features, landmarks, radius, power),
        (vectors[:, kept] / np.sqrt(spectrum[kept])).astype(np.float32),
        lambda head: Kernel(landmarks, radius, power, head),
        0.5 if power == 1 else 0.0,
    )


def _similarity(
    rows: np.ndarray, landmarks: np.ndarray, radius: np.ndarray, power: int
) -> np.ndarray:
    return closeness(rows / radius, *with_squares(landmarks.astype(rows.dtype) / radius), power)
