"""The user's loss or method as one `Method`, what it is shown, and the gradient of its loss."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from peerjax import methods
from peerjax._examples import without_numbers
from peerjax.methods.plain import PlainLoss
from peerjax.train import _models
from peerjax.train._config import Config
from peerjax.train._networks import Sharing, Trained
from peerjax.train._records import Settings, Variables

Metrics = dict[str, jax.Array]

# Numbers folded into a step's key for its further uses; the model's dropout stream takes 1.
_AUGMENT_STREAM, _FIRST_PARTNER_STREAM = 2, 3


class Weights(NamedTuple):
    """One network's variables, and their running mean if the method keeps one."""

    variables: Variables
    average: Variables | None


class Outcome(NamedTuple):
    """What a step's forward pass leaves: each network's variables, and the method's results."""

    variables: list[Variables]
    state: Any
    metrics: Metrics


def method_of(
    config: Config, settings: Settings, step: Any = 0, axis_name: Hashable | None = None
) -> methods.Method:
    """With the settings that the user has set in place of the loss's or method's own."""
    objective, chosen = config.objective, dict(settings.loss_args or {})
    known = methods.settings_of(objective)
    if settings.alpha is not None or config.alpha_schedule is not None:
        if "alpha" not in known:
            raise ValueError(
                "alpha was given, but the loss has no free argument of that name; "
                "leave alpha out or use a peer loss."
            )
        own = 1.0 if known["alpha"] is ... or known["alpha"] is None else known["alpha"]
        alpha = chosen.get("alpha", own if settings.alpha is None else settings.alpha)
        chosen["alpha"] = alpha * config.alpha_schedule(step) if config.alpha_schedule else alpha
    if not isinstance(objective, methods.Method):
        return PlainLoss(objective, chosen, axis_name)
    for kind in type(objective).__mro__[:-1]:
        if "__init__" in vars(kind) and "__dataclass_fields__" not in vars(kind):
            raise TypeError(
                f"{kind.__name__} has an __init__ of its own, whose settings would be lost. Make "
                "it a frozen dataclass, with a field for each setting."
            )
    if unknown := chosen.keys() - known:
        raise ValueError(
            f"{type(objective).__name__} has no setting {min(unknown)!r}; it has "
            f"{', '.join(known) or 'none'}."
        )
    return dataclasses.replace(objective, **chosen)


def first_state(method: methods.Method, task: methods.Task) -> Any:
    # Python numbers become arrays of a fixed type, as a loop needs.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), method.init(task))


def gradients(
    config: Config,
    settings: Settings,
    weights: Sequence[Weights],
    state: Any,
    key: jax.Array,
    batch: methods.Batch,
    axis_name: Hashable | None = None,
) -> tuple[tuple[jax.Array, Outcome], tuple[list[Any], Any]]:
    """A batch's loss, and its gradients by each network's parameters and by the method's own.

    `batch` holds the features as its one view. With `axis_name` it is this device's part of a
    larger one, and the mean of the loss over the devices is the whole batch's.
    """
    method = method_of(config, settings, batch.step, axis_name)
    batch, sharing = _shown(method, config, settings, key, batch, axis_name)

    def risk(trained: tuple[list[Any], Any]) -> tuple[jax.Array, Outcome]:
        networks = tuple(
            Trained(config.model, {**old, "params": params}, average, own_key, axis_name, sharing)
            for (old, average), params, own_key in zip(
                weights, trained[0], network_keys(key, method), strict=True
            )
        )
        model = networks if networks[1:] else networks[0]
        loss, after, found = method.train_step(state, model, batch._replace(parameters=trained[1]))
        metrics = {name: jnp.mean(value, dtype=float) for name, value in found.items()}
        return loss, Outcome([one.variables for one in networks], _as(after, state), metrics)

    trained = [one.variables["params"] for one in weights], batch.parameters
    return jax.value_and_grad(risk, has_aux=True)(trained)


def between_epochs(
    config: Config, settings: Settings, state: Any, logits: Sequence[Any], batch: methods.Batch
) -> Any:
    """The method's state once it has seen every row, and each network's logits for them."""
    method = method_of(config, settings, batch.step)
    batch = batch._replace(transition=_true_rates(config, settings))
    return _as(
        method.between_epochs(state, tuple(logits) if logits[1:] else logits[0], batch), state
    )


def zero_metrics(
    config: Config, settings: Settings, task: methods.Task, features: Any, is_weighted: bool
) -> Metrics:
    if not isinstance(config.objective, methods.Method):
        return {}
    weights = jnp.ones(config.batch_size) if is_weighted else None
    like = jax.eval_shape(lambda: rehearse(config, settings, task, features, weights)[0])
    return jax.tree.map(jnp.zeros_like, like)


def rehearse(
    config: Config,
    settings: Settings,
    task: methods.Task,
    features: Any,
    weights: Any = None,
    axis_name: Hashable | None = None,
) -> tuple[Metrics, Any]:
    """The method's metrics and all else that it computes, on a stand-in that is quick to trace."""
    method, key = method_of(config, settings), jax.random.key(0)
    config = dataclasses.replace(config, model=_models.stand_in(config.model, features))
    batch = blank_batch(config, task)._replace(
        weights=weights,
        views=(jnp.broadcast_to(features[:1], (config.batch_size, *features.shape[1:])),),
        parameters=method.own_parameters(key, task),
    )
    variables, state = config.model.init(key, features), first_state(method, task)
    rate = method.averaging_rate(batch)
    each = [
        Weights(
            _marked(variables, 2 * one), None if rate is None else _marked(variables, 2 * one + 1)
        )
        for one in range(method.networks)
    ]
    (loss, outcome), grads = gradients(config, settings, each, state, key, batch, axis_name)
    rest = [state, loss, outcome, grads, rate]
    if (optimizer := method.own_optimizer(batch)) is not None:
        rest += optimizer.update(grads[1], optimizer.init(batch.parameters), batch.parameters)
    if method.acts_between_epochs:
        every = jnp.arange(task.rows)
        logits = config.model.score(variables, every[:, None] * jnp.ravel(features)[0])
        whole = batch._replace(labels=every % 2, rows=every, weights=1.0 * (every > 0), views=())
        logits = [_marked(logits, one) for one in range(method.networks)]
        rest.append(between_epochs(config, settings, state, logits, whole))
    return outcome.metrics, rest


def _marked(arrays: Any, mark: int) -> Any:
    """Tells the networks apart, so that the program shows which of them a method reads."""
    return jax.tree.map(lambda leaf: leaf + mark, arrays) if mark else arrays


def blank_batch(config: Config, task: methods.Task) -> methods.Batch:
    """Zeros shaped like a batch, without its features."""
    rows, step = jnp.zeros(config.batch_size, int), jnp.zeros((), int)
    batch = methods.Batch(rows, None, step, step, key=jax.random.key(0))
    return batch._replace(rows=rows, epoch=jnp.zeros(())) if task.rows else batch


def network_keys(key: jax.Array, method: methods.Method) -> list[jax.Array]:
    partners = range(method.networks - 1)
    return [key, *(jax.random.fold_in(key, _FIRST_PARTNER_STREAM + one) for one in partners)]


def _shown(
    method: methods.Method,
    config: Config,
    settings: Settings,
    key: jax.Array,
    batch: methods.Batch,
    axis_name: Hashable | None,
) -> tuple[methods.Batch, Sharing]:
    """The batch with its views and any true rates. A method sees all devices' rows."""
    views = _views(method, config, jax.random.fold_in(key, _AUGMENT_STREAM), batch.features)
    rows = None if batch.rows is None else without_numbers(batch.rows, batch.weights)
    batch = batch._replace(views=views, rows=rows, transition=_true_rates(config, settings))
    if axis_name is None or isinstance(method, PlainLoss):
        return batch, Sharing()
    own = {name: getattr(batch, name) for name in ("labels", "rows", "weights", "views")}
    whole = batch._replace(**jax.lax.all_gather(own, axis_name, tiled=True))
    return whole, Sharing(axis_name, tuple(zip(whole.views, views, strict=True)))


def _views(
    method: methods.Method, config: Config, key: jax.Array, features: jax.Array
) -> tuple[jax.Array, ...]:
    """`augment` may return several, as a tuple or stacked, and is called until there are enough."""
    if config.augment is None:
        return (features,)
    views: list[jax.Array] = []
    while len(views) < method.views:
        made = config.augment(jax.random.fold_in(key, len(views)) if views else key, features)
        if isinstance(made, tuple | list):
            views += made
        elif isinstance(method, PlainLoss) or len(made) % len(features):
            views.append(made)
        else:
            views += jnp.split(made, len(made) // len(features))
    return tuple(views)


def _true_rates(config: Config, settings: Settings) -> Any:
    if not methods.sees_true_rates(config.objective) or "transition" in (settings.loss_args or ()):
        return None
    if settings.noise is None:
        raise ValueError(
            "The loss or method asks for the true flip rates, and none are known; give noise "
            "or Data.noisy_labels, or use a method that estimates them, such as 'forward'."
        )
    return settings.noise


def _as(state: Any, like: Any) -> Any:
    return jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), state, like)
