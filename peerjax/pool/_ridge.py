"""Linear and kernel ridge regression, with exact leave-one-group-out scores.

Label noise is an affine map of what least squares estimates, so it leaves the ranking alone. One
eigendecomposition serves every penalty and every set of targets.
"""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from peerjax.pool._blend import Family, Scorer
from peerjax.pool._sample import Sample

_BLOCK_ROWS = 8192
# Larger groups are held out a fold at a time, which is cheaper than one by one.
_SMALL_GROUP = 16


@dataclasses.dataclass(frozen=True)
class Linear:
    coefficients: np.ndarray
    intercept: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.coefficients + self.intercept


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A linear model of `exp(-2 (distance / radius)^power)` to landmarks; radii go by column."""

    landmarks: np.ndarray
    radius: np.ndarray
    power: int
    head: Linear

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.head(_similarity(features, self.landmarks, self.radius, self.power))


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
        self._name, self._sample, self._wrap = name, sample, wrap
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
        self._design, self._spectrum = design, spectrum * prior
        self._basis, self._mean = basis.astype(float) @ rotation, mean.astype(float) @ rotation

    def fit(self, targets: np.ndarray, penalties: Mapping[float, float], *, noisy: bool) -> Family:
        """One member for each penalty, which maps to that member's prior weight."""
        root = np.sqrt(self._sample.weights)[:, None]
        mean = np.average(targets, 0, self._sample.weights)
        residual = root * (targets - mean)
        shrink = (1 / (self._spectrum + np.array(list(penalties))[:, None])).astype(np.float32)
        solutions = shrink[:, :, None] * (self._design.T @ residual)
        held_out = self._held_out(residual, shrink, solutions)

        def build(coefficients: np.ndarray) -> Scorer:
            solution = np.tensordot(coefficients, solutions, 1)
            intercept = coefficients.sum() * mean - self._mean @ solution
            return self._wrap(Linear(self._basis @ solution, intercept))

        priors = {f"{self._name}, penalty {key:g}": prior for key, prior in penalties.items()}
        return Family(priors, mean + held_out / root, build, noisy)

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
    rows, landmarks = rows / radius, landmarks.astype(rows.dtype) / radius
    values = rows @ (-2 * landmarks.T)
    values += np.square(rows).sum(axis=1)[:, None]
    values += np.square(landmarks).sum(axis=1)
    # The floor keeps the square root from magnifying rounding error at distance zero.
    np.maximum(values, 1e-4, out=values)
    if power == 1:
        np.sqrt(values, out=values)
    values *= -2
    return np.exp(values, out=values)
