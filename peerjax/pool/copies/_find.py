"""Joins the four kinds of copy: equal rows, edited ones, jittered ones and reworded texts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from peerjax.pool._scorers import split_features
from peerjax.pool._sparse_blocks import paired_products, squared_lengths
from peerjax.pool.copies._cells import (
    column_codes,
    edited_pairs,
    repeats_by_chance,
    restamped_pairs,
    row_codes,
    sparse_hashes,
)
from peerjax.pool.copies._jitter import jittered_pairs
from peerjax.pool.copies._texts import reworded_pairs

# A larger set of alike rows is a common pattern, and holding it out would hide what it teaches.
# The limit is this share of the table, within these bounds.
_PATTERN_SHARE, _PATTERN_ROWS = 0.05, (10, 50)
# A table of so few categories and nothing else can only be learnt from its equal rows.
_FEW_CATEGORIES = 3


def find_copies(
    features: Any, labels: np.ndarray | None = None, *, any_size: bool = False
) -> np.ndarray:
    """A code from 0 for each row, which its copies and near-copies share.

    Rows that are equal or close by chance, as in coarse or crowded columns, keep separate codes.
    `labels` serve only to tell a small, tight class from a set of near-copies. Very many
    equal rows are a common pattern rather than copies, unless `any_size`.

    >>> rows = np.random.default_rng(0).normal(size=(40, 5))
    >>> copies = find_copies(np.vstack([rows, rows[:2] + 1e-3]))
    >>> copies[:3].tolist(), copies[-2:].tolist()
    ([0, 1, 2], [0, 1])
    """
    dense, sparse = split_features(features)
    # The same table has the same copies, whatever the seed of the fit.
    rng = np.random.default_rng(0)
    equal = row_codes(dense, sparse)
    firsts = np.unique(equal, return_index=True)[1]
    columns = column_codes(dense)
    every = columns if sparse is None else [*columns, pd.factorize(sparse_hashes(sparse))[0]]
    if getattr(features, "discrete", False) and len(every) <= _FEW_CATEGORIES:
        return np.arange(len(dense))
    if repeats_by_chance(every, firsts, rng):
        equal = np.arange(len(dense))
    most = np.clip(_PATTERN_SHARE * len(dense), *_PATTERN_ROWS)
    if not any_size:
        equal = _dissolved(equal, np.bincount(equal)[equal] > most, np.arange(len(dense)))

    edited, restamped = edited_pairs(columns, dense, rng), restamped_pairs(columns, rng)
    pairs = np.hstack([edited, restamped, firsts[jittered_pairs(dense, firsts, rng)]])
    if sparse is not None:
        # Rows with equal dense columns can still hold different words or rare categories.
        pairs = pairs[:, _share_most(sparse, pairs)] if pairs.size else pairs
        distinct = (sparse, dense) if len(firsts) == len(dense) else (sparse[firsts], dense[firsts])
        pairs = np.hstack([pairs, firsts[reworded_pairs(*distinct, rng)]])
    near = _components(equal[pairs], equal.max() + 1)[equal]
    refused = np.bincount(near)[near] > most
    if labels is not None:
        refused |= _holds_most_of_a_class(near, labels)
    return _dissolved(near, refused, equal)


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes under which rows stay together if they share either given code."""
    offset = first.max() + 1
    return _components(np.stack([first, offset + second]), offset + second.max() + 1)[first]


def _components(pairs: np.ndarray, size: int) -> np.ndarray:
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def _dissolved(codes: np.ndarray, where: np.ndarray, finer: np.ndarray) -> np.ndarray:
    return pd.factorize(np.where(where, -1 - finer, codes))[0]


def _share_most(sparse: Any, pairs: np.ndarray) -> np.ndarray:
    """Whether each pair's sparse rows have a cosine of at least a half, or are both empty."""
    return 4 * paired_products(sparse, pairs) >= squared_lengths(sparse)[pairs].sum(axis=0)


def _holds_most_of_a_class(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, whether its set has over half of some label's rows, and three or more."""
    cells = pd.factorize(codes.astype(np.int64) * (labels.max() + 1) + labels)[0]
    together = np.bincount(cells)[cells]
    return np.isin(codes, codes[(together > 2) & (2 * together > np.bincount(labels)[labels])])
