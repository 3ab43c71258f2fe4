"""A plain loss as a `Method` without state, so that the trainer knows one kind of objective."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from inspect import Parameter
from typing import Any

import jax
import jax.numpy as jnp

from peerjax._examples import ratio
from peerjax._signatures import free_parameters
from peerjax.methods._method import Batch, Method, Update
from peerjax.methods.forms import in_form_for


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
        names, weights, axis = free_parameters(self.loss), batch.weights, self.axis_name
        if weights is None and "weights" in names and names["weights"].default is Parameter.empty:
            weights = jnp.ones(len(logits))
        offered = {"key": batch.key, "transition": batch.transition, "weights": weights}
        offered["axis_name"] = axis
        keywords = {name: offered[name] for name in names if offered.get(name) is not None}
        leading = (keywords.pop("key"),) if [*names][:1] == ["key"] else ()

        def loss(logits: jax.Array) -> jax.Array:
            return self.loss(*leading, logits, batch.labels, **keywords | dict(self.settings))

        values = loss(in_form_for(self.loss, loss, logits))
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
