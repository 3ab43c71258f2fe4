"""Judges a column that foretells the labels: was it made from them, or is it just strong?

The other columns rank the rows without it. On clean labels they err mostly where they are unsure,
whereas a wrong label can lie anywhere. Where they are sure and still disagree with the label, an
honest column sides with them, and one that was made from the labels sides with the label.
"""

import enum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from peerjax.pool.leaks._foretelling import EXACT, Forecast, forecast

# A leak sides with the label on this share of the disputed rows, which must be at least this many.
_SIDING, _FEWEST_DISPUTED = 0.7, 4
# Where classes only overlap, errors lie no deeper than this on average, unless they are very many.
_SHALLOW = 0.25
# Real classes have heavier tails than normal ones, and so somewhat deeper errors.
_HEAVY_TAILS = 0.02
# Overlap exceeds that by these many standard errors under once in a thousand, and once in forty.
_PROOF, _DOUBT = 3.1, 2.0
# A leak foretells the labels at least this many times better than the other columns.
_FAR_BETTER = 1.5
# Other columns that miss more than this share of what chance would have nothing to say.
_USELESS = 0.85
# On few rows they must also beat chance by these many standard errors.
_LUCK = 3.0
# Ordered numbers with more values than this for each class are a measurement, and no code.
_MOST_CODES = 10


class Verdict(enum.Enum):
    HONEST = enum.auto()
    DOUBTFUL = enum.auto()
    LEAK = enum.auto()


class Suspect(NamedTuple):
    """A column, and how well it foretells the labels once `merged` has renumbered the classes."""

    column: pd.Series
    merged: np.ndarray
    labels: np.ndarray
    seen: Forecast

    @classmethod
    def of(cls, column: pd.Series, labels: np.ndarray, together: np.ndarray) -> Self:
        """Classes that share their one value, as in a coarser recoding, are merged."""
        values, merged = pd.factorize(column, use_na_sentinel=False)[0], np.arange(labels.max() + 1)
        if 0 < values.max() < labels.max():
            usual = pd.crosstab(labels, values).to_numpy().argmax(axis=1)
            if np.ptp(usual) and np.mean(usual[labels] != values) <= EXACT:
                merged = pd.factorize(usual)[0]
        return cls(column, merged, merged[labels], forecast(column, merged[labels], together))

    @property
    def is_exact(self) -> bool:
        """Whether it tells all the classes apart, on nearly every row."""
        guessed = self.seen.guesses >= 0
        is_right = np.mean(self.seen.guesses[guessed] != self.labels[guessed]) <= EXACT
        return bool(is_right and self.merged.max() + 1 == len(self.merged))

    @property
    def is_copy(self) -> bool:
        """Whether it also has only as many values as there are classes, but for stray cells."""
        counts = self.column.value_counts()
        is_few = counts.iloc[len(self.merged) :].sum() <= EXACT * counts.sum()
        return bool(self.is_exact and self.seen.by_value and is_few)

    @property
    def is_code(self) -> bool:
        """Whether it is exact by values that repeat, unlike a measurement with a threshold."""
        counts = self.column.value_counts()
        if self.column.dtype.kind in "iufmM" and len(counts) > _MOST_CODES * len(self.merged):
            changes = np.count_nonzero(np.diff(self.labels[np.argsort(self.column.to_numpy())]))
            if changes <= len(self.merged) + EXACT * len(self.labels):
                return False
        is_repeated = (counts == 1).sum() <= EXACT * len(self.labels)
        return bool(self.is_exact and self.seen.by_value and is_repeated)

    @property
    def is_counter(self) -> bool:
        """Whether it is exact by following the order of the rows."""
        filled = self.column.dropna()
        is_sorted = filled.dtype.kind in "iufmM" and (
            filled.is_monotonic_increasing or filled.is_monotonic_decreasing
        )
        return bool(is_sorted and self.is_exact)


class _Errors(NamedTuple):
    """Where the other columns disagree with the labels about some classes.

    Attributes:
        miss: How often they do, where 1 is by chance.
        depths: For each such row, from 0 at their boundary to 1 where they are most sure.
        siding: For each, whether the suspect agrees with the label, or NaN if it has no guess.
    """

    miss: float
    depths: np.ndarray
    siding: np.ndarray

    @property
    def excess_depth(self) -> float:
        """In standard errors, past what overlap explains. The parabola fits normal classes."""
        overlap = max(_SHALLOW, self.miss * (1 - self.miss / 2) + _HEAVY_TAILS)
        uniform_variance = 1 / 12
        return float(np.sum(self.depths - overlap) / np.sqrt(uniform_variance * len(self.depths)))

    @property
    def are_sided_with(self) -> bool:
        disputed = self.siding[(self.depths > _SHALLOW) & ~np.isnan(self.siding)]
        return len(disputed) >= _FEWEST_DISPUTED and bool(disputed.mean() >= _SIDING)


def judge(suspect: Suspect, scores: np.ndarray | None, is_graded: bool) -> Verdict:
    """`scores` are the other columns', held out. They are graded unless they have few values."""
    errors = None if scores is None else _errors(suspect, scores)
    useless = min(_USELESS, 1 - _LUCK / np.sqrt(len(suspect.labels)))
    if errors is None or errors.miss > useless:
        return Verdict.DOUBTFUL if suspect.is_copy else Verdict.HONEST
    if not errors.are_sided_with or errors.miss <= _FAR_BETTER * suspect.seen.miss:
        return Verdict.HONEST
    excess = errors.excess_depth if is_graded else 0
    is_disputed = errors.depths.mean() > _SHALLOW
    # A measurement is never left out unasked: it may be right about rows that are atypical.
    is_made = suspect.is_code or suspect.is_counter
    if (suspect.is_copy and is_disputed) or (is_made and excess > _PROOF):
        return Verdict.LEAK
    return Verdict.DOUBTFUL if excess > _DOUBT or (is_made and is_disputed) else Verdict.HONEST


def _errors(suspect: Suspect, scores: np.ndarray) -> _Errors:
    """For each class that the suspect tells, the rows are ranked and cut in two."""
    _, merged, labels, seen = suspect
    scores = np.stack([scores[:, merged == one].max(axis=1) for one in np.unique(merged)], axis=1)
    second, best = np.sort(scores, axis=1)[:, -2:, None].transpose(1, 0, 2)
    margins = scores - np.where(scores == best, second, best)
    told = np.flatnonzero(seen.misses <= 2 * seen.miss + EXACT)
    is_in, is_guessed = labels[:, None] == told, seen.guesses[:, None] == told
    rows, sizes, order = len(labels), is_in.sum(axis=0), (-margins[:, told]).argsort(axis=0)
    cuts = np.array([_best_cut(one) for one in np.take_along_axis(is_in, order, axis=0).T])
    places = order.argsort(axis=0) + 0.5 - cuts
    is_wrong = (places < 0) != is_in
    depths = np.where(places < 0, -places / cuts, places / (rows - cuts))
    erring = is_wrong.any(axis=1)
    siding = np.where(seen.guesses < 0, np.nan, (is_guessed == is_in).all(axis=1))
    return _Errors(
        miss=is_wrong.sum() / np.sum(sizes + cuts - 2 * sizes * cuts / rows),
        depths=depths[erring].mean(axis=1, where=is_wrong[erring]),
        siding=siding[erring],
    )


def _best_cut(is_in: np.ndarray) -> int:
    """The cut with the fewest errors, of those that leave each side half of its rows or more."""
    least, most = (is_in.sum() + 1) // 2, (len(is_in) + is_in.sum()) // 2
    return int(least + np.cumsum(2 * is_in - 1)[least - 1 : most].argmax())
