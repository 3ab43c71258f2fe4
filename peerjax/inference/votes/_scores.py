"""Peer prediction on sparse votes: each vote is scored against what everyone else implies."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from peerjax.inference.votes._model import confusion_counts
from peerjax.inference.votes._types import Array, Shape, Votes
from peerjax.theory import delta_matrix


class PeerScores(NamedTuple):
    """One value per annotator, NaN for one with no vote.

    Attributes:
        score: The mean correlated agreement score: agreement with the reference on the same item,
            less agreement on unrelated items. Constant and random answers earn 0 on average.
        error: Its standard deviation if the answers had nothing to do with the items.
        joint: `[annotators, K, K]`, the share of votes with each answer (rows) and reference.
    """

    score: Array
    error: Array
    joint: Array


@functools.partial(jax.jit, static_argnames="shape")
def peer_scores(votes: Votes, shape: Shape, references: jax.Array) -> PeerScores:
    """The mean of `theory.correlated_agreement`, with the identity as its sign matrix.

    The peers are averaged out rather than drawn. `references` is `[votes, K]`: a distribution over
    the class of each vote's item, formed without that vote.

    >>> truth, always = jnp.array([0, 0, 1, 1]), jnp.zeros(4, int)
    >>> who, item = jnp.repeat(jnp.arange(2), 4), jnp.tile(jnp.arange(4), 2)
    >>> votes = Votes(item, who, jnp.concatenate([truth, always]), jnp.ones(8))
    >>> scores = peer_scores(votes, Shape(4, 2, 2), jnp.eye(2)[truth][item]).score
    >>> [round(score, 3) for score in scores.tolist()]
    [0.667, 0.0]
    """
    counts = confusion_counts(votes, shape, votes.weight[:, None] * references).swapaxes(1, 2)
    size = counts.sum(axis=(1, 2))
    joint = counts / size[:, None, None]
    # Peers are items other than the scored one, which leaves n - 1 of them.
    others = jnp.maximum(size - 1, 1)
    score = jnp.trace(jax.vmap(delta_matrix)(joint), axis1=1, axis2=2) * size / others

    answers = joint.sum(axis=2)[votes.annotator]
    centred = references - joint.sum(axis=1)[votes.annotator]
    spread = (answers * centred**2).sum(axis=1) - (answers * centred).sum(axis=1) ** 2
    spread = jnp.where(votes.weight > 0, votes.weight * spread, 0)
    variance = jax.ops.segment_sum(spread, votes.annotator, shape.annotators) * size / others
    return PeerScores(score, jnp.sqrt(jnp.maximum(variance, 0)) / others, joint)
