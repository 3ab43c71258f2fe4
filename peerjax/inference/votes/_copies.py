"""Pairs of annotators who agree more often than two independent ones could."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import pdtr

from peerjax.inference.votes._types import Shape, Votes

# Fewer shared items cannot tell a copy from luck.
_LEAST_SHARED = 20
# A copy disagrees at most this often, as a share of what is expected, and the shortfall must be
# this unlikely by chance in the whole crowd.
_RARELY, _UNLIKELY = 0.35, 0.01
# Pairs of votes on one item. Beyond this many, a random share of the items is searched.
_MOST_PAIRS = 30_000_000


class Pairs(NamedTuple):
    """`kept` has at least as many votes as `twin`. `level` is the test's level for one pair."""

    kept: np.ndarray
    twin: np.ndarray
    level: float


def suspects(votes: Votes, shape: Shape) -> Pairs:
    """Pairs that disagree with each other far less than either does with anyone else.

    Two experts in a poor crowd do so too, which `is_copy` tells apart. No twin is listed twice.
    """
    sizes = np.bincount(votes.annotator, minlength=shape.annotators)
    busy = sizes[votes.annotator] >= _LEAST_SHARED
    pairs = np.square(np.bincount(votes.item[busy]), dtype=float).sum()
    if pairs > _MOST_PAIRS:
        busy &= (np.random.default_rng(0).random(shape.items) < _MOST_PAIRS / pairs)[votes.item]
    item, who, label = (part[busy] for part in votes[:3])
    shared = _together(who, item, shape.annotators).tocoo()
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    enough = (shared.data >= _LEAST_SHARED) & (rank[shared.row] < rank[shared.col])
    kept, twin, both = shared.row[enough], shared.col[enough], shared.data[enough]
    if not len(kept):
        return Pairs(kept, twin, _UNLIKELY)

    agreed = _together(who, item.astype(np.int64) * shape.classes + label, shape.annotators)
    differ = both - agreed[kept, twin]
    met = shared.sum(axis=1) - shared.diagonal()
    clashed = shared.sum(axis=1) - agreed.sum(axis=1)
    rates = [(clashed[one] - differ) / np.maximum(met[one] - both, 1) for one in (kept, twin)]
    # Two people who nearly always give one answer agree without copying.
    answers = np.zeros((shape.annotators, shape.classes))
    np.add.at(answers, (votes.annotator, votes.label), 1 / sizes[votes.annotator])
    by_chance = 1 - (answers[kept] * answers[twin]).sum(axis=1)
    level = _UNLIKELY / len(kept)
    found = np.flatnonzero(_too_few(differ, both * np.min([*rates, by_chance], axis=0), level))
    found = found[np.argsort(rank[kept[found]], kind="stable")]
    found = found[np.unique(twin[found], return_index=True)[1]]
    return Pairs(kept[found], twin[found], level)


def partners(votes: Votes, shape: Shape, pairs: Pairs) -> np.ndarray:
    """For each vote by a twin, the position of the kept annotator's vote on that item, else -1."""
    kept = np.full(shape.annotators, -1)
    kept[pairs.twin] = pairs.kept
    places = sparse.csr_array(
        (np.arange(1, len(votes.item) + 1), (votes.annotator, votes.item)),
        (shape.annotators, shape.items),
    )
    found = np.full(len(votes.item), -1)
    if (theirs := np.flatnonzero(kept[votes.annotator] >= 0)).size:
        found[theirs] = places[kept[votes.annotator[theirs]], votes.item[theirs]] - 1
    return found


def is_copy(
    votes: Votes, pairs: Pairs, partner: np.ndarray, posterior: np.ndarray, confusion: np.ndarray
) -> np.ndarray:
    """Whether each twin disagrees less than an independent annotator just like the kept one would.

    `posterior` and `confusion` come from a fit without the twins' votes on the shared items.
    """
    theirs = np.flatnonzero(partner >= 0)
    item, who, label = (part[partner[theirs]] for part in votes[:3])
    would_differ = 1 - (posterior[item] * confusion[who, :, label]).sum(axis=1)
    differ, expected = (
        np.bincount(votes.annotator[theirs], values, len(confusion))[pairs.twin]
        for values in (label != votes.label[theirs], would_differ)
    )
    return _too_few(differ, expected, pairs.level)


def _together(who: np.ndarray, key: np.ndarray, annotators: int) -> sparse.csr_array:
    """How many keys each two annotators share."""
    size = (annotators, key.max(initial=0) + 1)
    has = sparse.csr_array((np.ones(len(who), np.int32), (who, key)), size)
    return has @ has.T


def _too_few(found: np.ndarray, expected: np.ndarray, level: float) -> np.ndarray:
    return (found <= _RARELY * expected) & (pdtr(found, expected) < level)
