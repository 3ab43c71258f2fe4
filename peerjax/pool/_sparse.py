"""Ridge regression on all of the sparse columns: n-grams, and categories with many values.

There are more columns than rows, so it is solved for one coefficient a row. Scores are held out as
in `_ridge`: exactly for a small table, and by folds for a larger one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import lapack

from peerjax._cores import core_count, map_on_cores
from peerjax.pool._blend import Family
from peerjax.pool._ridge import NEARLY_ONE, equal_groups, means_of_the_rest
from peerjax.pool._sample import Sample
from peerjax.pool._scorers import Linear, SparseLinear
from peerjax.pool._sparse_blocks import column_counts, products, squared_lengths

# Up to here the products of all pairs of rows take under 600 MB. They repay their making unless
# they outnumber the rows' entries by more than this: in a plain fit, and with the refits on checks.
_PAIRED_ROWS, _PAIRS_PER_ENTRY = 12_000, (5, 40)
# Up to here, inverting the matrix of all pairs of rows takes about a second.
_EXACT_ROWS = 4000
# With very many classes only the commonest columns are kept, so that a model stays under 100 MB.
_MAX_COEFFICIENTS = 25_000_000
# Lanczos steps: the most, and the fewest that many columns of targets cut them to.
_STEPS, _FEWEST_STEPS, _STEPS_TIMES_COLUMNS = 20, 4, 600
# The checks' fits by fold have a column for each class and fold, and gain nothing from more steps.
_STEPS_BY_FOLD = 6
_BLOCK_COLUMNS = 32


class SparseRidge:
    """The prior score has variance 1 on average, so penalties mean what they do for `Ridge`."""

    def __init__(self, name: str, sample: Sample) -> None:
        self._name, self._sample, self._root = name, sample, np.sqrt(sample.weights)[:, None]
        counts = column_counts(sample.sparse)
        most = min(np.count_nonzero(counts), _MAX_COEFFICIENTS // sample.classes)
        self._columns = np.sort(np.argsort(-counts, kind="stable")[:most]).astype(np.int32)
        self._matrix = sample.sparse if most == len(counts) else sample.sparse[:, self._columns]
        shares = sample.weights / len(sample.labels)
        self._mean = shares @ self._matrix
        variance = shares @ squared_lengths(self._matrix) - self._mean @ self._mean
        self._scale = 1 / max(float(variance), 1e-3)

    def fit(self, targets: np.ndarray, penalties: Mapping[float, float], *, noisy: bool) -> Family:
        """One member for each penalty, which maps to that member's prior weight."""
        mean = np.average(targets, 0, self._sample.weights).astype(np.float32)
        duals, held_out = self._solve((targets - mean).astype(np.float32), list(penalties))

        def build(coefficients: np.ndarray) -> SparseLinear:
            solution = self._primal(self._matrix, np.tensordot(coefficients, duals, 1))
            intercept = coefficients.sum() * mean - self._mean @ solution
            return SparseLinear(self._columns, Linear(solution, intercept))

        priors = {f"{self._name}, penalty {key:g}": prior for key, prior in penalties.items()}
        return Family(priors, mean + held_out, build, noisy)

    def similarity(self, rows: np.ndarray) -> np.ndarray:
        """The prior covariance of each row's score with those of `rows`; variances average 1."""
        is_all = np.array_equal(rows, np.arange(self._matrix.shape[0]))
        values = products(self._matrix, self._matrix if is_all else self._matrix[rows])
        towards_mean = self._matrix @ self._mean - self._mean @ self._mean / 2
        values -= towards_mean[:, None]
        values -= towards_mean[rows]
        values *= self._scale
        return values

    def _primal(self, matrix: Any, duals: np.ndarray) -> np.ndarray:
        """The columns' coefficients, from the rows', which sum to zero."""
        return matrix.T @ (self._scale * duals).astype(np.float32)

    def _solve(self, centred: np.ndarray, penalties: list[float]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's coefficient, as the mean over the folds' models, and its held-out score."""
        folds = self._sample.folds == np.unique(self._sample.folds)[:, None]
        steps = int(np.clip(_STEPS_TIMES_COLUMNS // centred.shape[1], _FEWEST_STEPS, _STEPS))
        steps = min(steps, _STEPS_BY_FOLD) if centred.shape[1] > 2 * self._sample.classes else steps
        found = np.zeros((2, len(penalties), *centred.shape), np.float32)
        if len(folds) > 1:
            self._fill(found, folds, centred, penalties, steps)
        return found[0] / len(folds), found[1]

    def _fill(
        self, found: np.ndarray, folds: np.ndarray, centred: np.ndarray, *settings: Any
    ) -> None:
        """Adds the folds' coefficients to `found[0]`, and their held-out scores to `found[1]`."""
        for held in folds:
            self._fill_fold(found, held, centred, *settings)

    def _fill_fold(
        self, found: np.ndarray, held: np.ndarray, centred: np.ndarray, *settings: Any
    ) -> None:
        root, train, test = self._root[~held], self._matrix[~held], self._matrix[held]
        mean = np.square(root[:, 0] / np.linalg.norm(root)) @ train

        def multiply(values: np.ndarray) -> np.ndarray:
            return train @ self._primal(train, values)

        def solve(columns: slice) -> None:
            duals = _duals(multiply, root, centred[~held, columns], *settings)
            for index, dual in enumerate(duals):
                coefficients = self._primal(train, dual)
                found[0, index][~held, columns] += dual
                found[1, index][held, columns] = test @ coefficients - mean @ coefficients

        width = min(-(-centred.shape[1] // core_count()), _BLOCK_COLUMNS)
        map_on_cores(solve, [slice(at, at + width) for at in range(0, centred.shape[1], width)])


class PairedSparseRidge(SparseRidge):
    """Keeps the products of all pairs of rows, and solves every fold in the same pass over them."""

    def __init__(self, name: str, sample: Sample) -> None:
        super().__init__(name, sample)
        self._pairs = super().similarity(np.arange(len(sample.labels)))

    def similarity(self, rows: np.ndarray) -> np.ndarray:
        return self._pairs[:, rows]

    def _fill(
        self, found: np.ndarray, folds: np.ndarray, centred: np.ndarray, *settings: Any
    ) -> None:
        for first in range(0, centred.shape[1], _BLOCK_COLUMNS):
            targets = centred[:, (columns := slice(first, first + _BLOCK_COLUMNS))]
            held, shape = folds.T.repeat(targets.shape[1], axis=1), (len(targets), len(folds), -1)
            root, targets = self._root * ~held, np.tile(targets, len(folds))
            shares = np.square(root / np.linalg.norm(root, axis=0))
            for index, dual in enumerate(_duals(self._pairs.dot, root, targets, *settings)):
                scores = self._pairs @ dual
                scores = held * (scores - (shares * scores).sum(axis=0))
                found[0, index, :, columns] = dual.reshape(shape).sum(axis=1)
                found[1, index, :, columns] = scores.reshape(shape).sum(axis=1)


class ExactSparseRidge(PairedSparseRidge):
    """Inverts the matrix of all pairs of rows once for each penalty, which gives every refit."""

    def __init__(self, name: str, sample: Sample) -> None:
        super().__init__(name, sample)
        self._inverses: dict[float, np.ndarray] = {}

    def _solve(self, centred: np.ndarray, penalties: list[float]) -> tuple[np.ndarray, np.ndarray]:
        sample, root = self._sample, self._root
        duals, errors = np.empty((2, len(penalties), *centred.shape), np.float32)
        for index, inverse in enumerate(map(self._inverse, penalties)):
            duals[index] = inverse @ (root * centred)
            for rows in equal_groups(sample.groups):
                blocks = inverse[rows[:, :, None], rows[:, None]]
                errors[index, rows] = np.linalg.solve(blocks, duals[index, rows])
        others = means_of_the_rest(root**2 * centred, sample.weights, sample.groups)
        return root * duals, centred - errors / root - others

    def _inverse(self, penalty: float) -> np.ndarray:
        """From weighted targets to the rows' coefficients, with a free intercept."""
        if penalty not in self._inverses:
            matrix = self._root * self._pairs * self._root.T
            matrix[np.diag_indices_from(matrix)] += penalty
            half = lapack.spotri(lapack.spotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
            inverse = half + half.T
            inverse[np.diag_indices_from(inverse)] /= 2
            inverse -= self._root * (NEARLY_ONE / penalty / len(matrix)) * self._root.T
            self._inverses[penalty] = inverse
        return self._inverses[penalty]


def sparse_ridge(name: str, sample: Sample, rng: np.random.Generator) -> SparseRidge:
    if (rows := len(sample.labels)) <= _EXACT_ROWS:
        return ExactSparseRidge(name, sample)
    most = _PAIRS_PER_ENTRY[sample.has_checks] * sample.sparse.nnz
    is_paired = rows <= _PAIRED_ROWS and rows**2 <= most
    return (PairedSparseRidge if is_paired else SparseRidge)(name, sample)


def _duals(
    multiply: Any, root: np.ndarray, targets: np.ndarray, penalties: list[float], steps: int
) -> list[np.ndarray]:
    """The rows' coefficients for each penalty, with a free intercept.

    `multiply` applies the rows' products. `root` is that of their weights, in all columns or each.
    """
    unit = root / np.linalg.norm(root, axis=0)

    def level(values: np.ndarray) -> np.ndarray:
        return values - unit * (unit * values).sum(axis=0)

    def weighted(values: np.ndarray) -> np.ndarray:
        return level(root * multiply(root * level(values)))

    found = shifted_solutions(weighted, level(root * targets), penalties, steps)
    return [root * level(solution) for solution in found]


def shifted_solutions(
    multiply: Any, right: np.ndarray, shifts: list[float], steps: int
) -> list[np.ndarray]:
    """Solves `(A + shift) x = right` for each shift and column, from one run of Lanczos's method.

    `multiply` applies the positive semi-definite `A`. Too few steps act as further smoothing.
    """
    basis = np.zeros((steps, *right.shape), np.float32)
    tridiagonal = np.zeros((right.shape[1], steps, steps))
    vector, length = right, np.linalg.norm(right, axis=0)
    start = length
    for step in range(steps):
        # A column is done once nothing but rounding error is left of it.
        basis[step] = vector / np.where(length > 1e-6, length, np.inf)
        vector = multiply(basis[step])
        if step:
            tridiagonal[:, step, step - 1] = tridiagonal[:, step - 1, step] = length
            vector -= length * basis[step - 1]
        tridiagonal[:, step, step] = along = np.einsum("nc,nc->c", vector, basis[step])
        vector -= along * basis[step]
        length = np.linalg.norm(vector, axis=0)
    firsts = [np.linalg.inv(tridiagonal + shift * np.eye(steps))[:, 0] for shift in shifts]
    return [start * np.einsum("snc,cs->nc", basis, first.astype(np.float32)) for first in firsts]
