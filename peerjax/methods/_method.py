"""What a method is, and what it is shown."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from peerjax._examples import checked, is_stray, ratio, unsharded, without_numbers
from peerjax.methods._network import Network
from peerjax.methods.forms import in_form_for

Update = tuple[jax.Array, Any, dict[str, jax.Array]]


class Task(NamedTuple):
    """The sizes that a method's state may depend on.

    Attributes:
        rows: Row numbers run from 0 up to this. It is 0 for a stream whose rows have none.
        classes: The number of classes, K.
    """

    rows: int
    classes: int


class Batch(NamedTuple):
    """All that a method sees of one step, apart from the logits.

    Attributes:
        labels: Noisy labels `[N]`, or soft labels `[N, K]`.
        rows: Row numbers `[N]`; `None` for a stream that gives none.
        step: Steps taken so far.
        steps: The length of the whole run.
        weights: Row weights `[N]`, or `None`.
        key: A new random key at each step.
        transition: The true flip rates `[K, K]`, only for a method that sets `true_rates`.
        epoch: Passes over the training rows so far, with a fraction; `None` without `rows`.
        views: The features, once for each view that `Config.augment` made of them.
        embedding: In `update`, what the model returned beside the logits, if anything.
        parameters: The present values of the method's `own_parameters`.
    """

    labels: Any
    rows: Any
    step: Any
    steps: Any
    weights: Any = None
    key: Any = None
    transition: Any = None
    epoch: Any = None
    views: tuple[Any, ...] = ()
    embedding: Any = None
    parameters: Any = None

    @property
    def features(self) -> Any:
        """The first view."""
        return self.views[0]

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
class Method:
    """A way to train. Subclass it as a frozen dataclass, whose fields are its settings.

    Define `update` if the logits of a batch are all that it needs, and else `train_step`. In a
    sweep, a field that varies between runs arrives as a traced scalar.

    `update` takes, and refuses, what the losses do. Its body sees one axis of rows, in float32 or
    wider. Rows of weight 0 arrive zeroed, and with a number to which nothing can be written. A
    label that is no class makes the loss NaN.

    Attributes:
        networks: How many copies of the model train together. With more than one, `logits` and
            `model` are tuples, and the first copy is the run's result.
        views: How many views of a batch to draw at least, if there is a `Config.augment`.
        true_rates: Whether to be given the true flip rates, as `batch.transition`.
        averaging: If positive, each network has a running mean of its weights, whose steps are on
            average this share of the run so far in the past. That mean is the run's result.
    """

    networks: ClassVar[int] = 1
    views: ClassVar[int] = 1
    true_rates: ClassVar[bool] = False
    averaging: ClassVar[float] = 0.0

    def __init_subclass__(cls, *, checks_inputs: bool = False) -> None:
        for name, guard in _GUARDS.items():
            if name in vars(cls) and not checks_inputs:
                setattr(cls, name, guard(getattr(cls, name)))

    def init(self, task: Task) -> Any:
        """The state before the first step, as a pytree of arrays."""
        return ()

    def update(self, state: Any, logits: Any, batch: Batch) -> Update:
        """The batch's loss as one number, the next state, and scalar metrics by name.

        Only the loss is differentiated. On several devices, this sees the whole batch.
        """
        raise TypeError(
            f"{type(self).__name__} has no update. Define update or train_step; a method that has "
            f"only the latter calls the model itself, and so needs peerjax.train."
        )

    def train_step(self, state: Any, model: Any, batch: Batch) -> Update:
        """As `update`, for a method that calls `model`, a `Network`, on inputs of its choice."""
        logits: Any
        if isinstance(model, Network):
            logits, embedding = model.embed(batch.features)
        else:
            logits, embedding = zip(*(one.embed(batch.features) for one in model), strict=True)
        return self.update(state, logits, batch._replace(embedding=embedding))

    def between_epochs(self, state: Any, logits: Any, batch: Batch) -> Any:
        """The next state, from the logits of all rows in evaluation mode, before a new epoch.

        `batch` holds every row in order, without features. Those that are not trained on have
        weight 0, and are zeroed.
        """
        return state

    @property
    def acts_between_epochs(self) -> bool:
        """Whether `between_epochs` is worth its pass over all rows."""
        return type(self).between_epochs is not Method.between_epochs

    def own_parameters(self, key: jax.Array, task: Task) -> Any:
        """A pytree of arrays that the loss trains beside the model's, as `batch.parameters`."""
        return None

    def own_optimizer(self, batch: Batch) -> optax.GradientTransformation | None:
        """What trains those, at a rate of its own; `None` is the run's optimiser and schedule."""
        return None

    def averaging_rate(self, batch: Batch) -> Any:
        """The share that this step's weights get in their running mean; `None` keeps no mean."""
        age = self.averaging
        return 1 / (1 + batch.step * age / (1 - age)) if age else None


def table_by_row(task: Task, name: str) -> jax.Array:
    """Zeros `[rows, K]`, for a method that remembers something of each row."""
    if not task.rows:
        raise ValueError(
            f"{name} remembers each row, and this stream's rows have no numbers; give each batch "
            f"its row numbers and pass Stream(rows=...), or pass Data."
        )
    return jnp.zeros((task.rows, task.classes))


def _checked_inputs(method: Method, logits: Any, batch: Batch) -> tuple[Any, Batch, jax.Array]:
    """The logits and the batch as a loss would take them, and whether a label is no class."""
    several = method.networks > 1 and isinstance(logits, tuple | list)
    each = [
        unsharded(checked(one, batch.labels, batch.weights)[:3])
        for one in (logits if several else [logits])
    ]
    first, labels, weights = each[0]
    stray, rows = is_stray(first, labels), batch.rows
    if rows is not None:
        rows = without_numbers(unsharded(jnp.ravel(rows)).astype(int), weights)
    batch = batch._replace(labels=jnp.where(stray, 0, labels.T).T, rows=rows, weights=weights)
    return tuple(one[0] for one in each) if several else first, batch, stray.any()


def _guard_update(update: Callable[..., Update]) -> Callable[..., Update]:
    @functools.wraps(update)
    def guarded(self: Method, state: Any, logits: Any, batch: Batch) -> Update:
        logits, batch, stray = _checked_inputs(self, logits, batch)
        logits = in_form_for(update, lambda some: update(self, state, some, batch), logits)
        loss, state, metrics = _checked_outcome(update, state, update(self, state, logits, batch))
        return jnp.where(stray, jnp.nan, loss), state, metrics

    return guarded


def _guard_train_step(train_step: Callable[..., Update]) -> Callable[..., Update]:
    @functools.wraps(train_step)
    def guarded(self: Method, state: Any, model: Any, batch: Batch) -> Update:
        return _checked_outcome(train_step, state, train_step(self, state, model, batch))

    return guarded


def _guard_between_epochs(between_epochs: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(between_epochs)
    def guarded(self: Method, state: Any, logits: Any, batch: Batch) -> Any:
        logits, batch, _ = _checked_inputs(self, logits, batch)

        def call(some: Any) -> Any:
            return between_epochs(self, state, some, batch)

        after = call(in_form_for(between_epochs, call, logits))
        _check_state(between_epochs, state, after)
        return after

    return guarded


_GUARDS: dict[str, Callable[..., Any]] = {
    "update": _guard_update,
    "train_step": _guard_train_step,
    "between_epochs": _guard_between_epochs,
}


def _checked_outcome(hook: Callable[..., Any], state: Any, outcome: Any) -> Any:
    name = hook.__qualname__
    if not (isinstance(outcome, tuple) and len(outcome) == 3 and isinstance(outcome[2], dict)):
        raise TypeError(f"{name} must return (loss, state, metrics), the last a dict.")
    if jnp.ndim(outcome[0]):
        raise ValueError(
            f"{name} must return the loss as one number, found shape {jnp.shape(outcome[0])}; "
            f"reduce it with batch.mean."
        )
    _check_state(hook, state, outcome[1])
    return outcome


def _check_state(hook: Callable[..., Any], *states: Any) -> None:
    before, after = (jax.tree.map(jnp.shape, one) for one in states)
    if before != after:
        raise ValueError(
            f"{hook.__qualname__} must return a state shaped like that of init, {before}; found "
            f"{after}."
        )
