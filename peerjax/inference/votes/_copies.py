"""Pairs of annotators who agree more often than two independent ones could."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, pdtr

from peerjax.inference.votes._model import Crowd
from peerjax.inference.votes._types import LEAST_CHANCE, Shape, Votes

# Fewer equal answers cannot tell a copy from luck.
_LEAST_AGREED = 15
# A copy disagrees at most this often, as a share of what is expected, and the shortfall must be
# this unlikely by chance in the whole crowd.
_RARELY, _UNLIKELY = 0.35, 0.01
# It takes two further opinions to tell two copies from two experts, by this much in log-likelihood.
# Without them, a copy must be all but exact.
_CLEARLY_BETTER, _HARDLY_EVER = 5.0, 0.05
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
    busy = sizes[votes.annotator] >= _LEAST_AGREED
    pairs = np.square(np.bincount(votes.item[busy]), dtype=float).sum()
    if pairs > _MOST_PAIRS:
        busy &= (np.random.default_rng(0).random(shape.items) < _MOST_PAIRS / pairs)[votes.item]
    item, who, label = (part[busy] for part in votes[:3])
    answered = _incidence(who, item.astype(np.int64) * shape.classes + label, shape.annotators)
    agreed = answered @ answered.T
    agreed.data[agreed.data < _LEAST_AGREED] = 0
    agreed.eliminate_zeros()
    agreed = agreed.tocoo()
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    ordered = rank[agreed.row] < rank[agreed.col]
    kept, twin, same = agreed.row[ordered], agreed.col[ordered], agreed.data[ordered]
    if not len(kept):
        return Pairs(kept, twin, _UNLIKELY)

    seen = _incidence(who, item, shape.annotators)
    rows, place = np.unique(kept, return_inverse=True)
    shared = seen[rows] @ seen.T
    shared.sort_indices()
    both = shared[place, twin]
    differ = both - same
    met = seen @ (seen.sum(axis=0) - 1)
    clashed = met - answered @ (answered.sum(axis=0) - 1)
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
    votes: Votes, pairs: Pairs, partner: np.ndarray, apart: Crowd, together: Crowd
) -> np.ndarray:
    """Whether each pair shares its mistakes, rather than making hardly any.

    `apart` was fitted without the twins' votes on the shared items. `together` was fitted with
    them, so it takes each pair for experts. A copy disagrees less than an independent annotator
    like the kept one would, and the other annotators' votes are better predicted by `apart`.
    """
    theirs = np.flatnonzero(partner >= 0)
    item, who, label = (part[partner[theirs]] for part in votes[:3])
    rest = Votes(*(part[partner < 0] for part in votes))

    def others_given_kept(crowd: Crowd) -> np.ndarray:
        shares, sums = crowd.posterior.mean(axis=0), np.zeros_like(crowd.posterior)
        columns = crowd.confusion[rest.annotator, :, rest.label] + LEAST_CHANCE
        np.add.at(sums, rest.item, np.log(columns))
        kept = (crowd.confusion[who, :, label] + LEAST_CHANCE) @ shares
        return logsumexp(sums[item], axis=1, b=shares) - np.log(kept)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(votes.annotator[theirs], values, len(apart.confusion))[pairs.twin]

    differ = total(label != votes.label[theirs])
    expected = total(1 - (apart.posterior[item] * apart.confusion[who, :, label]).sum(axis=1))
    witnessed = total(np.where(np.bincount(rest.item)[item] > 2, 1, -1)) > 0
    fallible = total(others_given_kept(apart) - others_given_kept(together)) > _CLEARLY_BETTER
    exact = differ <= _HARDLY_EVER * expected
    return _too_few(differ, expected, pairs.level) & np.where(witnessed, fallible, exact)


def _incidence(who: np.ndarray, key: np.ndarray, annotators: int) -> sparse.csr_array:
    """1 where an annotator has a key."""
    size = (annotators, key.max(initial=0) + 1)
    return sparse.csr_array((np.ones(len(who), np.int32), (who, key)), size)


def _too_few(found: np.ndarray, expected: np.ndarray, level: float) -> np.ndarray:
    return (found <= _RARELY * expected) & (pdtr(found, expected) < level)
