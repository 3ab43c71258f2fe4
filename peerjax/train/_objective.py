"""Calls the user's loss or method with what it asks for."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from peerjax import methods
from peerjax.train._models import free_parameters
from peerjax.train._types import Config, Settings

Metrics = dict[str, jax.Array]


def networks(config: Config) -> int:
    return config.objective.networks if isinstance(config.objective, methods.Method) else 1


def init(config: Config, settings: Settings, task: methods.Task) -> tuple[Any, Metrics]:
    """The method's first state, and a zero for each of its metrics."""
    method = config.objective
    if not isinstance(method, methods.Method):
        return None, {}
    state = dataclasses.replace(method, **_chosen(config, settings, 0)).init(task)
    # Python numbers become arrays of a fixed type, as a loop needs.
    state = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), state)

    def one_step() -> Metrics:
        size, step = config.batch_size, jnp.zeros((), int)
        rows = jnp.zeros(size, int)
        batch = methods.Batch(rows, rows if task.rows else None, step, step, key=jax.random.key(0))
        logits = [jnp.zeros((size, task.classes))] * method.networks
        return evaluate(config, settings, state, logits, batch)[2]

    return state, jax.tree.map(jnp.zeros_like, jax.eval_shape(one_step))


def evaluate(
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
    objective, chosen = config.objective, _chosen(config, settings, batch.step)
    if methods.sees_true_rates(objective) and "transition" not in chosen:
        if settings.noise is None:
            raise ValueError(
                "The loss or method asks for the true flip rates, and none are known; give noise "
                "or Data.noisy_labels, or use a method that estimates them, such as 'forward'."
            )
        batch = batch._replace(transition=settings.noise)
    if not isinstance(objective, methods.Method):
        return _mean_loss(objective, logits[0], batch, chosen, axis_name), state, {}

    if axis_name is not None:
        logits, labels, rows, weights = jax.lax.all_gather(
            (logits, batch.labels, batch.rows, batch.weights), axis_name, tiled=True
        )
        batch = batch._replace(labels=labels, rows=rows, weights=weights)
    method = dataclasses.replace(objective, **chosen)
    outcome = method.update(state, tuple(logits) if len(logits) > 1 else logits[0], batch)
    _check_update(type(method).__name__, state, outcome)
    loss, after, metrics = outcome
    after = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), after, state)
    return loss, after, {name: jnp.mean(value, dtype=float) for name, value in metrics.items()}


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
    if isinstance(config.objective, methods.Method) and (unknown := chosen.keys() - defaults):
        raise ValueError(
            f"{type(config.objective).__name__} has no setting {min(unknown)!r}; it has "
            f"{', '.join(defaults) or 'none'}."
        )
    return chosen


def _mean_loss(
    loss: Callable[..., jax.Array],
    logits: jax.Array,
    batch: methods.Batch,
    chosen: dict[str, Any],
    axis_name: Hashable | None,
) -> jax.Array:
    names, weights = free_parameters(loss), batch.weights
    offered = {"key": batch.key, "transition": batch.transition, "weights": weights}
    offered["axis_name"] = axis_name
    keywords = {name: offered[name] for name in names if offered.get(name) is not None}
    leading = (keywords.pop("key"),) if names[:1] == ["key"] else ()
    values = loss(*leading, logits, batch.labels, **keywords | chosen)
    if weights is None or ("weights" in names and (axis_name is None or "axis_name" in names)):
        return values.mean()
    average = weights.mean() if axis_name is None else jax.lax.pmean(weights.mean(), axis_name)
    if "weights" in names:  # It has weighed this device's rows only against each other.
        return values.mean() * weights.mean() / average
    if values.shape != weights.shape:
        raise ValueError(
            f"weights were given, so the loss must either take `weights` or return one value "
            f"per example; it returned shape {values.shape}."
        )
    return (weights * values).mean() / average


def _check_update(name: str, state: Any, outcome: Any) -> None:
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
