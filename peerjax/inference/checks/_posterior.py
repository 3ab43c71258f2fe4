"""The model that a fit with checks returns. Predicting needs nothing else of this package."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from peerjax.inference._likelihood import posterior


@dataclasses.dataclass(frozen=True)
class CheckedPosterior:
    """The final model: a refit on the corrected labels, times a power of the model before it.

    `columns` places the classes of `assumed` among those of `refit`, which may be more.
    """

    refit: Callable[[Any], np.ndarray]
    assumed: Callable[[Any], np.ndarray]
    columns: np.ndarray
    power: float

    def __call__(self, features: Any) -> np.ndarray:
        refit = self.refit(features)
        belief = np.zeros_like(refit)
        belief[:, self.columns] = self.assumed(features)
        return posterior(refit, np.exp(self.power * log_belief(belief)))


def belief_floor(classes: int) -> float:
    """Added before a logarithm, so that a model that is sure and wrong can be overruled."""
    return min(0.01, 0.1 / classes)


def log_belief(belief: np.ndarray) -> np.ndarray:
    """With a lower floor, which keeps the order of a rare class's small chances."""
    return np.log(belief + belief_floor(belief.shape[1]) / 10)
