"""The rows that the pool learns from, and which of them must be held out together."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from peerjax.inference import score_columns
from peerjax.inference.limits import MANY_CLASSES
from peerjax.pool._scorers import split_features
from peerjax.pool.copies import find_copies, join_groups
from peerjax.pool.limits import MAX_POOL_ROWS, MIN_ROWS

FOLDS = 5
# Linear members and networks see this many principal directions. Very many classes need more.
_MAX_DIRECTIONS, _MAX_DIRECTIONS_FOR_MANY = 256, 1024
_DIRECTION_ROWS = 20_000
# Beyond this many columns, a randomised decomposition is quicker than the exact one.
_EXACT_COLUMNS = 1024
# `MAX_POOL_ROWS` is for at most this many classes and columns, and falls in proportion with more.
_FULL_CLASSES, _FULL_COLUMNS = 10, 500
# The classes alone never cut the rows to less than this share of it, or too few would be left each.
_LEAST_SHARE = 0.125
# In thinning a table, a group is kept or dropped whole unless it is over this share of the rows.
_WHOLE_SHARE = 0.01


@dataclasses.dataclass(frozen=True)
class Sample:
    """Encoded rows with noisy labels `0..classes-1`.

    Attributes:
        weights: Positive, with mean 1.
        groups: Codes from 0; a group is always held out whole.
        folds: `0..FOLDS-1`, constant within a group.
        single: One row of each set of duplicates.
        distinct: The rows that count as evidence: those, resampled in proportion to their weights.
        directions: The leading principal directions of the features, as columns.
        sparse: The rows' n-grams and many-valued categories, if they have any.
        has_checks: Whether some rows are checked, so that the ridges will be refitted often.
    """

    features: np.ndarray
    labels: np.ndarray
    classes: int
    weights: np.ndarray
    groups: np.ndarray
    folds: np.ndarray
    single: np.ndarray
    distinct: np.ndarray
    directions: np.ndarray
    sparse: Any = None
    has_checks: bool = False

    @classmethod
    def build(
        cls,
        encoded: Any,
        labels: np.ndarray,
        classes: int,
        weights: np.ndarray,
        groups: np.ndarray,
        copies: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        features, sparse = split_features(encoded)
        groups = pd.factorize(groups)[0]
        order = rng.permutation(len(labels))
        single = np.sort(order[np.unique(copies[order], return_index=True)[1]])
        # Duplicates or light weights must not make a label vanish.
        firsts = np.unique(labels, return_index=True)[1]
        single, distinct = (
            np.append(rows, firsts[~np.isin(labels[firsts], labels[rows])])
            for rows in (single, _resampled(single, weights[single]))
        )
        folds = deal(groups, labels, rng)
        weights = (weights / weights.mean()).astype(np.float32)
        directions = _principal_directions(features[order[:_DIRECTION_ROWS]], classes, rng)
        return cls(
            features, labels, classes, weights, groups, folds, single, distinct, directions, sparse
        )

    def targets(self, probabilities: np.ndarray | None = None) -> np.ndarray:
        """What members regress on: the labels or else `probabilities`, as `score_columns`."""
        if probabilities is None:
            probabilities = self.labels[:, None] == np.arange(self.classes)
        return score_columns(probabilities).astype(np.float32)


def draw_sample(
    features: Any,
    labels: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    rng: np.random.Generator,
    copies: np.ndarray | None = None,
    keep: np.ndarray | None = None,
    classes: int = 0,
) -> tuple[np.ndarray, Sample]:
    """The numbers of the rows that the pool learns from, and those rows.

    That is every row of positive weight or, from a very large table, randomly chosen groups
    and the rows `keep`. `features` is an `Encoded` or an array. `copies` is `find_copies` of it.
    """
    rows, classes = np.flatnonzero(weights), max(classes, labels.max() + 1)
    if len(np.unique(labels[rows])) < 2:
        raise ValueError("The rows of positive weight hold only one class; at least 2 are needed.")
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"Too few rows: found {len(rows)} sample(s), and at least {MIN_ROWS} are needed."
        )
    if groups is not None and len(np.unique(groups[rows])) < 2:
        raise ValueError("groups must hold at least 2 groups, so that one can be held out.")
    copies = find_copies(features, labels) if copies is None else copies
    together = copies if groups is None else join_groups(groups, copies)
    if groups is not None and np.bincount(together).max() > max(
        np.bincount(groups).max(), len(groups) / 2
    ):
        together = groups  # Shared rows chain most groups together, so they are not mere copies.
    by_columns = _FULL_COLUMNS / split_features(features)[0].shape[1]
    most = int(MAX_POOL_ROWS * min(1, max(_FULL_CLASSES / classes, _LEAST_SHARE), by_columns))
    if len(rows) > most:
        turn = rng.random(together.max() + 1)[together]
        # Large groups are thinned instead, so that all of them stay represented.
        turn = np.where(
            np.bincount(together)[together] > _WHOLE_SHARE * most, rng.random(len(turn)), turn
        )
        turn[rows[np.unique(labels[rows], return_index=True)[1]]] = 0
        if keep is not None:
            turn[keep] = 0
        rows = np.sort(rows[np.argsort(turn[rows], kind="stable")[:most]])
    chosen = features if len(rows) == len(features) else features[rows]
    sample = Sample.build(
        chosen, labels[rows], int(classes), weights[rows], together[rows], copies[rows], rng
    )
    return rows, dataclasses.replace(sample, has_checks=keep is not None and bool(keep.any()))


def deal(
    groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator, folds: int = FOLDS
) -> np.ndarray:
    """Deals whole groups to random folds that are about even in size and in classes."""
    sizes = np.bincount(groups)
    label = np.empty(len(sizes), int)
    label[groups] = labels
    order = np.lexsort((rng.random(len(sizes)), np.log2(sizes).astype(int), label))
    fold = np.empty(len(sizes), int)
    fold[order] = (np.arange(len(sizes)) + rng.integers(folds)) % folds
    return fold[groups]


def _resampled(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A systematic sample of Kish's effective size; with equal weights, the rows themselves."""
    size = round(weights.sum() ** 2 / np.square(weights).sum())
    points = (np.arange(size) + 0.5) / size * weights.sum()
    return rows[np.searchsorted(np.cumsum(weights), points)]


def _principal_directions(
    features: np.ndarray, classes: int, rng: np.random.Generator
) -> np.ndarray:
    centred, columns = features - features.mean(axis=0), features.shape[1]
    count = _MAX_DIRECTIONS_FOR_MANY if classes > MANY_CLASSES else _MAX_DIRECTIONS
    count = columns if columns <= count else min(count, len(centred))
    if columns <= _EXACT_COLUMNS:
        vectors = np.linalg.eigh((centred.T @ centred).astype(float))[1][:, ::-1][:, :count]
    else:
        vectors = randomized_svd(centred, count, n_iter=3, random_state=rng.integers(2**31))[2].T
    return np.ascontiguousarray(vectors, np.float32)
