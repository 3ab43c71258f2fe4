"""Turns categories into indicators."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from peerjax.features._encoded import Encoded
from peerjax.features._roles import Role
from peerjax.features.limits import MAX_CATEGORIES
from peerjax.tables import is_phrase, spelling_key


@dataclasses.dataclass(frozen=True)
class CategoryColumn:
    """Becomes one centred indicator for each of `levels`. A missing value is the level `""`.

    If there are `rare_levels` too, every level also gets a sparse indicator. A phrase is held as
    its digest, so that a model holds nobody's text.
    """

    name: str
    levels: list[str]
    shares: list[float]
    rare_levels: Sequence[str] = ()
    role: ClassVar[Role] = "category"

    @property
    def size(self) -> int:
        return len(self.levels)

    @functools.cached_property
    def known(self) -> pd.Index:
        return pd.Index([*self.levels, *self.rare_levels], dtype=object)

    def find(self, column: pd.Series) -> np.ndarray:
        """Each row's position in `known`, or -1. Models of format 2 may hold phrases as written."""
        codes, names = _categories(column)
        written, stored = (self.known.get_indexer(one) for one in (names, [*map(_stored, names)]))
        return np.where(written < 0, stored, written)[codes]

    def encode(self, column: pd.Series, verbose: bool = False) -> Encoded:
        level = self.find(column)
        patterns = np.empty((self.size + 1, self.size), np.float32)
        patterns[:] = -np.sqrt(2) * np.array(self.shares, np.float32)
        patterns[np.diag_indices(self.size)] += np.sqrt(2)
        dense = patterns[np.minimum(level, self.size)]
        if not self.rare_levels:
            return Encoded(dense)
        seen = level >= 0
        entries = np.ones(seen.sum(), np.float32), level[seen], np.r_[0, np.cumsum(seen)]
        return Encoded(dense, sparse.csr_array(entries, (len(column), len(self.known))))


def fit_category(name: str, column: pd.Series) -> CategoryColumn:
    codes, names = _categories(column)
    names = [*map(_stored, names)]
    counts = pd.Series(np.bincount(codes, minlength=len(names)), names).groupby(level=0).sum()
    counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
    common, rare = counts.iloc[:MAX_CATEGORIES], counts.iloc[MAX_CATEGORIES:]
    # A value that occurs once cannot help any other row.
    rare_levels = list(rare.index[rare > 1])
    return CategoryColumn(name, list(common.index), (common / len(column)).tolist(), rare_levels)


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


def _stored(name: str) -> str:
    if not is_phrase(name):
        return name
    return hashlib.blake2b(spelling_key(name).encode(errors="replace"), digest_size=8).hexdigest()
