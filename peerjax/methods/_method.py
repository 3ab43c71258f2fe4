"""What a method is, and what it is shown."""

import abc
import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

Update = tuple[jax.Array, Any, dict[str, jax.Array]]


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
        labels: Noisy labels `[N]`.
        rows: Row numbers `[N]`; `None` for a stream.
        step: Steps taken so far.
        steps: The length of the whole run.
        weights: Row weights `[N]`, or `None`.
        key: A new random key at each step.
        transition: The true flip rates `[K, K]`, only for a method that sets `true_rates`.
    """

    labels: Any
    rows: Any
    step: Any
    steps: Any
    weights: Any = None
    key: Any = None
    transition: Any = None

    def ramp(self, start: ArrayLike, end: ArrayLike) -> jax.Array:
        """0 until the share `start` of the run, rising evenly to 1 at the share `end`."""
        elapsed, length = self.step / self.steps - start, jnp.subtract(end, start)
        return jnp.where(length > 0, jnp.clip(elapsed / length, 0, 1), elapsed >= 0)

    def mean(self, values: jax.Array, kept: ArrayLike = True) -> jax.Array:
        """The weighted mean of `values` `[N]` over the rows that are `kept`; 0 if none is."""
        weights = jnp.ones(len(values)) if self.weights is None else self.weights
        weights = jnp.where(kept, weights, 0)
        total = weights.sum()
        return (weights * jnp.where(weights > 0, values, 0)).sum() / jnp.where(total > 0, total, 1)

    def label_counts(self, classes: int) -> jax.Array:
        """The weight of the batch's rows with each label, `[K]`."""
        is_label = jax.nn.one_hot(self.labels, classes)
        return (is_label if self.weights is None else self.weights[:, None] * is_label).sum(axis=0)


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    """A loss with state. Subclass it as a frozen dataclass, whose fields are its settings.

    In a sweep, a field that varies between runs arrives as a traced scalar.

    Attributes:
        networks: How many copies of the model train together. With more than one, `update` gets
            a tuple of logits, and the first copy is the run's result.
        true_rates: Whether to be given the true flip rates, as `batch.transition`.
    """

    networks: ClassVar[int] = 1
    true_rates: ClassVar[bool] = False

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
