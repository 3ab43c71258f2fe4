"""The final model: from encoded rows to the chance of each true class."""

import dataclasses
from collections.abc import Callable

import numpy as np

from peerjax.pool._blend import Blend

_BLOCK_ROWS = 4096


@dataclasses.dataclass(frozen=True)
class Posterior:
    """The clean posterior of encoded rows: the linked blend, mixed with constant `shares`."""

    blend: Blend
    link: Callable[[np.ndarray], np.ndarray]
    confidence: float
    shares: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores = np.empty((len(features), len(self.blend.offset)))
        for first in range(0, len(features), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            scores[block] = self.blend(features[block].astype(float))
        return self.doubted(self.link(scores))

    def doubted(self, clean: np.ndarray) -> np.ndarray:
        return self.confidence * clean + (1 - self.confidence) * self.shares
