"""Rows that resemble each other, as evidence that a person can judge at a glance."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from peerjax.inference import Labels
from peerjax.pool import nearest_rows
from peerjax.storage import Fitted

# As many doubtful rows as a report lists.
_DOUBTFUL_ROWS = 200
# A row is a fair example of its label if that label is likelier right than wrong.
_FAIR_EXAMPLE = 0.5


def near_copies(copies: np.ndarray, labels: Labels, index: pd.Index) -> pd.DataFrame:
    """The rows that have a near-copy, by group, and whether the group's labels differ."""
    rows = np.flatnonzero(np.bincount(copies)[copies] > 1)
    groups, codes = pd.factorize(copies[rows])[0], labels.codes[rows]
    columns = {
        "group": groups,
        "given_label": labels.classes[codes],
        "conflicting": pd.Series(codes).groupby(groups).transform("nunique").to_numpy() > 1,
    }
    return pd.DataFrame(columns, index[rows]).sort_values("group", kind="stable")


def similar_rows(fitted: Fitted, features: Any) -> Fitted:
    """Adds, for the most doubtful rows, the nearest row with each of their two likeliest labels."""
    issues, classes = fitted.label_issues, pd.Index(fitted.classes)
    doubt = issues["p_wrong"].to_numpy()
    rows = np.lexsort((-doubt, ~issues["flagged"].to_numpy()))[:_DOUBTFUL_ROWS]
    given, other = (classes.get_indexer(issues[f"{one}_label"]) for one in ("given", "alternative"))
    examples = np.where(doubt < _FAIR_EXAMPLE, given, -1)
    nearest = nearest_rows(features, np.tile(rows, 2), examples, np.r_[given[rows], other[rows]])
    table = pd.DataFrame(nearest.reshape(2, -1).T, rows, ["given", "alternative"])
    return dataclasses.replace(fitted, similar_rows=table)
