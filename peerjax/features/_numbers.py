"""Scales numbers and dates, and tames their tails."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api import types

from peerjax._cores import map_on_cores
from peerjax.features._roles import is_date

_SCALE_ROWS = 50_000
# Beyond this many robust standard deviations from its median, a column grows logarithmically.
_TAIL = 2.0
_LARGEST_SQUASHED = 30
# Cells converted by pandas at a time, and cells computed at a time so that they stay in the cache.
_BLOCK_CELLS, _CACHED_CELLS = 2**21, 2**15
# This many columns that are named alike, with nearly all spreads within a factor of 3, are an
# embedding. It is left linear out to ten times its widest spread.
_EMBEDDING_COLUMNS, _EMBEDDING_SPREADS, _EMBEDDING_TAIL = 128, 3, 10


@dataclasses.dataclass(frozen=True)
class NumberColumn:
    """Becomes `gain * (asinh((x - median) / width) - mean)`, and a missing value the median.

    If values were missing in training, a second column says where.
    """

    name: str
    median: float
    width: float
    mean: float
    gain: float
    missing_share: float

    @property
    def size(self) -> int:
        return 1 + (self.missing_share > 0)


def fit_number(name: str, column: pd.Series) -> NumberColumn:
    values = as_numbers(column, name)
    present = values[~np.isnan(values)]
    missing = len(values) - len(present)
    present = present[:: -(-len(present) // _SCALE_ROWS)]
    low, median, high = np.quantile(present, [0.25, 0.5, 0.75])
    away = np.abs(present[present != median] - median)
    width = _TAIL * ((high - low) / 1.349 or (np.median(away) if len(away) else 1.0))
    squashed = np.arcsinh((present - median) / width)
    # A column that is mostly one value keeps a small variance, as a rare indicator does.
    share = min(len(away) / len(present), 0.5)
    gain = 2 * np.sqrt(share * (1 - share)) / squashed.std() if len(away) else 1.0
    fitted = (median, width, squashed.mean(), gain, missing / len(values))
    return NumberColumn(name, *map(float, fitted))


def find_embeddings(frame: pd.DataFrame) -> list[list[str]]:
    """The groups of columns, such as `X_1`, `X_2`, ..., that are the coordinates of one vector."""
    families: dict[str, list[str]] = {}
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, np.dtype) and dtype.kind == "f":
            families.setdefault(re.sub(r"\d+$", "", name), []).append(name)
    wide = [names for names in families.values() if len(names) >= _EMBEDDING_COLUMNS]
    return [names for names in wide if _is_embedding(frame[names])]


def _is_embedding(frame: pd.DataFrame) -> bool:
    values = _thinned(frame)
    # Counts, pixels and indicators are mostly whole, and each needs its own scale.
    if not np.isfinite(frame.to_numpy()).all() or np.mean(values == np.round(values)) > 0.1:
        return False
    spreads = values.std(axis=0)
    low, high = np.quantile(spreads, [0.025, 0.975])
    return bool(high < _EMBEDDING_SPREADS * low and spreads.max() < _EMBEDDING_TAIL**2 * low)


def fit_embedding(frame: pd.DataFrame, variance: float | None) -> list[NumberColumn]:
    """One scale for all its columns, which keeps distances; see `embedding_scale`."""
    values = _thinned(frame)
    width = float(_EMBEDDING_TAIL * values.std(axis=0).max())
    gain = width * embedding_scale(values, variance)
    return [
        NumberColumn(name, mean, width, 0.0, gain, 0.0)
        for name, mean in zip(frame.columns, values.mean(axis=0).tolist(), strict=True)
    ]


def embedding_scale(vectors: np.ndarray, variance: float | None) -> float:
    """The factor that gives the vectors this total variance, or with `None` 1 for each column."""
    found = float(vectors.var(axis=0, dtype=float).sum()) if len(vectors) else 0.0
    return float(np.sqrt((variance or vectors.shape[1]) / found)) if found else 1.0


def _thinned(frame: pd.DataFrame) -> np.ndarray:
    return frame.iloc[:: -(-frame.size // (4 * _BLOCK_CELLS))].to_numpy(float)


def write_numbers(
    parts: Sequence[NumberColumn], frame: pd.DataFrame, out: np.ndarray, starts: np.ndarray
) -> None:
    """Encodes column `i` of `frame` by `parts[i]` into `out[:, starts[i]]`, all at once."""
    for at, dtype in enumerate(frame.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            frame.isetitem(at, as_numbers(frame.iloc[:, at], parts[at].name))
    median, width, mean, gain, missing_share = np.array(
        [(part.median, part.width, part.mean, part.gain, part.missing_share) for part in parts]
    ).T
    gappy = np.flatnonzero(missing_share)
    block_rows, piece_rows = (
        max(cells // len(parts), 1) for cells in (_BLOCK_CELLS, _CACHED_CELLS)
    )

    def fill(first: int) -> None:
        rows = frame.iloc[first : first + block_rows]
        block, target = rows.to_numpy(float), out[first : first + block_rows]
        for at in np.flatnonzero(np.isinf(block).any(axis=0))[:1]:
            _refuse_infinite(rows.index, block[:, at], parts[at].name)
        for start in range(0, len(block), piece_rows):
            values, piece = block[start : start + piece_rows], target[start : start + piece_rows]
            missing = np.isnan(values)
            with np.errstate(over="ignore"):
                squashed = np.arcsinh(np.where(missing, 0, values - median) / width)
            piece[:, starts] = gain * (squashed.clip(-_LARGEST_SQUASHED, _LARGEST_SQUASHED) - mean)
            piece[:, starts[gappy] + 1] = 2 * (missing[:, gappy] - missing_share[gappy])

    map_on_cores(fill, range(0, len(frame), block_rows))


def as_numbers(column: pd.Series, name: str) -> np.ndarray:
    """The column as float64, with times in days and NaN for what is missing."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if is_date(column):
        epoch = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")
        column = pd.to_datetime(column, utc=True) - epoch
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1).as_unit("s")
    if not types.is_numeric_dtype(column):
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        if (words := np.flatnonzero(parsed.isna() & column.notna())).size:
            raise ValueError(
                f"Column {name!r} held numbers in training, but row {column.index[words[0]]} has "
                f"{column.iloc[words[0]]!r}; correct it or leave it empty."
            )
        column = parsed
    values = np.ascontiguousarray(column.to_numpy(float, na_value=np.nan))
    _refuse_infinite(column.index, values, name)
    return values


def _refuse_infinite(index: pd.Index, values: np.ndarray, name: str) -> None:
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Row {index[infinite.argmax()]}, column {name!r} is infinite; correct it or leave it "
            "empty."
        )
