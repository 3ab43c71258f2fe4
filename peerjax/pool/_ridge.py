"""Linear and kernel ridge regression, with exact leave-one-group-out scores.

Label noise is an affine map of what least squares estimates, so it leaves the ranking alone. One
eigendecomposition serves every penalty and every set of targets.

A held-out score is the prediction of the model refitted without the group, less the mean of the
labels that it was refitted on. That mean falls whenever the group's own labels are high, so leaving
it in would make the scores lean against the labels.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from peerjax._cores import multiply_on_cores
from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample
from peerjax.pool._scorers import Kernel, Linear, Scorer, closeness, with_squares

_BLOCK_ROWS = 8192
# With more rows, the largest eigenvalue's rounding error nears the smallest penalty.
_SINGLE_PRECISION_ROWS = 10_000
# Landmarks for several classes, and for two in a small and in a large table.
_LANDMARKS, _FEW_LANDMARKS, _LARGE_TABLE = 1000, (400, 500), 10_000
_MAX_DESIGN_CELLS = 10**8
# Relative to the largest eigenvalue, this keeps the landmarks' matrix invertible.
_JITTER = 1e-6
# Even a column that boosting never used keeps this share of the most useful one's length.
_LEAST_STRETCH = 1e-3
# See `Ridge`. The Gaussian kernel's spectrum falls quickly enough by itself.
_LINEAR_TILT, _LAPLACE_TILT = 0.25, 0.5
# Larger groups are held out a fold at a time, which is cheaper than one by one.
_SMALL_GROUP = 16
# The intercept's shrinkage, which keeps a refit defined when what is held out has all the weight.
NEARLY_ONE = 1 - 1e-5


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
        root = np.sqrt(sample.weights)[:, None]
        # The last column is the intercept, which has no penalty.
        self._design = np.empty((rows, basis.shape[1] + 1), np.float32)
        self._design[:, -1], design = np.sqrt(sample.weights / rows), self._design[:, :-1]

        def fill(block: slice) -> np.ndarray:
            design[block] = expand(sample.features[block]) @ basis
            return sample.weights[block] @ design[block]

        def centre(block: slice) -> np.ndarray:
            part = design[block]
            part -= mean
            part *= root[block]
            return part.T @ part

        mean = np.sum(multiply_on_cores(fill, blocks), axis=0) / rows
        precision = np.float32 if rows <= _SINGLE_PRECISION_ROWS else float
        gram = np.sum(multiply_on_cores(centre, blocks), axis=0, dtype=precision)
        spectrum, rotation = linalg.eigh(gram, driver="evd", check_finite=False)
        # Anything smaller is the rounding error of single precision.
        spectrum = np.maximum(spectrum.astype(float), 1e-7 * spectrum[-1] + 1e-9)
        # Rescaled so that the prior is the identity and the prior score has variance 1.
        prior = spectrum**tilt * rows / (spectrum ** (1 + tilt)).sum()
        rotation = (rotation * np.sqrt(prior)).astype(np.float32)
        multiply_on_cores(lambda block: np.copyto(design[block], design[block] @ rotation), blocks)
        self._spectrum = spectrum * prior
        self._basis, self._rotation, self._mean = basis, rotation, mean

    def fit(self, targets: np.ndarray, penalties: Mapping[float, float], *, noisy: bool) -> Family:
        """One member for each penalty, which maps to that member's prior weight."""
        root = np.sqrt(self._sample.weights)[:, None]
        mean = np.average(targets, 0, self._sample.weights)
        residual = root * (targets - mean)
        shrink = 1 / (self._spectrum + np.array(list(penalties))[:, None])
        shrink = np.pad(shrink, ((0, 0), (0, 1)), constant_values=NEARLY_ONE).astype(np.float32)
        solutions = shrink[:, :, None] * (self._design.T @ residual)
        held_out = self._held_out(residual, shrink, solutions) / root
        held_out += mean - self._other_means(root * residual)

        def build(coefficients: np.ndarray) -> Scorer:
            solution = self._rotation @ np.tensordot(coefficients, solutions[:, :-1], 1)
            intercept = coefficients.sum() * mean - self._mean @ solution
            return self._wrap(Linear(self._basis @ solution, intercept))

        priors = {f"{self._name}, penalty {key:g}": prior for key, prior in penalties.items()}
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
        for members in equal_groups(groups, _SMALL_GROUP):
            size = members.shape[1]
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


def equal_groups(groups: np.ndarray, largest: float = np.inf) -> Iterator[np.ndarray]:
    """For each size up to `largest`, the rows of the groups of that size, `[groups, size]`."""
    by_group = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[by_group]]
    for size in np.unique(sizes[sizes <= largest]):
        yield by_group[sizes == size].reshape(-1, size)


def means_of_the_rest(weighted: np.ndarray, weights: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each row, the mean target of the other `units`. `weighted` must sum to zero."""
    rows = len(units)
    sums = csr_array((np.ones(rows, np.float32), units, np.arange(rows + 1))).T @ weighted
    rest = weights.sum(dtype=float) / NEARLY_ONE - np.bincount(units, weights)
    return (-sums / rest[:, None].astype(np.float32))[units]


def linear_ridge(name: str, sample: Sample, rng: np.random.Generator) -> Ridge:
    return Ridge(
        name, sample, lambda rows: rows, sample.directions, lambda head: head, _LINEAR_TILT
    )


def kernel_ridge(
    name: str,
    sample: Sample,
    rng: np.random.Generator,
    *,
    power: int,
    relevance: np.ndarray | None = None,
) -> Ridge:
    """Ridge on Nyström features of the Laplace (`power` 1) or Gaussian (`power` 2) kernel.

    Given `relevance`, distances stretch each column in proportion to it.
    """
    rows = len(sample.labels)
    count = _LANDMARKS if sample.classes > 2 else _FEW_LANDMARKS[rows >= _LARGE_TABLE]
    chosen = rng.permutation(sample.distinct)[: min(count, _MAX_DESIGN_CELLS // rows)]
    landmarks = sample.features[chosen]
    stretch = np.ones(landmarks.shape[1])
    if relevance is not None:
        stretch = relevance / (relevance.max() or 1.0) + _LEAST_STRETCH
    # The root mean square distance between two rows.
    width = np.sqrt(2 * landmarks.var(axis=0) @ np.square(stretch)) or 1.0
    radius = (width / stretch).astype(np.float32)
    scaled = with_squares(landmarks / radius)
    return Ridge(
        name,
        sample,
        lambda features: closeness(features / radius, *scaled, power),
        _whitening(landmarks.astype(float) / radius, power),
        lambda head: Kernel(landmarks, radius, power, head),
        _LAPLACE_TILT if power == 1 else 0.0,
    )


def _whitening(points: np.ndarray, power: int) -> np.ndarray:
    """The matrix that turns closeness to `points` into features whose products are the kernel."""
    kernel = closeness(points, *with_squares(points), power)
    # `closeness` rounds distance zero up, which could leave the matrix indefinite.
    np.fill_diagonal(kernel, 1 + _JITTER * kernel.sum(axis=1).max())
    try:
        return linalg.lapack.dtrtri(linalg.cholesky(kernel, check_finite=False))[0].astype(
            np.float32
        )
    except linalg.LinAlgError:
        spectrum, vectors = np.linalg.eigh(kernel)
        kept = spectrum > _JITTER * spectrum[-1]
        return (vectors[:, kept] / np.sqrt(spectrum[kept])).astype(np.float32)
