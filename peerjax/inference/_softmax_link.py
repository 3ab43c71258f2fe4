"""From class scores to the clean posterior, for three or more classes."""

import dataclasses

import numpy as np
from scipy.special import softmax


@dataclasses.dataclass(frozen=True)
class SoftmaxLink:
    """The link of `kappa.fit_many`. `matrix` is `[K, K]`, or just a slope."""

    matrix: np.ndarray
    bias: np.ndarray
    bend: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        logits = np.dot(scores, np.asarray(self.matrix, scores.dtype))
        logits += self.bend * np.sqrt(1 + scores**2)
        logits += self.bias
        return softmax(logits, axis=1)
