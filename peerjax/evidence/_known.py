"""Checks what the user knows beforehand: the rows' weights and groups, and the noise."""

from typing import Any

import numpy as np
import pandas as pd

from peerjax.inference import Known


def as_weights(weights: Any, index: pd.Index) -> np.ndarray:
    if weights is None:
        return np.ones(len(index))
    values = (
        np.full(len(index), weights, float) if np.isscalar(weights) else np.asarray(weights, float)
    )
    if values.shape != (len(index),):
        raise ValueError(f"sample_weight must have shape ({len(index)},), found {values.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(values) | (values < 0))).size:
        raise ValueError(
            f"sample_weight must be finite and non-negative; row {index[bad[0]]} has "
            f"{values[bad[0]]}."
        )
    if not values.any():
        raise ValueError("Every sample weight is zero; give at least some rows a positive weight.")
    # Far below the largest, a weight is zero in float32.
    return np.where(values > 1e-12 * values.max(), values / values.max(), 0)


def as_groups(groups: Any, rows: int) -> np.ndarray:
    """Codes from 0. A row with a missing group forms a group of its own."""
    if np.shape(groups) != (rows,):
        raise ValueError(f"groups must have shape ({rows},), found {np.shape(groups)}.")
    codes = pd.factorize(pd.Series(groups))[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(rows), codes))[0]


def as_known(classes: np.ndarray, transition: Any, prior: Any, trusted_label: Any) -> Known:
    names, size = classes.tolist(), len(classes)
    trusted = None
    if trusted_label is not None:
        if trusted_label not in names:
            raise ValueError(f"trusted_label is {trusted_label!r}, but the labels are {names}.")
        trusted = names.index(trusted_label)
    if prior is not None:
        if isinstance(prior, dict):
            prior = [prior.get(name, np.nan) for name in names]
        prior = np.asarray(prior, float)
        prior = np.array([1 - prior, prior]) if prior.ndim == 0 and size == 2 else prior
        if prior.shape != (size,) or not ((prior > 0).all() and abs(prior.sum() - 1) < 1e-3):
            raise ValueError(
                f"prior must give a positive share for each of {names}, summing to 1; found "
                f"{prior.tolist()}."
            )
    known = Known(None, prior, trusted)
    if transition is None:
        return known
    transition = np.asarray(transition, float)
    if transition.shape != (size, size) or not (
        (transition >= 0).all() and np.allclose(transition.sum(axis=1), 1, atol=1e-3)
    ):
        raise ValueError(
            f"transition_matrix must be {size}×{size}, with a row of chances that sum to 1 for "
            f"each true class in {names}; found {transition.tolist()}."
        )
    if np.linalg.det(transition) <= 1e-6**size or not np.diag(transition).all():
        raise ValueError(
            "transition_matrix must leave the labels informative (for two classes, e0 + e1 < 1); "
            f"found {transition.tolist()}."
        )
    if transition[~known.possible_flips(size)].any():
        raise ValueError(f"transition_matrix has flips into the trusted label {trusted_label!r}.")
    return known._replace(transition=transition)
