"""Whatever the user passes as features, as a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from peerjax.features.limits import MAX_DENSE_CELLS, MAX_ENCODED_COLUMNS


def as_frame(features: Any) -> pd.DataFrame:
    """A DataFrame as it is; anything else with its rows and columns numbered."""
    if isinstance(features, pd.DataFrame):
        if not features.shape[1]:
            raise ValueError("X has no columns; at least one feature is required.")
        return features
    if sparse.issparse(features):
        rows, columns = features.shape[0], features.shape[-1]
        if rows * columns > MAX_DENSE_CELLS or columns > MAX_ENCODED_COLUMNS:
            raise ValueError(
                f"X is a sparse matrix of shape {features.shape}, too large to make dense; reduce "
                f"it first, for example with TruncatedSVD."
            )
        features = features.toarray()
    if isinstance(features, list | tuple):
        features = np.array(features, object)
    array = check_array(features, dtype=None, ensure_all_finite=False, input_name="X")
    frame = pd.DataFrame(array, copy=False)
    return frame.apply(_numbers_if_possible) if array.dtype.kind in "OUS" else frame


def _numbers_if_possible(column: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(column)
    except (TypeError, ValueError):
        return column
