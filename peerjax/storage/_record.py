"""The one record of a fit, which the estimator shows and the model file stores."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.features import Encoder

FITTED_FIELDS = (
    "column_names has_names encoder posterior class_weights classes status transition_matrix "
    "transition_lower transition_upper class_prior label_issues evaluation oof_proba pool_weights "
    "wrong_share basis near_copies similar_rows checks votes"
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fitted:
    """What a fit found. `PeerClassifier` documents the fields that it shows as attributes.

    Attributes:
        column_names: Every column of the training frame, as text.
        has_names: Whether those are the user's names rather than positions.
        class_weights: The prediction is `argmax(posterior(features) * class_weights)`.
    """

    column_names: list[str]
    has_names: bool
    encoder: Encoder
    posterior: Callable[[Any], np.ndarray]
    class_weights: np.ndarray
    classes: np.ndarray
    status: str
    transition_matrix: np.ndarray
    transition_lower: np.ndarray
    transition_upper: np.ndarray
    class_prior: np.ndarray
    label_issues: pd.DataFrame
    evaluation: pd.DataFrame
    oof_proba: np.ndarray
    pool_weights: dict[str, float]
    wrong_share: tuple[float, float, float]
    basis: str = "assumed"
    near_copies: pd.DataFrame | None = None
    similar_rows: pd.DataFrame | None = None
    checks: dict[str, Any] | None = None
    votes: dict[str, Any] | None = None

    def chances(self, frame: pd.DataFrame, verbose: bool = False) -> np.ndarray:
        """The posterior of the true class, for a frame with the training columns' names."""
        return self.posterior(self.encoder.encode(frame, verbose))

    def decisions(self, chances: np.ndarray) -> np.ndarray:
        """Positions in `classes`."""
        return (chances * self.class_weights).argmax(axis=1)


class StoredModel(NamedTuple):
    """An estimator's parameters, its fit if it has one, and attributes that its user added."""

    parameters: dict[str, Any]
    fitted: Fitted | None
    extra: dict[str, Any]
