"""What a method is, and what it is shown."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._examples import checked, is_stray, ratio, unsharded

Update = tuple[jax.Array, Any, dict[str, jax.Array]]

# The number of a row that is in no table: JAX drops a write to it.
_NO_ROW = 2**31 - 1


class Task(NamedTuple):
    """The sizes that a method's state may depend on.

    Attributes:
        rows: Row numbers run from 0 up to this. It is 0 for a stream, whose rows have none.
        classes: The number of classes, K.
    """

    rows: int
    classes: int


class Batch(NamedTuple):
    """All that a method sees of one step, apart from the logits.

    Attributes:
        labels: Noisy labels `[N]`, or soft labels `[N, K]`.
        rows: Row numbers `[N]`; `None` for a stream.
        step: Steps taken so far.
        steps: The length of the whole run.
        weights: Row weights `[N]`, or `None`.
        key: A new random key at each step.
        transition: The true flip rates `[K, K]`, only for a method that sets `true_rates`.
        epoch: Passes over the training rows so far, with a fraction; `None` for a stream.
    """

    labels: Any
    rows: Any
    step: Any
    steps: Any
    weights: Any = None
    key: Any = None
    transition: Any = None
    epoch: Any = None

    def ramp(self, start: ArrayLike, end: ArrayLike) -> jax.Array:
        """0 until the share `start` of the run, rising evenly to 1 at the share `end`."""
        elapsed, length = self.step / self.steps - start, jnp.subtract(end, start)
        return jnp.where(length > 0, jnp.clip(elapsed / length, 0, 1), elapsed >= 0)

    def mean(self, values: jax.Array, kept: ArrayLike = True) -> jax.Array:
        """The weighted mean of `values` `[N]` over the rows that are `kept`; 0 if none is."""
        weights = jnp.ones(len(values)) if self.weights is None else self.weights
        weights = jnp.where(kept, weights, 0)
        return ratio((weights * jnp.where(weights > 0, values, 0)).sum(), weights.sum())

    def one_hot(self, classes: int) -> jax.Array:
        """Each row's share of each label, `[N, K]`."""
        return self.labels if jnp.ndim(self.labels) == 2 else jax.nn.one_hot(self.labels, classes)

    def label_counts(self, classes: int) -> jax.Array:
        """The weight of the batch's rows with each label, `[K]`."""
        is_label = self.one_hot(classes)
        return (is_label if self.weights is None else self.weights[:, None] * is_label).sum(axis=0)


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    """A loss with state. Subclass it as a frozen dataclass, whose fields are its settings.

    In a sweep, a field that varies between runs arrives as a traced scalar.

    `update` takes, and refuses, what the losses do. Its body sees one axis of rows, in float32 or
    wider. Rows of weight 0 arrive zeroed, and with a number to which nothing can be written. A
    label that is no class makes the loss NaN.

    Attributes:
        networks: How many copies of the model train together. With more than one, `update` gets
            a tuple of logits, and the first copy is the run's result.
        true_rates: Whether to be given the true flip rates, as `batch.transition`.
        averaging: If positive, the run's result is a running mean of the weights, whose steps are
            on average this share of the run so far in the past.
    """

    networks: ClassVar[int] = 1
    true_rates: ClassVar[bool] = False
    averaging: ClassVar[float] = 0.0

    def __init_subclass__(cls, *, checks_inputs: bool = False) -> None:
        if "update" in vars(cls) and not checks_inputs:
            cls.update = _on_checked_inputs(cls.update)  # type: ignore[method-assign]

    def init(self, task: Task) -> Any:
        """The state before the first step, as a pytree of arrays."""
        return ()

    @abc.abstractmethod
    def update(self, state: Any, logits: Any, batch: Batch) -> Update:
        """The batch's loss as one number, the next state, and scalar metrics by name.

        Only the loss is differentiated. On several devices, this sees the whole batch.
        """


def table_by_row(task: Task, name: str) -> jax.Array:
    """Zeros `[rows, K]`, for a method that remembers something of each row."""
    if not task.rows:
        raise ValueError(
            f"{name} remembers each row, and a stream's rows have no numbers; pass Data, whose "
            f"features may be a memory map."
        )
    return jnp.zeros((task.rows, task.classes))


def _on_checked_inputs(update: Callable[..., Update]) -> Callable[..., Update]:
    @functools.wraps(update)
    def checked_update(self: Method, state: Any, logits: Any, batch: Batch) -> Update:
        several = self.networks > 1 and isinstance(logits, tuple | list)
        each = [
            unsharded(checked(one, batch.labels, batch.weights)[:3])
            for one in (logits if several else [logits])
        ]
        first, labels, weights = each[0]
        stray = is_stray(first, labels)
        rows = None if batch.rows is None else unsharded(jnp.ravel(batch.rows)).astype(int)
        if rows is not None and weights is not None:
            rows = jnp.where(weights != 0, rows, _NO_ROW)
        labels = jnp.where(stray, 0, labels.T).T
        batch = batch._replace(labels=labels, rows=rows, weights=weights)
        outcome = update(self, state, tuple(one[0] for one in each) if several else first, batch)
        _check_outcome(type(self).__name__, state, outcome)
        return jnp.where(stray.any(), jnp.nan, outcome[0]), *outcome[1:]

    return checked_update


def _check_outcome(name: str, state: Any, outcome: Any) -> None:
    if not (isinstance(outcome, tuple) and len(outcome) == 3 and isinstance(outcome[2], dict)):
        raise TypeError(f"{name}.update must return (loss, state, metrics), the last a dict.")
    if jnp.ndim(outcome[0]):
        raise ValueError(
            f"{name}.update must return the loss as one number, found shape "
            f"{jnp.shape(outcome[0])}; reduce it with batch.mean."
        )
    before, after = (jax.tree.map(jnp.shape, one) for one in (state, outcome[1]))
    if before != after:
        raise ValueError(
            f"{name}.update must return a state shaped like that of init, {before}; found {after}."
        )
