"""Turns a criterion into class weights: the prediction is `argmax(probabilities * weights)`."""

from typing import NamedTuple

import numpy as np

from peerjax.inference import posterior
from peerjax.pool._learn import Learned

_MINMAX_STEPS = 200
# The first step changes a class's log weight by this multiple of its excess error.
_MINMAX_PACE = 4.0
_TINY = 1e-12


class Aim(NamedTuple):
    """A criterion with its settings. `costs` are those of a false positive and a false negative."""

    criterion: str
    level: float
    costs: tuple[float, float]
    positive: int = 1

    def weights(self, belief: np.ndarray, soft: np.ndarray) -> np.ndarray:
        """The best weights for held-out chances `belief`, if the true classes follow `soft`."""
        if self.positive == 0:
            return self._replace(positive=1).weights(belief[:, ::-1], soft[:, ::-1])[::-1]
        if self.criterion == "accuracy":
            return np.ones(belief.shape[1])
        if self.criterion == "balanced":
            return 1 / np.maximum(soft.mean(axis=0), _TINY)
        if self.criterion == "cost":
            return np.array(self.costs, float)
        if belief.shape[1] > 2:
            return _equalizing_weights(belief, soft)
        return _weights_for_count(belief[:, 1], self._best_count(belief[:, 1], soft))

    def _best_count(self, chances: np.ndarray, soft: np.ndarray) -> int:
        """How many of the rows with the highest `chances` to call class 1."""
        called = np.cumsum(np.vstack([[0, 0], soft[np.argsort(-chances)]]), axis=0)
        false_alarms, found = (called / np.maximum(called[-1], _TINY)).T
        if self.criterion == "neyman_pearson":
            return int(np.flatnonzero(false_alarms <= self.level)[-1])
        if self.criterion == "minmax":
            return int(np.maximum(false_alarms, 1 - found).argmin())
        return int((called[:, 1] / (np.arange(len(called)) + called[-1, 1] + _TINY)).argmax())


def decide(aim: Aim, learned: Learned, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The final model's class weights, and those under which `learned.held_out` stands in for it.

    A row's label echoes in the final model's held-out scores, which would flatter them. So the
    scores from before the refit set the thresholds and order the rows, and the final model decides
    how many rows each class gets or, with more than two classes, whether it gets any.
    """
    before, after = learned.held_out[rows], learned.refitted[rows]
    soft = posterior(before, learned.likelihood[rows])
    weights = aim.weights(before, soft)
    if len(weights) > 2:
        # Equal errors are a matter of each model's own scale, and the echo flatters all classes.
        final = aim.weights(after, soft)
        is_used = np.isin(np.arange(len(weights)), (after * final).argmax(axis=1))
        return final, weights * is_used
    if aim.criterion in ("minmax", "neyman_pearson", "f1"):
        weights = _weights_for_count(after[:, 1], (before * weights).argmax(axis=1).sum())
    return weights, _weights_for_count(before[:, 1], (after * weights).argmax(axis=1).sum())


def _weights_for_count(chances: np.ndarray, ones: int) -> np.ndarray:
    """Weights under which at most `ones` of the rows with these chances of class 1 are called 1."""
    falling = np.concatenate([[1], np.sort(chances)[::-1], [0]])
    threshold = falling[ones : ones + 2].mean() + _TINY
    return np.array([threshold, 1 - threshold])


def _equalizing_weights(belief: np.ndarray, soft: np.ndarray) -> np.ndarray:
    """Raises the weight of the classes with the most errors, and keeps the best weights seen."""
    sizes = np.maximum(soft.sum(axis=0), _TINY)
    weights = best = 1 / sizes
    least = np.inf
    for step in range(_MINMAX_STEPS):
        predicted = (belief * weights).argmax(axis=1)
        right = np.bincount(predicted, soft[np.arange(len(soft)), predicted], len(sizes))
        errors = 1 - right / sizes
        if errors.max() < least:
            best, least = weights, errors.max()
        weights = weights * np.exp(_MINMAX_PACE * (errors - errors.mean()) / np.sqrt(1 + step))
    return best
