"""Names the rows of a table: by an id column if it has one, and otherwise by their lines."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from peerjax.features import left_out_reason
from peerjax.tables import Table, looks_like_id, quote


def detect_id(frame: pd.DataFrame) -> str | None:
    """The column that best identifies rows. One that is named like an id comes first."""
    named = [name for name in frame if looks_like_id(name)]
    for name in named:
        column = frame[name]
        whole = column.dtype.kind != "f" or (column.dropna() % 1 == 0).all()
        if whole and column.dtype.kind != "M" and _is_key(column):
            return name
    for name in dict.fromkeys([*named, *frame]):
        reason = left_out_reason(frame[name])
        if reason and "free text" not in reason and (name in named or _is_key(frame[name])):
            return name if frame[name].notna().any() else None
    return None


def _is_key(column: pd.Series) -> bool:
    return bool(column.notna().all() and column.is_unique)


def row_names(table: Table, id_column: str | None, taken: Iterable[str]) -> pd.Series:
    """The ids as written, or else the lines, under a name that is not among `taken`."""
    names = table.frame.index.to_series() if id_column is None else table.written(id_column)
    return names.rename(f"{names.name}_id") if names.name in set(taken) else names


def check_finite(table: Table, frame: pd.DataFrame) -> None:
    for name, column in frame.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column.to_numpy())).any():
            raise ValueError(
                f"{table.source}: {frame.index.name} {frame.index[infinite.argmax()]}, column "
                f"{quote(name)} is infinite; correct it, or pass --missing=inf,-inf."
            )
