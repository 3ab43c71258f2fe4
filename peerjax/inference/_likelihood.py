"""One model for all evidence: each label is a likelihood over its row's true class.

posterior[i, c] ∝ belief[i, c] × Π likelihood[i, c]
"""

from typing import NamedTuple

import numpy as np

from peerjax.inference.limits import MANY_CLASSES

# No score is so sure of a class that certain evidence for another could not overrule it.
_LEAST_BELIEF = 1e-12


class Labels(NamedTuple):
    """The sorted distinct labels, and each row's position among them."""

    classes: np.ndarray
    codes: np.ndarray


class ClassNoise(NamedTuple):
    """Labels that depend on the true class alone: `a` is labelled `b` with `transition[a, b]`."""

    transition: np.ndarray

    def likelihood(self, labels: np.ndarray) -> np.ndarray:
        """`[N, K]`: the chance of each row's label, given each true class."""
        precision = np.float32 if len(self.transition) > MANY_CLASSES else float
        return self.transition.astype(precision).T[labels]


def posterior(belief: np.ndarray, *likelihoods: np.ndarray) -> np.ndarray:
    """`P(true class | features, evidence)`, from `belief = P(true class | features)`.

    >>> noise = ClassNoise(np.array([[0.9, 0.1], [0.3, 0.7]]))
    >>> posterior(np.array([[0.25, 0.75]]), noise.likelihood(np.array([0]))).round(2).tolist()
    [[0.5, 0.5]]
    """
    joint = np.maximum(belief, _LEAST_BELIEF)
    for likelihood in likelihoods:
        joint = joint * likelihood
    joint /= joint.sum(axis=1, keepdims=True)
    return joint


def score_columns(probabilities: np.ndarray) -> np.ndarray:
    """Scores have one column a class, except that two classes need only the second."""
    return probabilities[..., 1:] if probabilities.shape[-1] == 2 else probabilities
