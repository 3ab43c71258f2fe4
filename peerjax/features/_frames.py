"""Whatever the user passes as features, as a pandas DataFrame."""

import os
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from peerjax.features._roles import names_images
from peerjax.features.limits import MAX_DENSE_CELLS, MAX_ENCODED_COLUMNS
from peerjax.tables import IMAGE_COLUMN, spread_lists

_TEXT_COLUMN = "text"


def has_names(features: Any) -> bool:
    """Whether `features` is a data frame of any common library, whose columns go by name."""
    return isinstance(features, pd.DataFrame) or isinstance(
        nw.from_native(features, pass_through=True), nw.DataFrame | nw.LazyFrame
    )


def as_frame(features: Any) -> pd.DataFrame:
    """A data frame under its own names, texts or paths as one column, and an array numbered.

    >>> list(as_frame(["good", "not so good"])), list(as_frame([[1, 2], [3, 4]]))
    (['text'], [0, 1])
    """
    if has_names(features):
        frame = features if isinstance(features, pd.DataFrame) else _from_other_frame(features)
        if not frame.shape[1]:
            raise ValueError("X has no columns; at least one feature is required.")
        return spread_lists(frame)
    if sparse.issparse(features):
        rows, columns = features.shape[0], features.shape[-1]
        if rows * columns > MAX_DENSE_CELLS or columns > MAX_ENCODED_COLUMNS:
            raise ValueError(
                f"X is a sparse matrix of shape {features.shape}, too large to make dense; pass "
                "the texts themselves, or reduce it first, for example with TruncatedSVD."
            )
        features = features.toarray()
    array = np.asarray(features, object if isinstance(features, list | tuple) else None)
    if array.ndim == 1 and any(isinstance(item, str | os.PathLike) for item in array):
        column = pd.Series(features if isinstance(features, pd.Series) else array, dtype=object)
        usual = IMAGE_COLUMN if names_images(column) else _TEXT_COLUMN
        return column.to_frame(column.name if isinstance(column.name, str) else usual)
    if array.ndim != 2 or not array.size or array.dtype.kind == "c":
        from sklearn.utils.validation import check_array

        # It refuses each of these in the words that scikit-learn's users know.
        check_array(array, dtype=None, ensure_all_finite=False, input_name="X")
    frame = pd.DataFrame(array, copy=False)
    return frame.apply(_numbers_if_possible) if array.dtype.kind in "OUS" else frame


def _from_other_frame(features: Any) -> pd.DataFrame:
    """Column by column, since polars' own `to_pandas` needs pyarrow."""
    frame = nw.from_native(features)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return pd.DataFrame(
        {column.name: _from_other_series(column) for column in frame.iter_columns()}
    )


def _from_other_series(column: Any) -> Any:
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_list())
    if column.dtype.is_integer() and column.null_count():
        return pd.array(column.to_list())
    if column.dtype.is_nested() or column.dtype == nw.Time:
        return pd.Series(column.to_list(), dtype=object)
    return column.to_numpy()


def _numbers_if_possible(column: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(column)
    except (TypeError, ValueError):
        return column
