"""The recommended method: peer loss, on labels that the run corrects as it learns their noise."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from peerjax import losses
from peerjax.methods._method import Batch, Method, Task, Update

# The counts remember about this many rows of each class, and at least two batches.
_ROWS_A_CLASS, _FASTEST_FORGETTING = 100, 0.5
# A row is counted for the classes in proportion to this power of its prediction. At 1, a model
# that has learned the noisy posterior would see each class's mistakes as overlap.
_COUNT_POWER = 4.0
# The share of uniform noise mixed into the rates, so that no label rules a class out.
_SMOOTHING = 0.02
# The peer term stops pushing a class down at this multiple of a uniform guess. That bounds it.
_PEER_FLOOR = 0.2
# However much of a label looks like noise, its class is expected to keep this share of it.
_LEAST_KEPT = 0.05
# A class may take this multiple of its own label's share from the other labels, and no more.
_RATION = 1.25
# A model whose confidence is below this share of its agreement with the labels has hardly begun
# to fit them, and correcting them would stall it.
_READY_CONFIDENCE = 0.6
# Running means cover about 20 steps.
_MOMENTUM = 0.95


class _State(NamedTuple):
    counts: jax.Array  # [class, label]; every row counts once
    sure_counts: jax.Array  # the same, but a row counts only as far as the model is sure of it
    confidence: jax.Array
    agreement: jax.Array
    taken: jax.Array  # the share of the rows that each class would take from other labels


@dataclasses.dataclass(frozen=True)
class Peer(Method):
    """Peer loss that is stable with many classes, handles pair flips and needs no rates.

    With `p` the prediction and `π` the shares of the labels, a row costs

        -Σ_a t[a]·ln p[a]  +  α·Σ_b π[b]·ln(p[b] + floor)

    The second term is the expected peer term: the loss against another row's label, subtracted.
    The target `t` moves from the label towards the posterior `p[a]^γ · T[a, label]`, where `T`
    comes from running counts of the labels on confident predictions. Before that, `p` is set
    against the predictions for the other rows, so a class that they are losing wins rows back.
    What a class takes from other labels is rationed, so that none can swallow the rest.
    Both changes to cross-entropy wait while the model is far less confident than it is right.

    Its state is two `[K, K]` tables, so it needs no row numbers.

    Attributes:
        alpha: α, the weight of the peer term.
        trust: The posterior's final share of the target; the label keeps the rest.
        sharpness: γ.
        warm_up: The share of the run that is plain cross-entropy.
        full_at: The share of the run by which α and the trust have risen to their values.

    >>> method = Peer()
    >>> state = method.init(Task(rows=0, classes=3))
    >>> batch = Batch(labels=jnp.array([0, 1, 2]), rows=None, step=0, steps=100)
    >>> loss, state, metrics = method.update(state, jnp.zeros((3, 3)), batch)
    >>> round(float(loss), 4)
    1.0986
    """

    alpha: float = 0.3
    trust: float = 0.9
    sharpness: float = 2.0
    warm_up: float = 0.15
    full_at: float = 0.5

    def init(self, task: Task) -> _State:
        identity = jnp.eye(task.classes)
        return _State(identity, 0 * identity, jnp.zeros(()), jnp.zeros(()), 0 * identity[0])

    def update(self, state: _State, logits: jax.Array, batch: Batch) -> Update:
        classes, log_chances = len(state.counts), losses.log_probabilities(logits)
        seen, is_label = jax.lax.stop_gradient(log_chances), jax.nn.one_hot(batch.labels, classes)
        belief = seen + jnp.log(_balance(state.counts))
        state = _observe(state, seen, belief, is_label, batch)

        sure = state.sure_counts + jnp.eye(classes)
        rates = (1 - _SMOOTHING) * sure / sure.sum(axis=1, keepdims=True) + _SMOOTHING / classes
        posterior = jax.nn.softmax(self.sharpness * belief + jnp.log(rates).T[batch.labels])
        shares = _label_shares(state.counts)
        moved = posterior * (1 - is_label)
        taken = _MOMENTUM * state.taken + (1 - _MOMENTUM) * jax.vmap(batch.mean, 1)(moved)
        moved *= _RATION * shares / jnp.maximum(taken, _RATION * shares)
        ready = state.confidence / jnp.maximum(
            _READY_CONFIDENCE * state.agreement, state.confidence
        )
        ramp = batch.ramp(self.warm_up, self.full_at) * ready**2
        target = is_label + ramp * self.trust * (moved - is_label * moved.sum(axis=1)[:, None])
        own = -(target * jnp.where(target > 0, log_chances, 0)).sum(axis=1)
        floored = jnp.log(jnp.exp(log_chances) + _PEER_FLOOR / classes)
        peer = -(floored * shares).sum(axis=1)
        state, doubt = state._replace(taken=taken), batch.mean(moved.sum(axis=1))
        return batch.mean(own - ramp * self.alpha * peer), state, {"doubted": doubt}


def _observe(
    state: _State, log_chances: jax.Array, belief: jax.Array, is_label: jax.Array, batch: Batch
) -> _State:
    """Adds a batch to the running counts and means."""
    rows, classes = is_label.shape
    weights = jnp.ones(rows) if batch.weights is None else batch.weights / batch.weights.mean()
    counted = jax.nn.softmax(_COUNT_POWER * belief) * weights[:, None]
    top = jnp.exp(log_chances.max(axis=1))
    kept = 1 - min(_FASTEST_FORGETTING, rows / (_ROWS_A_CLASS * classes))
    return _State(
        kept * state.counts + counted.T @ is_label,
        kept * state.sure_counts + (counted * top[:, None] ** _COUNT_POWER).T @ is_label,
        _MOMENTUM * state.confidence + batch.mean(top),
        _MOMENTUM * state.agreement + batch.mean(log_chances.argmax(axis=1) == batch.labels),
        state.taken,
    )


def _label_shares(counts: jax.Array) -> jax.Array:
    totals = counts.sum(axis=0) + 1
    return totals / totals.sum()


def _balance(counts: jax.Array) -> jax.Array:
    """Each class's expected share of the predictions over its present one.

    A label's share overstates a rare class, by the flips that reach it from every other class
    alike (Liu & Guo's Lemma 3). Those are taken off first. They are measured by a mean of square
    roots, which overlooks the few classes that have swallowed a lost class's rows.
    """
    if len(counts) == 2:  # One other class cannot tell the two cases apart.
        return jnp.ones(2)
    rows = counts.sum(axis=1, keepdims=True) + 1e-3 * _ROWS_A_CLASS
    others = rows * (1 - jnp.eye(len(counts)))
    uniform_flips = jnp.square((others * jnp.sqrt(counts / rows)).sum(axis=0) / others.sum(axis=0))
    shares = _label_shares(counts)
    expected = jnp.maximum(shares - uniform_flips, _LEAST_KEPT * shares)
    return (expected / expected.sum()) / (rows[:, 0] / rows.sum())
