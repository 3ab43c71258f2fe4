"""What predicting needs, and nothing of the audit."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from peerjax.features import Encoder


@dataclasses.dataclass(frozen=True, kw_only=True)
class Predictor:
    """A fitted model of the true class.

    Attributes:
        column_names: Every column of the training frame, as text.
        has_names: Whether those are the user's names rather than positions.
        class_weights: The prediction is `argmax(posterior(features) * class_weights)`.
        pool_weights: Each member's weight.
    """

    column_names: list[str]
    has_names: bool
    encoder: Encoder
    posterior: Callable[[Any], np.ndarray]
    class_weights: np.ndarray
    classes: np.ndarray
    pool_weights: dict[str, float]

    def chances(self, frame: pd.DataFrame, verbose: bool = False) -> np.ndarray:
        """The posterior of the true class, for a frame with the training columns' names."""
        return self.posterior(self.encoder.encode(frame, verbose))

    def decisions(self, chances: np.ndarray) -> np.ndarray:
        """Positions in `classes`."""
        return (chances * self.class_weights).argmax(axis=1)
