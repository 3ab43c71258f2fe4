"""Checks the probabilities of the user's own model, and matches their columns to the labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from peerjax.classifier._cautions import caution
from peerjax.classifier._inputs import as_labels, label_name
from peerjax.inference import Labels
from peerjax.kappa import tally

_ROUNDING = 1e-6
# Another order of the columns is suspected if it gives the labels this much more probability, on
# average and in standard errors.
_BETTER_ORDER, _BETTER_ORDER_Z = 0.1, 3.0
# Held-out predictions seldom agree with this share of the labels, on at least this many rows.
_SUSPECT_AGREEMENT, _SUSPECT_ROWS = 0.998, 50


def as_probabilities(probabilities: Any, labels: Any, index: pd.Index) -> tuple[Labels, np.ndarray]:
    """The labels, and `[N, K]` probabilities in the order of their classes."""
    found = as_labels(labels, index)
    named = _by_name(probabilities, found.classes)
    values = np.asarray(probabilities if named is None else named, float)
    if values.ndim == 1:
        values = np.stack([1 - values, values], axis=1)
    shape = (len(index), len(found.classes))
    if values.shape != shape:
        raise ValueError(
            f"probabilities must have shape {shape}, one column for each of "
            f"{found.classes.tolist()}; found {np.shape(probabilities)}. A DataFrame with the "
            f"labels as column names may have more."
        )
    if (bad := np.flatnonzero(~(np.abs(values - 0.5) < 0.5 + _ROUNDING).all(axis=1))).size:
        raise ValueError(
            f"probabilities must lie in [0, 1]; row {index[bad[0]]} has {values[bad[0]].tolist()}."
        )
    if named is None:
        check_order(values, found)
    return found, values


def warn_unless_held_out(values: np.ndarray, labels: Labels) -> None:
    agreement = np.mean(values.argmax(axis=1) == labels.codes)
    if len(values) >= _SUSPECT_ROWS and agreement >= _SUSPECT_AGREEMENT:
        caution(
            f"The probabilities agree with {agreement:.1%} of the labels, so they do not look held "
            f"out. A model that has seen a row repeats its label, right or wrong; use "
            f"cross_val_predict. If they are held out, the labels may simply be right."
        )


def _by_name(probabilities: Any, classes: np.ndarray) -> pd.DataFrame | None:
    """The columns that the classes name, or `None` if the columns go by position."""
    if not isinstance(probabilities, pd.DataFrame):
        return None
    columns = probabilities.columns
    if isinstance(columns, pd.RangeIndex) and columns.equals(pd.RangeIndex(len(classes))):
        return None
    names, wanted = list(map(label_name, columns)), list(map(label_name, classes))
    if set(wanted) <= set(names):
        return probabilities.iloc[:, [names.index(name) for name in wanted]]
    if set(wanted) & set(names):
        absent = next(name for name in wanted if name not in names)
        raise ValueError(
            f"probabilities has columns named by some labels, but none for {absent!r}; found "
            f"{names[:12]}. Name them all, or pass an array in the order of the sorted labels."
        )
    return None


def check_order(values: np.ndarray, labels: Labels) -> None:
    rows, names = np.arange(len(values)), labels.classes.tolist()
    best = linear_sum_assignment(tally(values, labels.codes).T, maximize=True)[1]
    gains = values[rows, best[labels.codes]] - values[rows, labels.codes]
    if gains.mean() > max(_BETTER_ORDER, _BETTER_ORDER_Z * gains.std() / np.sqrt(len(rows))):
        fitting = [names[code] for code in np.argsort(best)[:12]]
        raise ValueError(
            f"The column order of the probabilities looks wrong. They must follow the sorted "
            f"labels, {names[:12]}, but they fit {fitting}. "
            f"Pass a DataFrame with the labels as column names."
        )
