"""Checks what the user passes to the classifier, and puts it in one form."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from peerjax.inference import Known, Labels
from peerjax.inference.limits import MAX_CLASSES, RARE_ROWS

_ROWS_PER_CLASS_OF_A_COPY = 10


class NoiseWarning(UserWarning):
    """The data cannot support the usual conclusions: no signal, overlap, a rare class or a leak."""


def as_labels(labels: Any, index: pd.Index) -> Labels:
    if labels is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if isinstance(labels, list | tuple):
        labels = np.array(labels, object)
    elif isinstance(labels, pd.Series | pd.Categorical):
        labels = np.asarray(labels)
    values = pd.Series(column_or_1d(labels, warn=True))
    if len(values) != len(index):
        raise ValueError(f"There are {len(values)} labels for {len(index)} rows; give one each.")
    codes, distinct = pd.factorize(values)
    blanks = [code for code, label in enumerate(distinct) if not str(label).strip()]
    if (blank := np.flatnonzero(np.isin(codes, [-1, *blanks]))).size:
        raise ValueError(
            f"The label of row {index[blank[0]]} is blank or NaN ({len(blank)} in all); fill in "
            f"or drop such rows."
        )
    found = np.asarray(pd.Series(distinct).infer_objects())
    if (
        found.dtype.kind == "f"
        and not (whole := np.isfinite(found) & (found == found.round())).all()
    ):
        raise ValueError(
            f"Unknown label type: continuous. The labels hold {found[~whole][0]:g}, which is not "
            f"a whole number; peerjax predicts classes, so bin them or turn them into text."
        )
    if len(found) < 2:
        raise ValueError(
            f"The labels hold only one class, {found.tolist()}; at least 2 are needed."
        )
    if len(found) > MAX_CLASSES:
        raise ValueError(
            f"The labels hold {len(found):,} classes, over the limit of {MAX_CLASSES}; if they "
            f"are a quantity or an id, choose another column."
        )
    try:
        order = np.argsort(found)
    except TypeError:
        order = np.argsort([str(label) for label in found])
    return Labels(found[order], np.argsort(order)[codes])


def warn_of_rare_classes(labels: Labels) -> None:
    counts = zip(labels.classes.tolist(), np.bincount(labels.codes), strict=True)
    rare = [f"{label!r} has {n} row{'s' * int(n > 1)}" for label, n in counts if n < RARE_ROWS]
    if rare:
        warnings.warn(
            f"A class needs {RARE_ROWS} rows to be learnt and to have its noise estimated, and "
            f"{', '.join(rare)}. Such rows are kept; check them for typing mistakes.",
            NoiseWarning,
            stacklevel=3,
        )


def warn_of_label_copies(frame: pd.DataFrame, used: list[str], labels: Labels) -> None:
    """A column that recodes the labels agrees with the wrong ones too, and so hides them all."""
    if len(frame) < _ROWS_PER_CLASS_OF_A_COPY * len(labels.classes):
        return

    def recodes(column: pd.Series, rows: slice) -> bool:
        values = pd.factorize(column.iloc[rows], use_na_sentinel=False)[0]
        return np.array_equal(values, pd.factorize(labels.codes[rows])[0])

    names = set(used)
    for name, column in frame.items():
        if str(name) in names and recodes(column, slice(200)) and recodes(column, slice(None)):
            warnings.warn(
                f"Column {str(name)!r} matches the labels on every row. If it was made from them, "
                f"leave it out: with it, no wrong label can be found.",
                NoiseWarning,
                stacklevel=3,
            )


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
