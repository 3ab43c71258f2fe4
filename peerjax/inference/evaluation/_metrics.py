"""Each metric as a function of soft true labels, with how much each row's class would move it.

One definition then serves the labels as given, a posterior, and a sample's unbiased estimate.
"""

from typing import NamedTuple

import numpy as np

from peerjax.inference.checks import LEAST_ROWS, Checks, collapse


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


class Figure(NamedTuple):
    """A metric's value.

    Attributes:
        slopes: `[N, K]`, its change for one more row like this one, of each true class. For a
            figure about the class `of`, `[N, 2]`: of any other class, and of that one.
        size: How many rows it is a share of.
    """

    value: float
    slopes: np.ndarray
    size: float
    of: int | None = None

    def minus(self, other: "Figure") -> "Figure":
        size = min(self.size, other.size)
        return Figure(self.value - other.value, self.slopes - other.slopes, size, self.of)


def figure(metric: str, of: int | None, prediction: Prediction, truth: np.ndarray) -> Figure:
    """`metric` of the class `of`, or its mean over classes, under chances `truth [N, K]`."""
    if metric == "accuracy":
        right = 1.0 * (prediction.codes[:, None] == np.arange(truth.shape[1]))
        return _ratio(right, np.ones(1), truth, None)
    if of is None and metric == "auc" and truth.shape[1] == 2:
        return figure(metric, 1, prediction, truth)
    if of is None:
        return _mean_over_classes(metric, prediction, truth)
    member, truth = np.array([0.0, 1.0]), collapse(truth, of)
    if metric == "auc":
        assert prediction.scores is not None
        return _auc(prediction.scores[:, of], truth, of)
    called = 1.0 * (prediction.codes == of)[:, None]
    above, below = {
        "error": ((1 - called) * member, member),
        "precision": (called * member, called),
        "recall": (called * member, member),
        "f1": (called * member, (called + member) / 2),
    }[metric]
    return _ratio(above, below, truth, of)


def _ratio(above: np.ndarray, below: np.ndarray, truth: np.ndarray, of: int | None) -> Figure:
    size = float((below * truth).sum())
    value = float((above * truth).sum()) / max(size, LEAST_ROWS)
    return Figure(value, (above - np.clip(value, 0, 1) * below) / max(size, LEAST_ROWS), size, of)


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
    return Figure(value, slopes / pairs, float(min(others.sum(), members.sum())), of)


def _mean_over_classes(metric: str, prediction: Prediction, truth: np.ndarray) -> Figure:
    classes = truth.shape[1]
    value, slopes, common, rarity = 0.0, np.zeros_like(truth), np.zeros(len(truth)), 0.0
    for of in range(classes):
        part = figure(metric, of, prediction, truth)
        value += part.value
        common += part.slopes[:, 0]
        slopes[:, of] = part.slopes[:, 1] - part.slopes[:, 0]
        rarity += 1 / max(part.size, LEAST_ROWS)
    return Figure(value / classes, (slopes + common[:, None]) / classes, classes**2 / rarity)
