"""A plain loss as a `Method` without state, so that the trainer knows one kind of objective."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from peerjax._examples import ratio
from peerjax._signatures import free_parameters
from peerjax.methods._method import Batch, Method, Update

# Two numbers of rows that cannot be broadcast to each other, or to two classes.
_ROWS, _OTHER_ROWS = 3, 5


@dataclasses.dataclass(frozen=True)
class PlainLoss(Method, checks_inputs=True):
    """Gives `loss` whichever of `key`, `weights`, `transition` and `axis_name` it names.

    Attributes:
        loss: A function of `(logits, labels)` or `(key, logits, labels)`.
        settings: Its further keyword arguments.
        axis_name: The axis over which the batch is split. The mean of the devices' losses is then
            the whole batch's.
    """

    loss: Callable[..., jax.Array]
    settings: Mapping[str, Any]
    axis_name: Hashable | None = None

    def update(self, state: Any, logits: jax.Array, batch: Batch) -> Update:
        names, weights, axis = list(free_parameters(self.loss)), batch.weights, self.axis_name
        if logits.ndim == 1 and self._needs_columns(batch):
            logits = jnp.stack([jnp.zeros_like(logits), logits], axis=1)
        values = self._values(logits, batch)
        if weights is None or ("weights" in names and (axis is None or "axis_name" in names)):
            return values.mean(), state, {}
        if "weights" not in names and values.shape != weights.shape:
            raise ValueError(
                f"weights were given, so the loss must either take `weights` or return one value "
                f"per example; it returned shape {values.shape}."
            )
        # So far this device's rows are weighed only against each other.
        own = values.mean() if "weights" in names else batch.mean(values)
        average = weights.mean() if axis is None else jax.lax.pmean(weights.mean(), axis)
        return own * ratio(weights.mean(), average), state, {}

    def _values(self, logits: jax.Array, batch: Batch) -> jax.Array:
        names = list(free_parameters(self.loss))
        offered = {"key": batch.key, "transition": batch.transition, "weights": batch.weights}
        offered["axis_name"] = self.axis_name
        keywords = {name: offered[name] for name in names if offered.get(name) is not None}
        leading = (keywords.pop("key"),) if names[:1] == ["key"] else ()
        return self.loss(*leading, logits, batch.labels, **keywords | dict(self.settings))

    def _needs_columns(self, batch: Batch) -> bool:
        """Whether the loss was written for `[N, K]` alone, and so misreads two classes' `[N]`.

        It then fails on those, or takes them for one row's classes, whatever the labels' number.
        """

        def takes(shape: tuple[int, ...], rows: int) -> bool:
            def probe() -> jax.Array:
                some = jax.tree.map(
                    lambda one: jnp.zeros((rows, *one.shape[1:]), one.dtype),
                    {"labels": batch.labels, "weights": batch.weights},
                )
                return self._values(jnp.zeros(shape), batch._replace(**some))

            try:
                jax.eval_shape(probe)
            except Exception:  # The real call raises whatever is not about shapes.
                return False
            return True

        is_misread = takes((_ROWS,), _OTHER_ROWS) or not takes((_ROWS,), _ROWS)
        return is_misread and takes((_ROWS, 2), _ROWS)
