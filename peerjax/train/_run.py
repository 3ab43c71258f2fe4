"""The training loop: one pure function of a key, data and traced settings.

A run is `start`, then one `segment` for each point of its curves. `run` joins them with
`lax.scan`; a sweep calls the same two from the host, so that it can report progress in between.
Data parallelism feeds the same `step` with batches from the host.
"""

import dataclasses
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peerjax import methods
from peerjax.noise import flip_labels
from peerjax.train import _measure, _models, _objective, jobs
from peerjax.train._batches import Batch, Rows, arrange, draw_batch, split_index
from peerjax.train._measure import Record
from peerjax.train._optimizer import make_optimizer
from peerjax.train._types import Best, Config, Curves, Data, Result, Settings, Variables

# Numbers folded into a key for its further uses; the model's dropout stream takes 1.
_AUGMENT_STREAM, _FIRST_PARTNER_STREAM = 2, 3


class Network(NamedTuple):
    variables: Variables
    optimizer: optax.OptState


class State(NamedTuple):
    """All that a run carries from one step to the next. Checkpoints store it by these names."""

    key: jax.Array
    variables: Variables
    optimizer: optax.OptState
    noisy_labels: jax.Array | None
    diverged: jax.Array
    partners: tuple[Network, ...]  # the further networks of a method such as co-teaching
    method: Any
    metrics: dict[str, jax.Array]  # the method's, summed since the last record
    best: Best | None


def run(key: jax.Array, data: Data, settings: Settings, config: Config) -> Result:
    """Trains one model. It is pure, so it can be jitted and vmapped with `config` held fixed.

    The key sets the injected noise, the initial weights and the batches, so runs that share a
    key differ only by their settings. Values that are not traced are checked first.

    >>> features = jax.random.normal(jax.random.key(0), (200, 2))
    >>> data = Data(features, features[:, 0] > 0, test_rows=jnp.arange(50))
    >>> result = run(jax.random.key(1), data, Settings(learning_rate=0.01), Config(steps=100))
    >>> bool(result.curves.accuracy[-1] > 0.9)
    True
    """
    key, data, settings, config = jobs.one(key, data, settings, config)
    rows = arrange(data._replace(features=jnp.asarray(data.features)))
    state, records = jax.lax.scan(
        lambda state, span: segment(state, span, rows, settings, config),
        start(key, rows, settings, config),
        jnp.asarray(record_spans(config)),
    )
    result = finish(state, records)
    if config.check_collapse:
        classes = _models.classes_of(config.model, rows.features)
        over = _measure.scorer(config.model, state.variables, rows.features)
        held, loss = _measure.probe_rows(rows, classes), records.curves.loss
        collapsed = _measure.collapsed(over, held, rows.labels, classes, loss)
        result = result._replace(collapsed=collapsed)
        if not isinstance(collapsed, jax.core.Tracer):
            _measure.warn_of_collapse(result)
    return result


def any_length(config: Config) -> Config:
    """`start`, `segment` and `step` ignore the length, so runs of any length can share code."""
    return dataclasses.replace(config, steps=1, records=1, epochs=config.epochs and 1)


def record_spans(config: Config) -> np.ndarray:
    """Each segment's first step, the step after its last and the run's length, `[records, 3]`."""
    records = min(config.records, config.steps)
    edges = np.arange(records + 1) * config.steps // records
    return np.stack([edges[:-1], edges[1:], np.full(records, config.steps)], 1).astype(np.int32)


def start(
    key: jax.Array, rows: Rows, settings: Settings, config: Config, *, numbered: bool = True
) -> State:
    noise_key, init_key, loop_key = jax.random.split(key, 3)
    if rows.noisy_labels is not None:
        noisy = rows.noisy_labels[split_index(rows.noisy_labels, settings.split)]
    elif settings.noise is not None:
        noisy = flip_labels(noise_key, rows.labels, settings.noise)
    else:
        noisy = None

    def network(key: jax.Array) -> Network:
        variables = settings.variables or _models.init_model(config.model, key, rows.features[:1])
        return Network(variables, make_optimizer(config, settings).init(variables["params"]))

    first, *partners = map(network, _network_keys(init_key, config))
    classes = _models.classes_of(config.model, rows.features)
    method = _objective.init(config, settings, methods.Task(numbered * len(rows.labels), classes))
    best = None
    if rows.validation_rows is not None:
        unknown = jnp.full((), jnp.nan, float)
        best = Best(first.variables, jnp.zeros((), jnp.int32), unknown, unknown)
    return State(loop_key, *first, noisy, jnp.zeros((), bool), tuple(partners), *method, best)


def segment(
    state: State, span: jax.Array, rows: Rows, settings: Settings, config: Config
) -> tuple[State, Record]:
    """Takes the steps from `span[0]` up to `span[1]`, and measures the model after them."""
    labels = rows.labels if state.noisy_labels is None else state.noisy_labels

    def advance(index: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, total = carry
        batch = draw_batch(state.key, index, rows, labels, settings.split, config)
        state, loss = step(state, index, span[2], batch, settings, config)
        return state, total + loss

    state, total = jax.lax.fori_loop(span[0], span[1], advance, (state, jnp.zeros(())))
    over = _measure.scorer(config.model, state.variables, rows.features)
    return record(state, total, span, _measure.measure(over, rows, labels, settings.split, config))


def step(
    state: State,
    index: jax.Array,
    steps: jax.Array,
    batch: Batch,
    settings: Settings,
    config: Config,
    axis_name: Hashable | None = None,
) -> tuple[State, jax.Array]:
    """One optimiser step. With `axis_name`, `batch` is this device's part of a larger one."""
    model_key, loss_key = jax.random.split(jax.random.fold_in(state.key, index))
    if axis_name is not None:
        model_key = jax.random.fold_in(model_key, jax.lax.axis_index(axis_name))
    features = batch.features
    if config.augment is not None:
        features = config.augment(jax.random.fold_in(model_key, _AUGMENT_STREAM), features)
    networks = [Network(state.variables, state.optimizer), *state.partners]
    seen = methods.Batch(batch.labels, batch.rows, index, steps, batch.weights, loss_key)

    def objective(params: list[Any]) -> tuple[jax.Array, Any]:
        scored = [
            _models.score_in_training(
                config.model, {**network.variables, "params": own}, features, key, axis_name
            )
            for network, own, key in zip(
                networks, params, _network_keys(model_key, config), strict=True
            )
        ]
        logits, updated = zip(*scored, strict=True)
        loss, *method = _objective.evaluate(config, settings, state.method, logits, seen, axis_name)
        return loss, (updated, *method)

    params = [network.variables["params"] for network in networks]
    (loss, (updated, method, metrics)), grads = jax.value_and_grad(objective, has_aux=True)(params)
    if axis_name is not None:
        loss, grads = jax.lax.pmean((loss, grads), axis_name)
        updated = jax.tree.map(
            lambda leaf: jax.lax.pmean(leaf, axis_name) if _floats(leaf) else leaf, updated
        )
    if settings.l2 is not None:
        grads = jax.tree.map(
            lambda grad, value: grad + settings.l2 * value if value.ndim > 1 else grad,
            grads,
            params,
        )

    def descend(network: Network, params: Any, grads: Any, updated: Variables) -> Network:
        updates, optimizer = make_optimizer(config, settings).update(
            grads, network.optimizer, params, value=loss
        )
        return Network({**updated, "params": optax.apply_updates(params, updates)}, optimizer)

    first, *partners = map(descend, networks, params, grads, updated)
    metrics = jax.tree.map(jnp.add, state.metrics, metrics)
    state = state._replace(variables=first.variables, optimizer=first.optimizer)
    return state._replace(partners=tuple(partners), method=method, metrics=metrics), loss


def record(
    state: State, total: jax.Array, span: jax.Array, measured: tuple[Any, ...]
) -> tuple[State, Record]:
    """Closes a segment whose losses sum to `total`: notes divergence, and keeps the best state."""
    finite = [jnp.isfinite(leaf).all() for leaf in _floats((total, state.variables))]
    diverged, steps = state.diverged | ~jnp.stack(finite).all(), span[1] - span[0]
    accuracy, metrics = jax.tree.map(lambda leaf: jnp.where(diverged, jnp.nan, leaf), measured[:2])
    best = state.best
    if best is not None:
        now = Best(state.variables, span[1], metrics["validation_accuracy"], accuracy)
        better = now.validation_accuracy >= jnp.nan_to_num(best.validation_accuracy)
        best = jax.tree.map(lambda new, old: jnp.where(better, new, old), now, best)
    if shared := metrics.keys() & state.metrics:
        raise ValueError(f"The method reports {min(shared)!r} too; rename that metric.")
    metrics |= {name: value / steps for name, value in state.metrics.items()}
    emptied = jax.tree.map(jnp.zeros_like, state.metrics)
    point = Record(Curves(span[1], total / steps, accuracy), metrics, measured[2])
    return state._replace(diverged=diverged, metrics=emptied, best=best), point


def finish(state: State, records: Record) -> Result:
    return Result(
        state.variables,
        records.curves,
        state.diverged,
        state.noisy_labels,
        best=state.best,
        metrics=records.metrics,
        history=records.history,
    )


def _network_keys(key: jax.Array, config: Config) -> list[jax.Array]:
    partners = range(_objective.networks(config) - 1)
    return [key, *(jax.random.fold_in(key, _FIRST_PARTNER_STREAM + one) for one in partners)]


def _floats(tree: Any) -> list[jax.Array]:
    return [leaf for leaf in jax.tree.leaves(tree) if jnp.issubdtype(leaf.dtype, jnp.inexact)]
