"""Copies that agree cell by cell: in every column, or in all but one or two."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from peerjax._cores import map_on_cores

# In a wider table one odd column hardly moves a row, so its copies are found by distance.
_MAX_COLUMNS = 96
_MAX_SCANNED, _BAND, _TURNED_ROWS = 1024, 16, 4096
# A changed category changes two indicators, so this allows any two columns.
_MAX_EDITED = 4
# Two edited columns land in the same third once in about four deals, so 16 miss 1% of such pairs.
_DEALS, _SHUFFLED_PLACES = 16, 18
# Fewer columns that repeat more than twice are more likely a design, with so many rows a setting.
_FEWEST_COARSE = 5
_MOST_ENTRIES = 10
_BLOCK_PAIRS, _HASHED_ROWS = 8192, 16_384


def row_codes(dense: np.ndarray, sparse: Any) -> np.ndarray:
    """A code that equal rows share."""
    # In pieces, which stay in the cache while pandas goes through their columns.
    pieces = np.array_split(dense, 1 + len(dense) // _HASHED_ROWS)
    hashes = np.concatenate([hash_pandas_object(pd.DataFrame(one), index=False) for one in pieces])
    return pd.factorize(hashes if sparse is None else hashes + sparse_hashes(sparse))[0]


def column_codes(dense: np.ndarray) -> list[np.ndarray]:
    """The values of the leading columns as codes, with a category's indicators as one column."""
    columns: list[np.ndarray] = []
    levels = 0  # Of the category that the last column holds, if it does.
    for first in range(0, min(dense.shape[1], _MAX_SCANNED), _BAND):
        band = dense[:, first : first + _BAND]
        # Turned in pieces, which stay in the cache.
        pieces = np.array_split(band, 1 + len(band) // _TURNED_ROWS)
        for codes in map_on_cores(_codes, list(np.hstack([piece.T.copy() for piece in pieces]))):
            if codes.dtype != bool:
                levels = 0
                columns.append(codes)
            elif codes.all():
                continue
            elif levels and not columns[-1][codes].any():
                levels += 1
                columns[-1][codes] = levels
            else:
                levels = 1
                columns.append(codes.astype(np.int32))
            if len(columns) == _MAX_COLUMNS:
                return columns
    return columns


def _codes(values: np.ndarray) -> np.ndarray:
    """For a column of at most two values, a mask of the higher."""
    high = values == values.max()
    is_binary = (high | (values == values.min())).all()
    return high if is_binary else np.unique(values, return_inverse=True)[1].astype(np.int32)


def repeats_by_chance(
    columns: Sequence[np.ndarray], firsts: np.ndarray, rng: np.random.Generator
) -> bool:
    """Whether shuffling the columns of the distinct rows, `firsts`, makes about as many repeats.

    Then the columns are so coarse that equal rows are separate observations.
    """
    if not columns or len(firsts) == len(columns[0]):
        return False
    if len(columns) == 1:
        return not _has_favourite_count(columns[0])
    shuffled = _joint(_hashes(rng.permutation(codes[firsts]), rng) for codes in columns)
    # Even where every cell of a grid is taken, a shuffle repeats only 1/e of the rows.
    found = min(1 - len(firsts) / len(columns[0]), np.exp(-1))
    return bool(1 - len(pd.unique(shuffled)) / len(firsts) >= found / 2)


def edited_pairs(
    columns: Sequence[np.ndarray], dense: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`[2, pairs]` of rows that differ in a column or two, and agree too well for chance.

    The columns are dealt into thirds. Two of the thirds must each single out the very same rows
    from the whole table, which coarse or crowded columns do not do. A set with more rows than
    there are columns is more likely one shop or person, described by a few of them.
    """
    pairs = [np.empty((2, 0), int)]
    if len(columns) < 3:
        return pairs[0]
    # A row can share a third with another only if that many of its values repeat.
    repeats = sum((np.bincount(codes) > 1)[codes].astype(np.uint8) for codes in columns)
    among = np.flatnonzero(repeats >= len(columns) // 3)
    hashes = [_hashes(codes, rng)[among] for codes in columns]
    ranks = np.argsort([codes.max() for codes in columns]).argsort()
    for _ in range(_DEALS):
        # Dealt roughly in order of detail, so that the thirds are about equally telling.
        order = np.argsort(ranks + rng.uniform(0, _SHUFFLED_PLACES, len(ranks)))
        dealt = [order[third::3] for third in range(3)]
        thirds = [_leaders(_joint(hashes[index] for index in some)) for some in dealt]
        for (one, size), (other, other_size) in zip(thirds, [*thirds[1:], thirds[0]], strict=True):
            agree = (one == other) & (size == other_size) & (size > 1) & (size <= len(columns))
            rows = np.flatnonzero(
                agree & (np.bincount(one[agree], minlength=len(one))[one] == size)
            )
            pairs.append(among[np.stack([one[rows], rows])])
    found = unique_pairs(np.hstack(pairs))
    blocks = np.array_split(found, 1 + found.shape[1] // _BLOCK_PAIRS, axis=1)
    edits = np.concatenate(
        [(dense[first] != dense[second]).sum(axis=1) for first, second in blocks]
    )
    return found[:, edits <= _MAX_EDITED]


def restamped_pairs(columns: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """`[2, pairs]` of rows that are equal but for the most detailed column, such as a time.

    No third of a coarse table singles out a row, but rows entered again show in the counts.
    """
    rest = sorted(columns, key=np.max)[:-1]
    if 2 <= len(rest) < _MAX_COLUMNS - 1:
        leaders = first_with(_joint(_hashes(codes, rng) for codes in rest))
        most = _MOST_ENTRIES if len(rest) >= _FEWEST_COARSE else 2
        if _has_favourite_count(leaders, most) and not repeats_by_chance(
            rest, np.unique(leaders), rng
        ):
            return unique_pairs(np.stack([leaders, np.arange(len(leaders))]))
    return np.empty((2, 0), int)


def unique_pairs(pairs: np.ndarray) -> np.ndarray:
    """Each pair of two different rows once."""
    low, high = np.sort(pairs[:, pairs[0] != pairs[1]].astype(np.int64), axis=0)
    return np.stack(np.divmod(pd.unique(low * 2**31 + high), 2**31))


def first_with(keys: np.ndarray) -> np.ndarray:
    """For each row, the first row with the same key."""
    codes = pd.factorize(keys)[0]
    # Codes count up in order of appearance.
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]


def _has_favourite_count(codes: np.ndarray, times: int = _MOST_ENTRIES) -> bool:
    """Whether far too many codes occur exactly twice, or some other count up to `times`.

    For independent rows the counts are a mixture of Poisson's. If `n[k]` codes occur `k` times,
    then `k n[k]^2 <= (k + 1) n[k - 1] n[k + 1]` in expectation, however the columns are related.
    """
    n = np.bincount(np.bincount(codes), minlength=times + 2).astype(float)
    k = np.arange(2, times + 1)
    least, most = np.maximum(n - 2 * np.sqrt(n), 0), n + 2 * np.sqrt(n) + 2  # Two deviations.
    return bool(np.any(k * least[k] ** 2 > (k + 1) * most[k - 1] * most[k + 1]))


def _leaders(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    leaders = first_with(keys)
    return leaders, np.bincount(leaders)[leaders]


def _hashes(codes: np.ndarray, rng: np.random.Generator) -> Any:
    """A random word for each code."""
    return rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes]


def _joint(hashes: Iterable[np.ndarray]) -> np.ndarray:
    """The hash of several columns: the sum of theirs, which wraps round."""
    return functools.reduce(np.add, hashes)


def sparse_hashes(sparse: Any) -> np.ndarray:
    return pd.util.hash_array(sparse @ np.random.default_rng(0).random(sparse.shape[1], np.float32))
