"""Whether the votes on an item have anything to do with each other.

A fitted model of the annotators cannot say, since it finds some structure in any votes.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtri

from peerjax.inference.votes._scores import PeerScores, peer_scores
from peerjax.inference.votes._types import Shape, Votes, padded
from peerjax.kappa import Z95

# In this share of unrelated crowds, someone stands out by luck.
_LUCK = 0.01
# Sums of scores move in steps of about one vote. A smaller spread or excess shows nothing.
_STEP = 1.0


def are_unrelated(votes: Votes, shape: Shape) -> bool:
    """Whether chance could explain the crowd's agreement, and each annotator's with the others.

    Disagreement beyond chance is a relation too. Constant answers leave nothing to test.
    """
    found, size = jax.device_get(_against_other_votes(*padded(votes, shape)))
    score, error = (np.nan_to_num(size * one) for one in (found.score, found.error))
    # Each pair of votes is in two scores, which doubles the variance of their sum.
    spread = np.sqrt(2 * error @ error)
    stands_out = abs(score) > ndtri(1 - _LUCK / 2 / shape.annotators) * error + _STEP
    return bool(spread > _STEP and abs(score.sum()) < Z95 * spread and not stands_out.any())


@functools.partial(jax.jit, static_argnames="shape")
def _against_other_votes(votes: Votes, shape: Shape) -> tuple[PeerScores, jax.Array]:
    """Peer scores against the plain shares of an item's other votes, and the votes in each."""
    own = votes.weight[:, None] * jax.nn.one_hot(votes.label, shape.classes)
    others = jax.ops.segment_sum(own, votes.item, shape.items)[votes.item] - own
    count = others.sum(axis=1)
    scored = votes._replace(weight=votes.weight * (count > 0))
    size = jax.ops.segment_sum(scored.weight, votes.annotator, shape.annotators)
    return peer_scores(scored, shape, others / jnp.where(count > 0, count, 1)[:, None]), size
