"""Each metric as a function of soft true labels, with how much each row's class would move it.

One definition then serves the labels as given, a posterior, and a sample's unbiased estimate.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peerjax.inference.checks import LEAST_ROWS, Checks

# From None to every row's weight on each class, `[N, K]`. From a class, on the rest and on it.
Truth = Callable[[int | None], np.ndarray]
# What a row adds above and below the line, by whether it is called the class and whether it is.
_CALLED, _MEMBER = np.indices((2, 2))
_RATIOS = {
    "precision": (_CALLED * _MEMBER, _CALLED),
    "recall": (_CALLED * _MEMBER, _MEMBER),
    "f1": (_CALLED * _MEMBER, (_CALLED + _MEMBER) / 2),
}


class Prediction(NamedTuple):
    """One model's class codes `[N]` and, if it has them, its scores `[N, K]`.

    The code -1 stands for a class that no row has.
    """

    codes: np.ndarray
    scores: np.ndarray | None = None

    def among(self, checks: Checks) -> "Prediction":
        """In the classes of `checks`, which the answers may have added to."""
        codes = np.where(self.codes < 0, -1, checks.columns[self.codes])
        return Prediction(codes, None if self.scores is None else checks.widened(self.scores))

    def within_labels(self, checks: Checks) -> "Prediction":
        """The inverse of `among`: a class that only the answers have is one that no row has."""
        own = np.full(len(checks.classes) + 1, -1)
        own[checks.columns] = np.arange(len(checks.columns))
        scores = None if self.scores is None else self.scores[:, checks.columns]
        return Prediction(own[self.codes], scores)

    def take(self, rows: np.ndarray | slice) -> "Prediction":
        return Prediction(self.codes[rows], None if self.scores is None else self.scores[rows])


class Figure(NamedTuple):
    """A metric's value.

    Attributes:
        slopes: Gives `[N, K]`, its change for one more row like this one, of each true class. For
            a figure about the class `of`, `[N, 2]`: of any other class, and of that one.
        size: How many rows it is a share of.
    """

    value: float
    slopes: Callable[[], np.ndarray]
    size: float
    of: int | None = None

    def minus(self, other: "Figure") -> "Figure":
        size = min(self.size, other.size)
        return Figure(
            self.value - other.value, lambda: self.slopes() - other.slopes(), size, self.of
        )


def figure(metric: str, of: int | None, prediction: Prediction, truth: Truth) -> Figure:
    """`metric` of the class `of`, or its mean over the classes."""
    if of is None or metric == "accuracy":
        return _over_classes(metric, prediction, truth)
    if metric == "auc":
        assert prediction.scores is not None
        return _auc(prediction.scores[:, of], truth(of), of)
    (above, below), own, called = _RATIOS[metric], truth(of), prediction.codes == of
    table = np.array([~called, called], float) @ own
    size = float((below * table).sum())
    value = float((above * table).sum()) / max(size, LEAST_ROWS)
    slopes = (above - min(max(value, 0), 1) * below) / max(size, LEAST_ROWS)
    return Figure(value, lambda: slopes.take(called, axis=0), size, of)


def _accuracy(codes: np.ndarray, truth: np.ndarray) -> Figure:
    size = max(float(truth.sum()), LEAST_ROWS / 2)  # It is 0 if no class fits any row.
    value = float(truth[np.arange(len(codes)), codes] @ (codes >= 0)) / size

    def slopes() -> np.ndarray:
        return ((codes[:, None] == np.arange(truth.shape[1])) - np.clip(value, 0, 1)) / size

    return Figure(value, slopes, size)


def _auc(scores: np.ndarray, truth: np.ndarray, of: int) -> Figure:
    """The chance that a member outscores another row. A tie counts as half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    others, members = (np.bincount(ranks, column) for column in truth.T)
    beaten = (np.cumsum(others) - others / 2)[ranks]
    beaten_by = (members.sum() - np.cumsum(members) + members / 2)[ranks]
    # A row that is partly of both kinds is no pair with itself.
    own = truth[:, 0] @ truth[:, 1]
    pairs = max(others.sum() * members.sum() - own, LEAST_ROWS)
    value = float((truth[:, 1] @ beaten - own / 2) / pairs)
    level = np.clip(value, 0, 1)
    slopes = np.stack([beaten_by - level * members.sum(), beaten - level * others.sum()], axis=1)
    return Figure(value, lambda: slopes / pairs, float(min(others.sum(), members.sum())), of)


def _over_classes(metric: str, prediction: Prediction, truth: Truth) -> Figure:
    every = truth(None)
    rows, classes = every.shape
    if metric == "accuracy":
        return _accuracy(prediction.codes, every)
    if metric == "auc" and classes == 2:
        return figure(metric, 1, prediction, truth)
    value, slopes, common, rarity = 0.0, np.zeros((rows, classes)), np.zeros(rows), 0.0
    # A mean leaves out a class that no row is or is called. A stray prediction is only a miss.
    is_called = np.isin(np.arange(classes), prediction.codes) & (metric != "auc")
    is_used = (every.sum(axis=0) >= LEAST_ROWS) | is_called
    used = np.flatnonzero(is_used | ~is_used.any()).tolist()
    for of in used:
        part = figure(metric, of, prediction, truth)
        other, own = part.slopes().T
        value, common, slopes[:, of] = value + part.value, common + other, own - other
        rarity += 1 / max(part.size, LEAST_ROWS)
    slopes = (slopes + common[:, None]) / len(used)
    return Figure(value / len(used), lambda: slopes, len(used) ** 2 / rarity)
