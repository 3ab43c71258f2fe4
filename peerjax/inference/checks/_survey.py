"""Figures about the true labels, with ranges that rest on how the checked rows were drawn.

Every figure is a function of a table that counts rows by group (their label, or a prediction) and
true class. The table is a model's guess for all rows, plus the guess's errors on the sampled rows,
each divided by its chance of being drawn (as in Zrnic & Candès, "Active Statistical Inference").
It is unbiased however wrong the guess is; a good guess makes the errors, and the ranges, small.
"""

from typing import NamedTuple

import numpy as np

from peerjax.inference.checks._answers import Checks
from peerjax.inference.checks._mistakes import Rows, cross_fitted_guess
from peerjax.kappa import wilson_interval

# A kind of row that the sample missed can still be as common as this many draws (rule of three).
_UNSEEN_DRAWS = 3.0
_TINY = 1e-12


class Spread(NamedTuple):
    """How far each of some figures may be off. Pairs are `[2, F]`: downwards, then upwards.

    Attributes:
        variance: From the draw.
        unseen: The effect of surprises too rare for the sample to have met.
        skipped: The effect of the worst answers to the skipped rows.
    """

    variance: np.ndarray
    unseen: np.ndarray
    skipped: np.ndarray


class Survey:
    """Estimates from `checks`, helped by a guess that is learnt from `rows` and the answers."""

    def __init__(self, checks: Checks, rows: Rows) -> None:
        guess = cross_fitted_guess(rows, checks.rows, checks.truth, np.random.default_rng(0))
        self.checks, self._guess = checks, guess
        self._surprise = checks.certain(guess) - guess
        self.weights = checks.weights()

    def table(self, groups: np.ndarray, size: int) -> np.ndarray:
        """An unbiased count of the rows in each group and true class, `[size, K]`.

        A cell can fall below zero. Raising it would bias every sum over cells.
        """
        counts = np.zeros((size, self._guess.shape[1]))
        np.add.at(counts, groups, self._guess + self.weights[:, None] * self._surprise)
        return counts

    def spread(self, slopes: np.ndarray, groups: np.ndarray, of: int | None = None) -> Spread:
        """The doubt in figures that rise by `slopes [F, groups, K]` for each row in a cell.

        With `of`, the last axis has two classes: any other, and that one.
        """
        variance, skipped = np.zeros(len(slopes)), np.zeros((2, len(slopes)))
        sums, squares = np.zeros((2, 2, len(slopes)))
        left = np.unique(np.delete(groups, self.checks.rows))
        widest = np.ptp(slopes[:, left], axis=2).max(axis=1, initial=0)
        for share, sample in self.checks.shared_samples():
            own, weights = slopes[:, groups[sample.rows]], share / sample.chances
            guess = collapse(self._guess[sample.rows], of)
            errors = (own * collapse(self._surprise[sample.rows], of)).sum(axis=2) * weights
            variance += _variance(errors, 1 - sample.chances)
            expected = (own * guess).sum(axis=2)
            room = np.stack([expected - own.min(axis=2), own.max(axis=2) - expected])
            skipped += room @ (weights * ~sample.answered)
            skipped += widest * (sample.deleted * weights.mean() + sample.forgotten * share)
            stands_for = room * (weights - share)
            sums += stands_for.sum(axis=2)
            squares += np.square(stands_for).sum(axis=2)
        # Where no drawn row bears on a figure, an average draw could have.
        average = widest * len(groups) / max(len(self.checks.sampled), 1)
        typical = np.where(sums > _TINY, squares / np.maximum(sums, _TINY), average)
        return Spread(variance, _UNSEEN_DRAWS * typical, skipped)

    def ratios(
        self,
        above: np.ndarray,
        below: np.ndarray,
        groups: np.ndarray,
        of: int | None = None,
        *,
        for_new_rows: bool = False,
    ) -> np.ndarray:
        """Shares `Σ above · table / Σ below · table`, as rows of estimate, lower and upper.

        Args:
            above: `[F, groups, K]`, as the slopes of `spread`; `below` broadcasts against it.
            for_new_rows: Whether the range is for further rows like these, not these alone.
        """
        table = collapse(self.table(groups, above.shape[1]), of)
        sizes = (np.broadcast_to(below, above.shape) * table).sum(axis=(1, 2))
        is_empty, sizes = sizes < 0.5, np.maximum(sizes, 0.5)
        estimates = ((above * table).sum(axis=(1, 2)) / sizes).clip(0, 1)
        slopes = (above - estimates[:, None, None] * below) / sizes[:, None, None]
        spread = self.spread(slopes, groups, of)
        if for_new_rows:
            spread = with_new_rows(spread, slopes, table, sizes)
        found = share_ranges(estimates, spread)
        found[is_empty, 1:] = 0, 1
        return found


def collapse(values: np.ndarray, of: int | None) -> np.ndarray:
    """The columns of all classes but `of` summed, and then that of `of`."""
    if of is None:
        return values
    return np.stack([values.sum(axis=1) - values[:, of], values[:, of]], axis=1)


def with_new_rows(
    spread: Spread, slopes: np.ndarray, table: np.ndarray, sizes: np.ndarray
) -> Spread:
    """Adds the luck of having these rows and not others. `slopes` average zero over `table`."""
    return spread._replace(
        variance=spread.variance + (np.square(slopes) * table.clip(0)).sum(axis=(1, 2)),
        unseen=np.maximum(spread.unseen, _UNSEEN_DRAWS / sizes),
    )


def share_ranges(estimates: np.ndarray, spread: Spread) -> np.ndarray:
    """Wilson's interval at the size of a plain sample with the same variance, `[F, 3]`."""
    size = np.maximum(estimates * (1 - estimates), _TINY) / np.maximum(spread.variance, _TINY**2)
    lower, upper = wilson_interval(estimates, size)
    # It leans towards one half, but weighted errors can lean either way, so no side is shortened.
    sides = np.maximum([estimates - lower, upper - estimates], (upper - lower) / 2)
    return ranges(estimates, sides, spread).clip(0, 1)


def ranges(estimates: np.ndarray, sides: np.ndarray, spread: Spread) -> np.ndarray:
    """Rows of estimate, lower and upper, with room for what was unseen or skipped."""
    down, up = np.maximum(sides, spread.unseen) + spread.skipped
    return np.stack([estimates, estimates - down, estimates + up], axis=1)


def _variance(errors: np.ndarray, undrawn: np.ndarray) -> np.ndarray:
    """Hájek's estimate for a sample of fixed size. It claims nothing for the even spacing."""
    centre = errors @ undrawn / max(undrawn.sum(), _TINY)
    count = len(undrawn)
    return np.square(errors - centre[:, None] * (count > 1)) @ undrawn * count / max(count - 1, 1)
