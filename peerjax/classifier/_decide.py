"""Turns a criterion into class weights: the prediction is `argmax(probabilities * weights)`."""

import numpy as np

from peerjax.classifier._learn import Learned
from peerjax.inference import posterior
from peerjax.kappa import minmax_threshold, neyman_pearson_threshold

_MINMAX_STEPS = 200


def decide(
    criterion: str, level: float, learned: Learned, labels: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The final model's class weights, and the held-out predictions for `rows` of the sample."""
    clean, transition, labels = learned.held_out[rows], learned.noise.transition, labels[rows]
    soft = posterior(clean, learned.likelihood[rows])
    if criterion == "accuracy":
        weights = np.ones(len(transition))
    elif criterion == "balanced":
        weights = 1 / np.maximum(soft.mean(axis=0), 1e-9)
    elif len(transition) > 2:
        weights = _equalizing_weights(clean, soft)
    else:
        sample = (clean[:, 1], labels, transition[0, 1], transition[1, 0])
        if criterion == "minmax":
            decision = minmax_threshold(*sample)
        else:
            decision = neyman_pearson_threshold(*sample, level=level)
        predicted = np.asarray(decision.predict(clean[:, 1]), int)
        return _weights_for_count(learned.refitted[rows, 1], predicted.sum()), predicted
    return weights, (clean * weights).argmax(axis=1)


def _weights_for_count(chances: np.ndarray, ones: int) -> np.ndarray:
    """Weights under which at most `ones` of the rows with these chances of class 1 are called 1."""
    falling = np.concatenate([[1], np.sort(chances)[::-1], [0]])
    threshold = falling[ones : ones + 2].mean() + 1e-12
    return np.array([threshold, 1 - threshold])


def _equalizing_weights(clean: np.ndarray, soft: np.ndarray) -> np.ndarray:
    """Raises the weight of the classes with the most errors, and keeps the best weights seen."""
    sizes = np.maximum(soft.sum(axis=0), 1e-9)
    weights = best = 1 / sizes
    least = np.inf
    for step in range(_MINMAX_STEPS):
        predicted = (clean * weights).argmax(axis=1)
        right = np.bincount(predicted, soft[np.arange(len(soft)), predicted], len(sizes))
        errors = 1 - right / sizes
        if errors.max() < least:
            best, least = weights, errors.max()
        weights = weights * np.exp(4 * (errors - errors.mean()) / np.sqrt(1 + step))
    return best
