"""Baselines with state. Their schedules are shares of the run, where the papers count epochs."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from peerjax import losses
from peerjax._checks import as_rate
from peerjax._examples import ratio
from peerjax.methods._method import Batch, Method, Task, Update, table_by_row

# As in the authors' code, these keep each logarithm finite. For CORES² the floor also stops the
# regulariser's pull on a class that is already ruled out, without which it would diverge.
_ELR_MARGIN = 1e-4
_CORES_FLOOR = 1e-8


@dataclasses.dataclass(frozen=True)
class ELR(Method):
    """Early-learning regularisation (Liu et al., 2020): `CE + λ·ln(1 - p·t)`.

    Attributes:
        strength: λ.
        momentum: β in `t ← β·t + (1 - β)·p`, each row's running mean of its predictions.
    """

    strength: float = 3.0
    momentum: float = 0.7

    def init(self, task: Task) -> jax.Array:
        return table_by_row(task, "ELR")

    def update(self, state: jax.Array, logits: jax.Array, batch: Batch) -> Update:
        chances = jnp.exp(losses.log_probabilities(logits)).clip(_ELR_MARGIN, 1 - _ELR_MARGIN)
        seen = jax.lax.stop_gradient(chances / chances.sum(axis=1, keepdims=True))
        state = state.at[batch.rows].set(
            self.momentum * state[batch.rows] + (1 - self.momentum) * seen
        )
        # Reading the targets back lets XLA update the table in place, rather than copy it.
        agreement = (state[batch.rows] * chances).sum(axis=1)
        values = losses.logistic(logits, batch.labels) + self.strength * jnp.log1p(-agreement)
        return batch.mean(values), state, {}


@dataclasses.dataclass(frozen=True)
class CoTeaching(Method):
    """Co-teaching (Han et al., 2018): two networks, each trained on the other's small losses.

    Attributes:
        forget_rate: τ, the share of each batch that is dropped in the end. The paper sets it to
            the share of wrong labels; without knowing that, tune it.
        warm_up: The share of the run over which the dropped share rises from 0.
    """

    forget_rate: float = 0.3
    warm_up: float = 0.1
    networks: ClassVar[int] = 2

    def update(self, state: Any, logits: tuple[jax.Array, ...], batch: Batch) -> Update:
        values = jnp.stack([losses.logistic(one, batch.labels) for one in logits])
        present = jnp.ones(values.shape[1], bool) if batch.weights is None else batch.weights > 0
        share = 1 - as_rate("forget_rate", self.forget_rate) * batch.ramp(0.0, self.warm_up)
        ranks = jnp.where(present, values, jnp.inf).argsort(axis=1).argsort(axis=1)
        kept = ranks < share * present.sum()
        loss = batch.mean(values[0], kept[1]) + batch.mean(values[1], kept[0])
        return loss, state, {"kept": batch.mean(kept[0])}


@dataclasses.dataclass(frozen=True)
class CORES(Method):
    """The sample sieve of CORES² (Cheng et al., 2021): `CE(label) - β·Σ_b π[b]·CE(b)`.

    π holds the shares of the noisy labels seen so far. The sieve keeps a row while its label's
    cross-entropy is below the mean over all classes. The paper's optional second phase, consistency
    training on the rows sieved out, is not included.

    Attributes:
        strength: β. It rises from 0 between the shares `warm_up` and `full_at` of the run.
        warm_up: See `strength`.
        full_at: See `strength`.
        sieve_at: The share of the run after which the sieve works.
    """

    strength: float = 2.0
    warm_up: float = 0.1
    full_at: float = 0.4
    sieve_at: float = 0.3

    def init(self, task: Task) -> jax.Array:
        return jnp.zeros(task.classes)

    def update(self, state: jax.Array, logits: jax.Array, batch: Batch) -> Update:
        counts = state + batch.label_counts(len(state))
        own = losses.logistic(logits, batch.labels)
        every = -jnp.log(jnp.exp(losses.log_probabilities(logits)) + _CORES_FLOOR)
        kept = (own < every.mean(axis=1)) | (batch.step < self.sieve_at * batch.steps)
        strength = self.strength * batch.ramp(self.warm_up, self.full_at)
        values = own - strength * (every * ratio(counts, counts.sum())).sum(axis=1)
        return batch.mean(values, kept), counts, {"kept": batch.mean(kept)}


@dataclasses.dataclass(frozen=True)
class DMI(Method):
    """`losses.dmi` after cross-entropy, since it is flat for an untrained model (Xu et al., 2019).

    Batches that lack a class teach it nothing, so make them several times as large as K.

    Attributes:
        warm_up: The share of the run that uses cross-entropy.
    """

    warm_up: float = 0.3

    def update(self, state: Any, logits: jax.Array, batch: Batch) -> Update:
        entropy = batch.mean(losses.logistic(logits, batch.labels))
        determinant = losses.dmi(logits, batch.labels, weights=batch.weights)
        return jnp.where(batch.step < self.warm_up * batch.steps, entropy, determinant), state, {}
