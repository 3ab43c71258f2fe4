"""Turns a table into a dense matrix of well-scaled numbers. It never sees a label."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from peerjax._cores import map_on_cores
from peerjax.features.limits import MAX_CATEGORIES, MAX_ENCODED_COLUMNS

_SCALE_ROWS = 50_000
_BLOCK_ROWS = 60_000
# Columns become rows much faster in pieces that stay in the cache.
_CACHED_ROWS = 512
# Beyond this many robust standard deviations from its median, a column grows logarithmically.
_TAIL = 2.0
_ID_NAME = re.compile(r"_?(id|uuid|guid)|unnamed: 0", re.IGNORECASE)
_ID_HINT = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|idx)$)|[a-z](Id|ID)$")
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIME_KINDS = {"datetime", "datetime64", "date"}


@dataclasses.dataclass(frozen=True)
class NumberColumn:
    """Becomes `gain * (asinh((x - median) / width) - mean)`, and a missing value the median."""

    name: str
    median: float
    width: float
    mean: float
    gain: float
    missing_share: float

    @property
    def size(self) -> int:
        return 1 + (self.missing_share > 0)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = _numbers(column, self.name)
        missing = np.isnan(values)
        with np.errstate(over="ignore"):
            squashed = np.arcsinh(
                (np.where(missing, self.median, values) - self.median) / self.width
            )
        out[:, 0] = self.gain * (np.clip(squashed, -30, 30) - self.mean)
        if self.missing_share > 0:
            out[:, 1] = 2 * (missing - self.missing_share)


@dataclasses.dataclass(frozen=True)
class CategoryColumn:
    """Becomes one centred indicator per level. A missing value is the level `""`."""

    name: str
    levels: list[str]
    shares: list[float]

    @property
    def size(self) -> int:
        return len(self.levels)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes, names = _categories(column)
        level = pd.Index(self.levels).get_indexer(names)[codes]
        known = np.flatnonzero(level >= 0)
        out[:] = -np.sqrt(2) * np.array(self.shares, np.float32)
        out[known, level[known]] += np.sqrt(2)


@dataclasses.dataclass(frozen=True)
class Encoder:
    """The encoding of each column that is used, and sentences on what was imputed or left out."""

    parts: list[NumberColumn | CategoryColumn]
    notes: list[str]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        parts, notes = [], []
        for name, column in _named_columns(frame):
            if reason := left_out_reason(column):
                notes.append(f"Column {name!r} was left out: {reason}.")
                continue
            part = (_fit_number if _is_number(column) else _fit_category)(name, column, notes)
            if part is None:
                notes.append(f"Column {name!r} was left out: it is constant or empty.")
            else:
                parts.append(part)
        encoder = cls(parts, notes)
        if encoder.size > MAX_ENCODED_COLUMNS:
            raise ValueError(
                f"The features encode to {encoder.size:,} columns, over the limit of "
                f"{MAX_ENCODED_COLUMNS:,}; drop some or reduce their dimension first."
            )
        if parts and (empty := encoder._empty_rows(frame)):
            notes.append(f"{empty} row(s) have no feature values at all and were imputed.")
        return encoder

    @property
    def columns(self) -> list[str]:
        return [part.name for part in self.parts]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """The float32 matrix `[N, size]`, or one zero column if no column is used."""
        columns = dict(_named_columns(frame))
        if missing := [name for name in self.columns if name not in columns]:
            raise ValueError(
                f"The table lacks {len(missing)} column(s) that the model was fitted on: "
                f"{', '.join(map(repr, missing[:10]))}."
            )
        matrix = np.zeros((len(frame), max(self.size, 1)), np.float32)

        def fill(first: int) -> None:
            rows, at = slice(first, first + _BLOCK_ROWS), 0
            block = np.zeros_like(matrix[rows], order="F")
            for part in self.parts:
                part.write(columns[part.name].iloc[rows], block[:, at : at + part.size])
                at += part.size
            for start in range(0, len(block), _CACHED_ROWS):
                piece = slice(start, start + _CACHED_ROWS)
                matrix[rows][piece] = block[piece]

        map_on_cores(fill, range(0, len(frame), _BLOCK_ROWS))
        return matrix

    def _empty_rows(self, frame: pd.DataFrame) -> int:
        columns, empty = dict(_named_columns(frame)), np.ones(len(frame), bool)
        for name in self.columns:
            empty &= columns[name].isna().to_numpy()
            if not empty.any():
                break
        return int(empty.sum())


def left_out_reason(column: pd.Series) -> str | None:
    """Why a column identifies rows rather than describing them, or `None` if it is a feature."""
    name, rows = column.name, len(column)
    if isinstance(name, str) and _ID_NAME.fullmatch(name.strip()):
        return "it is an id"
    hinted = isinstance(name, str) and _ID_HINT.search(name) is not None
    # A column named like an id is still a category, such as a shop, if it has few values.
    few = min(rows / 2, np.clip(rows / 10, 20, MAX_CATEGORIES))
    if not _is_number(column):
        distinct, filled = column.nunique(), column.count()
        if hinted and few < distinct <= filled / 2:
            return "it is an id"
        if distinct <= max(filled / 2, 0 if hinted else 20):
            return None
        words = np.mean([len(str(value).split()) for value in column.dropna().iloc[:200]])
        return "it is free text" if words >= 4 else "nearly every value differs, like an id"
    if not isinstance(name, str) or rows < 20 or column.dtype.kind in "mM":
        return None
    values = _numbers(column, name)
    if not np.array_equal(values[:1000], np.round(values[:1000])):
        return None
    if hinted and column.nunique() > few:
        return "it is an id"
    counts_rows = np.ptp(values) == rows - 1 and column.is_unique
    return "it numbers the rows, like an id" if counts_rows else None


def _named_columns(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise ValueError(f"Two columns are named {names[names.duplicated()][0]!r}; rename one.")
    return zip(names, (column for _, column in frame.items()), strict=True)


def _is_number(column: pd.Series) -> bool:
    if column.dtype == object:
        return types.infer_dtype(column, skipna=True) in _NUMBER_KINDS | _TIME_KINDS
    return types.is_numeric_dtype(column) or column.dtype.kind in "mM"


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    """The column as float64, with times in days and NaN for what is missing."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if column.dtype.kind == "M" or (
        column.dtype == object and types.infer_dtype(column, skipna=True) in _TIME_KINDS
    ):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp("1970-01-01", tz="UTC").as_unit(
            "s"
        )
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
    values = column.to_numpy(float, na_value=np.nan)
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise ValueError(
            f"Row {column.index[infinite[0]]}, column {name!r} is infinite; correct it or leave "
            f"it empty."
        )
    return values


def _fit_number(name: str, column: pd.Series, notes: list[str]) -> NumberColumn | None:
    values = _numbers(column, name)
    present = values[~np.isnan(values)]
    missing = len(values) - len(present)
    if not len(present) or (not missing and present.min() == present.max()):
        return None
    if missing:
        notes.append(f"Column {name!r} has {missing} missing value(s), imputed by its median.")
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


def _fit_category(name: str, column: pd.Series, notes: list[str]) -> CategoryColumn | None:
    codes, names = _categories(column)
    counts = pd.Series(np.bincount(codes, minlength=len(names)), names).groupby(level=0).sum()
    counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
    if len(counts) < 2:
        return None
    if "" in counts.index:
        notes.append(f"Column {name!r} has {counts['']} missing value(s), kept as a category.")
    if len(counts) > MAX_CATEGORIES:
        notes.append(
            f"Column {name!r} has {len(counts)} categories; all but the {MAX_CATEGORIES} most "
            f"common were merged."
        )
    kept = counts.iloc[:MAX_CATEGORIES]
    return CategoryColumn(name, list(kept.index), (kept / len(column)).tolist())


def _categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into a list of names, whose last entry stands for a missing value."""
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) < len(column):
        codes, values = column.array.codes.astype(np.intp), column.cat.categories
    else:
        codes, values = pd.factorize(column)
    return np.where(codes < 0, len(values), codes), [*map(_category_name, values), ""]


def _category_name(value: Any) -> str:
    """One name for 2, 2.0 and "2", since a missing value elsewhere can change a column's type."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)
