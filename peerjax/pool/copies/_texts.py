"""Near-identical texts, proposed by min-hashing their n-grams and confirmed by their cosine."""

from typing import Any

import numpy as np

from peerjax.pool.copies._cells import first_with, unique_pairs

# About one word changed in eight.
_COSINE = 0.8
# Texts are proposed if they share their least n-gram under two neighbouring orders of these.
_ORDERS = 10
# The other columns must be alike too: this share of the mean squared distance between two rows.
_DENSE_SHARE = 0.25
_BLOCK_PAIRS = 8192


def reworded_pairs(sparse: Any, dense: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`[2, pairs]` of rows with nearly the same texts, and much the same other columns."""
    # A category's indicator is exactly 1, whereas a text's n-grams share a length of 1.
    is_gram = np.zeros(sparse.shape[1], bool)
    is_gram[sparse.indices[sparse.data < 1]] = True
    grams = sparse if is_gram[sparse.indices].all() else sparse[:, is_gram]
    rows = np.flatnonzero(np.diff(grams.indptr))
    if len(rows) < 2:
        return np.empty((2, 0), int)
    # Rare n-grams tend to come first, so that unrelated texts seldom meet.
    counts = np.bincount(grams.indices, minlength=grams.shape[1])
    rarity = np.square(np.log((1 + len(rows)) / (1 + counts)) + 1)
    least = []
    for _ in range(_ORDERS):
        rank = np.argsort(rng.exponential(size=len(rarity)) / rarity).argsort().astype(np.int32)
        least.append(np.minimum.reduceat(rank[grams.indices], grams.indptr[rows]).astype(np.int64))
    keys = np.array(least) * len(rarity) + np.roll(least, 1, axis=0)
    pairs = unique_pairs(np.hstack([np.stack([rows[first_with(key)], rows]) for key in keys]))

    lengths = np.sqrt((grams * grams).sum(axis=1))
    reach = _DENSE_SHARE * 2 * dense.var(axis=0).sum()
    kept = []
    for first, second in np.array_split(pairs, 1 + pairs.shape[1] // _BLOCK_PAIRS, axis=1):
        apart = np.square(dense[first] - dense[second])
        # One column may differ freely, as a date of entry does.
        close = apart.sum(axis=1) - apart.max(axis=1) <= reach
        first, second = first[close], second[close]
        cosine = (grams[first] * grams[second]).sum(axis=1) / (lengths[first] * lengths[second])
        kept.append(np.stack([first, second])[:, cosine >= _COSINE])
    return np.hstack(kept)
