"""The user's loss or method as one `Method`, with a run's settings filled in."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from peerjax import methods
from peerjax.methods.plain import PlainLoss
from peerjax.train import _models
from peerjax.train._config import Config
from peerjax.train._records import Settings

Metrics = dict[str, jax.Array]


def method_of(config: Config, axis_name: Hashable | None = None, **chosen: Any) -> methods.Method:
    if not isinstance(objective := config.objective, methods.Method):
        return PlainLoss(objective, chosen, axis_name)
    if unknown := chosen.keys() - (known := methods.settings_of(objective)):
        raise ValueError(
            f"{type(objective).__name__} has no setting {min(unknown)!r}; it has "
            f"{', '.join(known) or 'none'}."
        )
    return dataclasses.replace(objective, **chosen)


def init(
    config: Config, settings: Settings, task: methods.Task, features: Any
) -> tuple[Any, Metrics]:
    """The method's first state, and a zero for each of its metrics."""
    method = method_of(config, **_chosen(config, settings, 0))
    if isinstance(method, PlainLoss):
        return (), {}
    # Python numbers become arrays of a fixed type, as a loop needs.
    state = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), method.init(task))
    blank = blank_step(config, task, features)
    like = jax.eval_shape(lambda: update(config, settings, state, *blank))
    return state, jax.tree.map(jnp.zeros_like, like[2])


def update(
    config: Config,
    settings: Settings,
    state: Any,
    logits: Sequence[jax.Array],
    batch: methods.Batch,
    axis_name: Hashable | None = None,
) -> tuple[jax.Array, Any, Metrics]:
    """The batch's loss, the method's next state and its metrics, from each network's logits.

    With `axis_name`, the mean of the loss over the devices is the whole batch's.
    """
    chosen = _chosen(config, settings, batch.step)
    if methods.sees_true_rates(config.objective) and "transition" not in chosen:
        if settings.noise is None:
            raise ValueError(
                "The loss or method asks for the true flip rates, and none are known; give noise "
                "or Data.noisy_labels, or use a method that estimates them, such as 'forward'."
            )
        batch = batch._replace(transition=settings.noise)
    method = method_of(config, axis_name, **chosen)
    if axis_name is not None and not isinstance(method, PlainLoss):
        logits, labels, rows, weights = jax.lax.all_gather(
            (logits, batch.labels, batch.rows, batch.weights), axis_name, tiled=True
        )
        batch = batch._replace(labels=labels, rows=rows, weights=weights)
    loss, after, found = method.update(state, tuple(logits) if logits[1:] else logits[0], batch)
    after = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), after, state)
    return loss, after, {name: jnp.mean(value, dtype=float) for name, value in found.items()}


def blank_step(config: Config, task: methods.Task, features: Any) -> tuple[Any, methods.Batch]:
    """Zeros shaped like the logits and the batch that `update` is given."""
    like = _models.outline(config.model, features.shape[1:], features.dtype)[1]
    logits = jnp.zeros((config.batch_size, *like.shape[1:]), like.dtype)
    rows, step = jnp.zeros(config.batch_size, int), jnp.zeros((), int)
    batch = methods.Batch(rows, None, step, step, key=jax.random.key(0))
    batch = batch._replace(rows=rows, epoch=jnp.zeros(())) if task.rows else batch
    return [logits] * method_of(config).networks, batch


def _chosen(config: Config, settings: Settings, step: Any) -> dict[str, Any]:
    """The settings that the user has set, which replace the loss's or method's own."""
    defaults, chosen = methods.settings_of(config.objective), dict(settings.loss_args or {})
    if settings.alpha is not None or config.alpha_schedule is not None:
        if "alpha" not in defaults:
            raise ValueError(
                "alpha was given, but the loss has no free argument of that name; "
                "leave alpha out or use a peer loss."
            )
        own = 1.0 if defaults["alpha"] is ... or defaults["alpha"] is None else defaults["alpha"]
        alpha = chosen.get("alpha", own if settings.alpha is None else settings.alpha)
        chosen["alpha"] = alpha * config.alpha_schedule(step) if config.alpha_schedule else alpha
    return chosen
