"""Puts anyone's predicted labels or scores in one form."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from peerjax.criteria import class_in_name, positive_by_names
from peerjax.evidence._matching import few, find_codes, is_counted
from peerjax.evidence._record import Evidence
from peerjax.inference import Labels
from peerjax.inference.checks import Checks
from peerjax.inference.evaluation import Prediction
from peerjax.kappa import tally

# Below this p-value, a score is clearly higher for one class.
_CLEAR = 0.05
# Another order of the columns is suspected if it gives the labels this much more probability, on
# average and in standard errors.
_BETTER_ORDER, _BETTER_ORDER_Z = 0.1, 3.0
_ROUNDING = 1e-6


def as_predictions(
    predictions: Any,
    evidence: Evidence,
    positive: Any = None,
    threshold: float | None = None,
) -> dict[str, Prediction]:
    """By model name, in the classes of the labels and answers. A lone model is called `model`.

    Args:
        positive: The class that a single column of scores is for.
        threshold: The score above which that class is predicted.
    """
    labels, checks = evidence.labels, evidence.checks
    with_answers = Labels(checks.classes, Prediction(labels.codes).among(checks).codes)
    named = predictions if isinstance(predictions, Mapping) else {"model": predictions}
    if not named:
        raise ValueError("predictions is an empty dict; give at least one model's predictions.")
    (code,) = [None] if positive is None else find_codes([positive], labels.classes)
    if code == -1:
        raise ValueError(f"positive is {positive!r}, but the labels are {few(labels.classes)}.")
    found = {}
    for name, values in named.items():
        source = f"predictions[{name!r}]" if named is predictions else "predictions"
        table, about = _as_table(values, evidence.index, source), (threshold, str(name), source)
        if _knows_new_class(table, checks):
            found[str(name)] = _prediction(table, with_answers, None, *about)
        else:
            found[str(name)] = _prediction(table, labels, code, *about).among(checks)
    return found


def _knows_new_class(table: pd.DataFrame, checks: Checks) -> bool:
    """Whether the model predicts or scores a class that only the answers hold."""
    size, names = len(checks.classes), table.columns
    if table.shape[1] == 1:
        names = table.iloc[:, 0].unique()
        if table.dtypes.iloc[0].kind == "f" and (names % 1).any():
            return False
    elif is_counted(names):
        return len(checks.columns) < size == len(names)
    return (
        size > len(checks.columns)
        and not np.isin(find_codes(names, checks.classes), [-1, *checks.columns]).all()
    )


def as_probabilities(probabilities: Any, index: pd.Index, labels: Labels) -> Prediction:
    """The user's own model, whose scores are chances of every class."""
    source, classes = "probabilities", labels.classes
    if isinstance(probabilities, pd.Series | pd.DataFrame) and is_counted(probabilities.index):
        probabilities = (
            probabilities.set_axis(index) if len(probabilities) == len(index) else probabilities
        )
    table = _as_table(probabilities, index, source)
    numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if (bad := np.flatnonzero(~(np.abs(numbers - 0.5) < 0.5 + _ROUNDING).all(axis=1))).size:
        raise ValueError(
            f"probabilities must lie in [0, 1]; row {index[bad[0]]} has {few(table.iloc[bad[0]])}."
        )
    named, is_named = find_codes(table.columns, classes), not is_counted(table.columns)
    absent = np.delete(classes, named[named >= 0])
    if is_named and 1 < table.shape[1] == len(absent) == len(classes):
        table.columns = pd.RangeIndex(len(classes))
    elif is_named and table.shape[1] > 1 and len(absent):
        raise ValueError(
            f"probabilities has columns named by some labels, but none for {few(absent)}; found "
            f"{few(table.columns)}. Name them all, or pass an array in the order of the sorted "
            "labels."
        )
    return _prediction(table, labels, None, 0.5 if table.shape[1] == 1 else None, "", source)


def chances_of(model: Prediction, classes: int) -> np.ndarray:
    """`[N, K]`, whatever the model gives."""
    if model.scores is None:
        return 1.0 * (model.codes[:, None] == np.arange(classes))
    if model.scores.min() >= -_ROUNDING and model.scores.max() <= 1 + _ROUNDING:
        return model.scores
    centred = model.scores - model.scores.mean(axis=0)
    return softmax(centred / (centred.std() or 1.0), axis=1)


def _prediction(
    table: pd.DataFrame,
    labels: Labels,
    positive: int | None,
    threshold: float | None,
    name: str,
    source: str,
) -> Prediction:
    classes, code = labels.classes, 1 if positive is None else positive
    if table.shape[1] == 1:
        column = table.iloc[:, 0]
        found = _from_column(column, classes, code, threshold, source)
        if positive is None and found.scores is not None:
            code = _scored_class(column.to_numpy(float), f"{name} {column.name}", labels, source)
            found = _from_column(column, classes, code, threshold, source)
        return found
    found = _from_columns(table, classes, source)
    if is_counted(table.columns):
        _check_order(chances_of(found, len(classes)), labels)
    if threshold is not None and len(classes) == 2 and found.scores is not None:
        return _cut(found.scores[:, code], code, threshold)
    return found


def _check_order(values: np.ndarray, labels: Labels) -> None:
    rows, names = np.flatnonzero(labels.codes >= 0), labels.classes.tolist()
    codes = labels.codes[rows]
    best = linear_sum_assignment(tally(values[rows], codes).T, maximize=True)[1]
    gains = values[rows, best[codes]] - values[rows, codes]
    if gains.mean() > max(_BETTER_ORDER, _BETTER_ORDER_Z * gains.std() / np.sqrt(len(rows))):
        fitting = [names[code] for code in np.argsort(best)[:12]]
        raise ValueError(
            f"The column order of the probabilities looks wrong. They must follow the sorted "
            f"labels, {names[:12]}, but they fit {fitting}. "
            f"Pass a DataFrame with the labels as column names."
        )


def _scored_class(scores: np.ndarray, name: str, labels: Labels, source: str) -> int:
    """The class that one column of scores is for: the one that it names or is higher in."""
    classes = labels.classes.tolist()
    higher, lower = (scores[labels.codes == code] for code in (1, 0))
    test = mannwhitneyu(higher, lower)
    favoured = int(test.statistic > len(higher) * len(lower) / 2) if test.pvalue < _CLEAR else None
    # scikit-learn's second column is for the later class, whatever that is called.
    expected = [class_in_name(name, classes)]
    expected = [positive_by_names(classes), 1] if expected == [None] else expected
    for code in expected:
        if code is not None and favoured in (None, code):
            return code
    raise ValueError(
        f"{source} is higher where the label is {classes[favoured or 0]!r}. Say which of "
        f"{few(classes)} it is a score for, with positive (--positive)."
    )


def _as_table(values: Any, index: pd.Index, source: str) -> pd.DataFrame:
    if not isinstance(values, pd.Series | pd.DataFrame):
        array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
        if array.ndim not in (1, 2):
            raise ValueError(
                f"{source} must hold a label, a score or a row of scores for each label; found "
                f"the shape {array.shape}."
            )
        names = getattr(values, "columns", None)
        values = pd.DataFrame(array, columns=None if names is None else list(names))
    elif index.is_unique and len(values) == len(index) and index.isin(values.index).all():
        values = values.loc[index]
    elif not (is_counted(index) or is_counted(values.index)):
        lacking = index[~index.isin(values.index)]
        if 0 < len(lacking) < len(index):
            raise ValueError(f"{source} has no row {few(lacking)}, though it has others.")
    if len(values) != len(index):
        raise ValueError(f"{source} has {len(values):,} rows for {len(index):,} labels.")
    table = pd.DataFrame(values).set_axis(index).infer_objects()
    if (blank := table.isna().any(axis=1) | table.isin([np.inf, -np.inf]).any(axis=1)).any():
        raise ValueError(
            f"{source} is blank or infinite in row {few(index[blank])}; fill in or drop such rows."
        )
    return table


def _from_columns(table: pd.DataFrame, classes: np.ndarray, source: str) -> Prediction:
    """Named columns may include a class that no row has, or lack one that the model never saw."""
    codes = find_codes(table.columns, classes)
    if is_counted(table.columns):
        codes = np.arange(len(classes) * (table.shape[1] == len(classes)))
    matched = codes[codes >= 0]
    if (
        len(matched) < 2
        or len(set(matched)) < len(matched)
        or len(matched) < min(len(codes), len(classes))
    ):
        raise ValueError(
            f"{source} needs a column of scores for each of {few(classes)}, named so or in that "
            f"order; found {few(table.columns)}. To compare models, pass a dict of them."
        )
    if not all(dtype.kind in "biuf" for dtype in table.dtypes):
        raise ValueError(f"{source} has several columns, so they must all hold numbers.")
    values = table.to_numpy(float)
    scores = np.full((len(values), len(classes)), min(values.min(), 0.0))
    scores[:, matched] = values[:, codes >= 0]
    return Prediction(codes[values.argmax(axis=1)], scores)


def _from_column(
    column: pd.Series, classes: np.ndarray, positive: int, threshold: float | None, source: str
) -> Prediction:
    positions, values = pd.factorize(column)
    is_number = column.dtype.kind in "biuf"
    is_whole = is_number and bool((column.astype(float) % 1 == 0).all())
    is_score = is_number and (not is_whole or len(values) > len(classes) + 1)
    if not is_score and not (is_number and threshold is not None):
        codes = find_codes(values, classes)
        # A small test set can lack a class that the model knows.
        if (codes >= 0).all() or ((codes >= 0).sum() > 1 and (codes[positions] >= 0).mean() > 0.5):
            return Prediction(codes[positions])
        if (codes >= 0).any() or not is_number or len(classes) > 2:
            raise ValueError(
                f"{source} holds {few(values[codes < 0])}, but the labels are {few(classes)}. "
                "Spell the classes alike."
            )
    if len(classes) > 2:
        if is_whole and ((codes := find_codes(values, classes)[positions]) >= 0).mean() > 0.5:
            return Prediction(codes)
        raise ValueError(
            f"{source} is one column of scores, but there are {len(classes)} classes. Give the "
            "predicted labels, or a column of scores for each class."
        )
    return _cut(column.to_numpy(float), positive, threshold)


def _cut(scores: np.ndarray, positive: int, threshold: float | None) -> Prediction:
    """Chances are cut at one half, and scores of both signs at zero."""
    is_chance = scores.min() >= 0 and scores.max() <= 1
    if threshold is None:
        if not is_chance and not scores.min() < 0 < scores.max():
            raise ValueError(
                f"The scores run from {scores.min():g} to {scores.max():g}, so they are neither "
                "chances nor log-odds. Give the threshold at which to cut them."
            )
        threshold = 0.5 if is_chance else 0.0
    both = np.stack([is_chance - scores, scores], axis=1)
    codes = np.where(scores > threshold, positive, 1 - positive)
    return Prediction(codes, both if positive else both[:, ::-1])
