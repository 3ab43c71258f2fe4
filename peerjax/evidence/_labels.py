"""Turns labels of any type into classes and codes."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from peerjax.evidence._matching import in_order
from peerjax.inference import Labels
from peerjax.inference.limits import MANY_CLASSES, MAX_CLASSES, MOST_SPELLINGS
from peerjax.tables import DoubtfulLabelError, read_labels

_AS_THEY_ARE = "give the labels the category type to have them taken as they are"


def as_labels(labels: Any, index: pd.Index) -> tuple[Labels, list[str]]:
    """The labels, with the code -1 in a gap, and sentences on how they were read."""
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
    values, notes = (values, []) if is_exact else as_meant(values)
    codes, found = factorize(values)
    found, size = np.asarray(found), np.count_nonzero(codes >= 0)
    if (
        found.dtype.kind == "f"
        and not (whole := np.isfinite(found) & (found == found.round())).all()
    ):
        raise ValueError(
            f"Unknown label type: continuous. The labels hold {found[~whole][0]:g}, which is not "
            f"a whole number; peerjax predicts classes, so bin them or turn them into text."
        )
    if found.dtype.kind == "f" and size < len(codes):
        found = found.astype(int)  # Gaps turn a column of integers into floats.
    if len(found) < 2:
        held = f"hold only one class, {found.tolist()}" if size else "are all blank or NaN"
        raise ValueError(f"The labels {held}; at least 2 classes are needed.")
    if len(found) > min(MAX_CLASSES, max(MANY_CLASSES, size / 2)):
        raise ValueError(
            f"The labels hold {len(found):,} classes in {size:,} rows. The limit is "
            f"{MAX_CLASSES:,} classes, with two rows each on average; if they are a quantity or an "
            f"id, choose another column."
        )
    _refuse_mixed_types(found)
    order = in_order(found)
    return Labels(found[order], np.append(np.argsort(order), -1)[codes]), notes


def factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes in order of appearance, with -1 for a missing value or blank text."""
    codes, found = pd.factorize(column)
    found = pd.Index(np.asarray(found), tupleize_cols=False).infer_objects()
    if found.dtype.kind != "O" or not (blank := found.astype(str).str.strip() == "").any():
        return codes, found
    codes = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes]
    return codes, found[~blank].infer_objects()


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
        return labels.where(found.codes >= 0), [one for one in found.notes if "no label" in one]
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
