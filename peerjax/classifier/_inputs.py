"""Checks what the user passes to the classifier, and puts it in one form."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from peerjax.classifier._decide import Aim
from peerjax.criteria import CRITERIA, TWO_CLASS_CRITERIA, positive_by_names
from peerjax.inference import Known, Labels
from peerjax.inference.limits import MANY_CLASSES, MAX_CLASSES, MOST_SPELLINGS
from peerjax.tables import DoubtfulLabelError, read_labels

_AS_THEY_ARE = "give the labels the category type to have them taken as they are"


def as_labels(labels: Any, index: pd.Index) -> Labels:
    if labels is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    is_exact = isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype)
    if isinstance(labels, list | tuple):
        labels = np.array(labels, object)
    elif isinstance(labels, pd.Series | pd.Categorical):
        labels = np.asarray(labels)
    values = pd.Series(column_or_1d(labels, warn=True))
    if len(values) != len(index):
        raise ValueError(f"There are {len(values)} labels for {len(index)} rows; give one each.")
    codes, distinct = pd.factorize(values if is_exact else as_meant(values)[0])
    blanks = [code for code, label in enumerate(distinct) if not str(label).strip()]
    if (blank := np.flatnonzero(np.isin(codes, [-1, *blanks]))).size:
        word = values[blank[0]]
        is_word = isinstance(word, str) and bool(word.strip())
        raise ValueError(
            f"The label of row {index[blank[0]]} is {repr(word) if is_word else 'blank or NaN'} "
            f"({len(blank)} in all); fill in or drop such rows{f', or {_AS_THEY_ARE}' * is_word}."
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
    if len(found) > min(MAX_CLASSES, max(MANY_CLASSES, len(index) / 2)):
        raise ValueError(
            f"The labels hold {len(found):,} classes in {len(index):,} rows. The limit is "
            f"{MAX_CLASSES:,} classes, with two rows each on average; if they are a quantity or an "
            f"id, choose another column."
        )
    _refuse_mixed_types(found)
    try:
        order = np.argsort(found)
    except TypeError:
        order = np.argsort([str(label) for label in found])
    return Labels(found[order], np.argsort(order)[codes])


def as_meant(labels: pd.Series) -> tuple[pd.Series, list[str]]:
    """Strings as the command reads them: each class in its commonest spelling, `NA` as a gap."""
    kind = pd.api.types.infer_dtype(labels)
    if kind not in ("string", "mixed", "mixed-integer") or labels.nunique() > MOST_SPELLINGS:
        return labels, []
    try:
        found = read_labels(labels if kind == "string" else labels.map(str, na_action="ignore"))
    except DoubtfulLabelError as error:
        raise ValueError(f"In y, {error.problem}. Correct them, or {_AS_THEY_ARE}.") from None
    if kind != "string":
        return labels.where(found.codes >= 0), []
    if not found.notes and labels.nunique() == len(found.names):
        return labels, []
    usual = (
        labels[found.codes >= 0]
        .groupby(found.codes[found.codes >= 0])
        .agg(lambda one: one.mode()[0])
    )
    return pd.Series(np.array([*usual, None], object)[found.codes], labels.index), found.notes


def _refuse_mixed_types(classes: np.ndarray) -> None:
    texts = [label for label in classes.tolist() if isinstance(label, str)]
    others = [label for label in classes.tolist() if not isinstance(label, str)]
    spelled = {label_name(label): label for label in others}
    for text in texts:
        if (twin := spelled.get(label_name(text.strip()))) is not None:
            raise ValueError(
                f"The labels hold both {twin!r} and the text {text!r}. If they are one class, give "
                f"all labels one type, for example with y.astype(str)."
            )


def label_name(label: Any) -> str:
    """One name for 2, 2.0 and "2"."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(label))


def as_aim(settings: Any, classes: np.ndarray) -> Aim:
    criterion, level, costs = settings.criterion, settings.level, settings.costs
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(CRITERIA)}, found {criterion!r}.")
    if criterion in TWO_CLASS_CRITERIA and len(classes) != 2:
        raise ValueError(f"The {criterion} criterion needs 2 classes, found {len(classes)}.")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, found {level!r}.")
    if (criterion == "cost") != (costs is not None):
        raise ValueError(
            'Give costs=(false_positive, false_negative) with criterion="cost", and with no other.'
        )
    pair = np.asarray((1, 1) if costs is None else costs, float)
    if pair.shape != (2,) or not ((pair > 0) & np.isfinite(pair)).all():
        raise ValueError(
            f"costs must be two positive numbers, for a false positive and a false negative; "
            f"found {costs!r}."
        )
    aim = Aim(criterion, level, (pair[0], pair[1]))
    if criterion not in TWO_CLASS_CRITERIA:
        return aim
    names, positive = classes.tolist(), settings.positive
    if positive is not None and positive not in names:
        raise ValueError(f"positive is {positive!r}, but the labels are {names}.")
    if (code := positive_by_names(names) if positive is None else names.index(positive)) is None:
        raise ValueError(
            f"The {criterion} criterion needs to know which of {names} is to be found; name it "
            "with positive."
        )
    return aim._replace(positive=code)


def as_estimators(estimators: Any) -> Sequence[Any]:
    if not isinstance(estimators, list | tuple | None) or not all(
        hasattr(model, "predict_proba") or hasattr(model, "decision_function")
        for model in estimators or ()
    ):
        raise ValueError(
            f"estimators must be a list of classifiers with predict_proba or decision_function, "
            f"found {estimators!r}."
        )
    return estimators or ()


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
