"""Dawid and Skene's model of annotators, with each one's matrix shrunk towards the crowd's.

Annotator `a` answers `l` on an item of true class `c` with chance `confusion[a, c, l]`. Before
their own votes are counted, that matrix is expected to be the crowd's, sharpened and tilted:

    expected[a, c] = softmax(skill[a] · log pooled[c] + lean[a])

Skill 1 is typical, 0 is guessing and a negative skill inverts. `lean` is a taste for some answers.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax.inference.votes._types import LEAST_CHANCE, Array, Shape, Votes

# Standard deviations of the priors: a guesser is two of them from the typical skill, and an
# annotator who gives some answer twice as readily as others do is one from no lean.
_SKILL_SPREAD, _LEAN_SPREAD = 0.5, 0.7
# The expected matrix counts as K²/4 imagined votes in each row, but never as more than this.
_MOST_IMAGINED = 50.0
# A few votes can bend the consensus to fit whatever matrix they suggest. So an annotator with n
# votes gets this many more imagined ones over n, shared among the rows.
_NEWCOMER = 600.0
# A class is at most this many times as common as the votes for it. Otherwise a mistyped label
# would become the class of every hard item.
_MOST_OVERLOOKED = 3.0
# Longer Newton steps overshoot. The leans move together, so each takes half of its own step.
_LONGEST_STEP, _LEAN_DAMPING = 0.5, 0.5
# The fit has settled once an item's posterior moves by less than this in a round, on average.
_SETTLED = 3e-4


class Crowd(NamedTuple):
    """A fitted model of the annotators.

    Attributes:
        posterior: `[items, K]`, the chance of each true class.
        log_likelihood: `[items, K]`, of an item's votes given each true class.
        confusion: `[annotators, K, K]`. Rows are true classes.
        support: `[annotators, K]`, the real and imagined votes behind each of those rows.
        pooled: `[K, K]`, the matrix of a typical vote.
        rounds: How many rounds the fit took.
    """

    posterior: Array
    log_likelihood: Array
    confusion: Array
    support: Array
    pooled: Array
    rounds: Array


class _State(NamedTuple):
    crowd: Crowd
    skill: jax.Array
    lean: jax.Array
    moved: jax.Array


@functools.partial(jax.jit, static_argnames="shape")
def fit_crowd(
    votes: Votes,
    shape: Shape,
    *,
    evidence: ArrayLike | None = None,
    pooled: ArrayLike | None = None,
    teach: ArrayLike | None = None,
    spread: ArrayLike = 1.0,
    most_rounds: ArrayLike = 60,
) -> Crowd:
    """Fits the model by expectation-maximisation, in time and memory linear in votes × classes.

    Args:
        evidence: `[items, K]`, the likelihood of whatever else is known of each item's class.
        pooled: The crowd's matrix, if the votes cannot identify it, as with one vote an item.
            The class shares are then not learnt either: `evidence` is each item's whole prior.
        teach: `[items]`, how much each item counts in learning the matrices. Every item gets a
            posterior regardless. `vmap` over it for folds or bootstrap resamples.
        spread: How much annotators may differ from the crowd, as a positive multiple of the usual.
        most_rounds: Stops a fit that has not settled.

    >>> item, annotator = jnp.repeat(jnp.arange(4), 3), jnp.tile(jnp.arange(3), 4)
    >>> label = jnp.array([0, 0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1])
    >>> crowd = fit_crowd(Votes(item, annotator, label, jnp.ones(12)), Shape(4, 3, 2))
    >>> crowd.posterior.argmax(axis=1).tolist()
    [0, 0, 1, 1]
    """
    classes = shape.classes
    known = jnp.zeros((1, classes)) if evidence is None else jnp.log(jnp.asarray(evidence))
    tallies = jnp.zeros((shape.items, classes)).at[votes.item, votes.label].add(votes.weight)
    counted = (tallies.sum(axis=1) > 0) * (1.0 if teach is None else jnp.asarray(teach))
    lesson = votes.weight * counted[votes.item]
    largest = (
        _MOST_OVERLOOKED * counted.sum() * (tallies.sum(axis=0) + LEAST_CHANCE) / tallies.sum()
    )
    anchor = None if pooled is None else jnp.asarray(pooled, float)

    def step(state: _State) -> _State:
        before = state.crowd.posterior
        counts = confusion_counts(votes, shape, lesson[:, None] * before[votes.item])
        typical = _pool(counts) if anchor is None else anchor
        skill, lean, counts = _shrink(counts, typical, state.skill, state.lean, spread)
        support = counts.sum(axis=2)
        confusion = counts / support[..., None]
        log_likelihood = _log_likelihood(votes, shape, confusion)
        log_shares = jnp.log(jnp.minimum(counted @ before + 1, largest)) if anchor is None else 0
        after = jax.nn.softmax(log_shares + known + log_likelihood)
        moved = counted @ jnp.abs(after - before).sum(axis=1) / counted.sum()
        crowd = Crowd(after, log_likelihood, confusion, support, typical, state.crowd.rounds + 1)
        return _State(crowd, skill, lean, moved)

    def unsettled(state: _State) -> jax.Array:
        return (state.moved > _SETTLED) & (state.crowd.rounds < most_rounds)

    matrices = jnp.zeros((shape.annotators, classes, classes))
    if anchor is None:
        start = jax.nn.softmax(known + jnp.log(tallies + LEAST_CHANCE))
    else:
        start = jax.nn.softmax(known + _log_likelihood(votes, shape, matrices + anchor))
    crowd = Crowd(start, 0 * start, matrices, matrices[:, 0], matrices[0], jnp.array(0))
    skill, lean = jnp.ones(shape.annotators), jnp.zeros((shape.annotators, classes))
    return jax.lax.while_loop(unsettled, step, _State(crowd, skill, lean, jnp.array(1.0))).crowd


def confusion_counts(votes: Votes, shape: Shape, values: jax.Array) -> jax.Array:
    """Sums `[votes, K]` values into `[annotators, K, label given]`."""
    cells = votes.annotator * shape.classes + votes.label
    sums = jax.ops.segment_sum(values, cells, shape.annotators * shape.classes)
    return sums.reshape(shape.annotators, shape.classes, shape.classes).swapaxes(1, 2)


def vote_log_likelihoods(votes: Votes, confusion: jax.Array) -> jax.Array:
    """`[votes, K]`: the log of the column of its annotator's matrix that each vote picks."""
    classes = confusion.shape[-1]
    columns = jnp.log(confusion + LEAST_CHANCE).swapaxes(1, 2).reshape(-1, classes)
    return columns[votes.annotator * classes + votes.label]


def _log_likelihood(votes: Votes, shape: Shape, confusion: jax.Array) -> jax.Array:
    each = votes.weight[:, None] * vote_log_likelihoods(votes, confusion)
    return jax.ops.segment_sum(each, votes.item, shape.items)


def _pool(counts: jax.Array) -> jax.Array:
    """The crowd's matrix. Each row gets K/2 imagined votes whose mistakes fall evenly."""
    total, identity = counts.sum(axis=0), jnp.eye(counts.shape[-1])
    right = (jnp.trace(total) + 2) / (total.sum() + 3)
    total += len(total) / 2 * jnp.where(identity, right, (1 - right) / (len(total) - 1))
    return total / total.sum(axis=1, keepdims=True)


def _shrink(
    counts: jax.Array, pooled: jax.Array, skill: jax.Array, lean: jax.Array, spread: ArrayLike
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """A Newton step for each annotator's skill and lean, then their counts with imagined votes."""
    classes, totals = len(pooled), counts.sum(axis=2, keepdims=True)
    logits = jnp.log(pooled + LEAST_CHANCE)

    def expected(skill: jax.Array, lean: jax.Array) -> jax.Array:
        return jax.nn.softmax(skill[:, None, None] * logits + lean[:, None], where=pooled > 0)

    def newton(slope: jax.Array, curve: jax.Array, off: jax.Array, usual: float) -> jax.Array:
        precision = 1 / jnp.square(usual * jnp.asarray(spread))
        return (slope - precision * off) / (curve + precision)

    chances = expected(skill, lean)
    centred = logits - (chances * logits).sum(axis=2, keepdims=True)
    slope, curve = (counts * centred).sum((1, 2)), (totals * chances * centred**2).sum((1, 2))
    change = newton(slope, curve, skill - 1, _SKILL_SPREAD)
    skill += jnp.clip(change, -_LONGEST_STEP, _LONGEST_STEP)

    chances = expected(skill, lean)
    slope, curve = (counts - totals * chances).sum(1), (totals * chances * (1 - chances)).sum(1)
    change = _LEAN_DAMPING * newton(slope, curve, lean, _LEAN_SPREAD)
    lean += jnp.clip(change, -_LONGEST_STEP, _LONGEST_STEP)

    newcomer = _NEWCOMER / (classes * jnp.maximum(totals.sum(axis=1, keepdims=True), 1))
    imagined = (min(classes**2 / 4, _MOST_IMAGINED) + newcomer) / jnp.square(spread)
    return skill, lean, counts + imagined * expected(skill, lean)
