"""The label audit, from the probabilities of the user's own model."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from peerjax.classifier._inputs import NoiseWarning, as_known, as_labels
from peerjax.inference import Noise, fit_noise, label_issues, score_columns

_WARNINGS = {
    "overlap": (
        "The classes overlap, and overlap cannot be told from label noise: read the estimated "
        "rates as upper bounds. Only the clearest rows are flagged."
    ),
    "no_signal": (
        "No signal: the features do not predict the labels better than chance, so no noise rates "
        "are estimated and no rows are flagged."
    ),
}


def audit_labels(
    labels: Any, probabilities: Any, *, trusted_label: Any = None, transition_matrix: Any = None
) -> pd.DataFrame:
    """`PeerClassifier.label_issues_`, from your own model's out-of-fold probabilities.

    Args:
        labels: The given labels, of any type. A Series lends the result its index.
        probabilities: `[N, K]`, with columns in the order of the sorted labels, as
            `cross_val_predict(..., method="predict_proba")` returns them, or a DataFrame whose
            columns are named by the labels. For two classes the second column alone will do.
            They need not be calibrated.
        trusted_label: A label that is never wrong.
        transition_matrix: The noise, if it is known; rows are true classes.

    >>> truth = np.repeat([0, 1], 100)
    >>> given = np.where(np.arange(200) % 10 == 0, 1 - truth, truth)
    >>> issues = audit_labels(given, np.linspace(0, 0.2, 200) + 0.8 * truth)
    >>> issues.index[issues.flagged].tolist() == list(range(0, 200, 10))
    True
    """
    index = labels.index if isinstance(labels, pd.Series) else pd.RangeIndex(len(labels))
    found = as_labels(labels, index)
    values = np.asarray(_in_class_order(probabilities, found.classes), float)
    if values.ndim == 1:
        values = np.stack([1 - values, values], axis=1)
    shape = (len(index), len(found.classes))
    if values.shape != shape:
        raise ValueError(
            f"probabilities must have shape {shape}, one column for each of "
            f"{found.classes.tolist()}; found {np.shape(probabilities)}."
        )
    if (bad := np.flatnonzero(~((values > -1e-6) & (values < 1 + 1e-6)).all(axis=1))).size:
        raise ValueError(
            f"probabilities must lie in [0, 1]; row {index[bad[0]]} has {values[bad[0]].tolist()}."
        )
    scores = score_columns(values - values.mean(axis=0))
    scores = scores / (scores.std() or 1.0)
    known = as_known(found.classes, transition_matrix, None, trusted_label)
    fit = fit_noise(scores, found.codes, len(found.classes), known)
    warn_of_status(fit.noise)
    return label_issues(fit.link(scores), found, fit.noise, index)


def _in_class_order(probabilities: Any, classes: np.ndarray) -> Any:
    if isinstance(probabilities, pd.DataFrame) and not isinstance(
        probabilities.columns, pd.RangeIndex
    ):
        names, wanted = list(map(str, probabilities.columns)), list(map(str, classes))
        if sorted(names) == sorted(wanted):
            return probabilities.iloc[:, [names.index(name) for name in wanted]]
    return probabilities


def warn_of_status(noise: Noise) -> None:
    if noise.status in _WARNINGS:
        warnings.warn(_WARNINGS[noise.status], NoiseWarning, stacklevel=3)
