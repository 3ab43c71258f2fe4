"""How well one column, by itself, foretells the given labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# With fewer rows, some column would tell a class from the rest by chance.
_FEWEST_ROWS = 10
# An exact column misses only where two classes meet in its order.
EXACT = 0.03
# Not a small number: labels that were simulated from the same seed would follow the same draws.
SEED = 0x9E3779B9


class Forecast(NamedTuple):
    """Each row's label, guessed as that of the next row in a column's order.

    Attributes:
        misses: How often that goes wrong for each class, where 1 is by chance and 0 is never.
        guesses: The guessed class, or -1 for a row with no neighbour.
        by_value: Whether the values repeat, so that only rows of one value were neighbours.
    """

    misses: np.ndarray
    guesses: np.ndarray
    by_value: bool

    @property
    def miss(self) -> float:
        """For the class that the column tells best from the rest."""
        return float(self.misses.min())

    @property
    def is_exact(self) -> bool:
        return self.miss <= EXACT

    @property
    def fixes_class(self) -> bool:
        """Whether each of the column's values has its class, as in a recoding or a sub-code."""
        return self.is_exact and self.by_value


def forecast(column: pd.Series, labels: np.ndarray, together: np.ndarray | None = None) -> Forecast:
    """The best of three: a blank may be a value, a mere gap, or all that tells the class.

    Rows that belong `together` share their label for other reasons, so they are not neighbours.

    >>> labels = np.arange(60) % 2
    >>> forecast(pd.Series(10 * labels + np.arange(60) % 3), labels).miss
    0.0
    """
    is_ordered = column.dtype.kind in "biufmM"
    values = pd.factorize(column, sort=is_ordered)[0]
    together = np.arange(len(labels)) if together is None else together
    # Ties are shuffled, since the table may be sorted by its labels.
    order = np.lexsort((np.random.default_rng(SEED).random(len(labels)), values))
    found = [_along(order, values, labels, together, is_ordered)]
    if 0 < (is_blank := values < 0).mean() < 1:
        found.append(_along(order[~is_blank[order]], values, labels, together, is_ordered))
        found.append(forecast(pd.Series(is_blank), labels, together))
    return min(found, key=lambda one: (one.miss, one.misses.sum()))


def _along(
    order: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    together: np.ndarray,
    is_ordered: bool,
) -> Forecast:
    changes = np.flatnonzero(np.diff(together[order])) + 1
    rows = order[: changes.max(initial=0)]
    nexts = order[changes[np.searchsorted(changes, np.arange(len(rows)), side="right")]]
    is_tie = values[rows] == values[nexts]
    if by_value := not is_ordered or 2 * is_tie.sum() > len(rows):
        rows, nexts = rows[is_tie], nexts[is_tie]
    guesses, classes = np.full(len(labels), -1), labels.max() + 1
    guesses[rows] = labels[nexts]
    sizes = np.bincount(labels[rows], minlength=classes)
    wrong = rows[guesses[rows] != labels[rows]]
    misses = np.bincount(np.r_[labels[wrong], guesses[wrong]], minlength=classes)
    by_chance = 2 * sizes * (1 - sizes / max(len(rows), 1))
    is_judged = np.minimum(sizes, len(rows) - sizes) >= _FEWEST_ROWS
    shares = np.divide(misses, by_chance, out=np.ones(classes), where=is_judged)
    return Forecast(shares, guesses, bool(by_value))
