"""The training loop: one pure `run`, and `pmap` over `vmap` of it.

A run is `start`, then one `segment` for each point of its curves. A sweep maps those two and calls
them from the host, so that it can report and save its progress in between. Data parallelism feeds
the same `step` with batches from the host.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peerjax import methods
from peerjax.noise import flip_labels
from peerjax.train import _collapse, _measure, _models, _objective, jobs
from peerjax.train._batches import Batch, Rows, arrange, draw_batch, split_index
from peerjax.train._config import Config
from peerjax.train._measure import Record
from peerjax.train._optimizer import make_optimizer
from peerjax.train._records import Best, Curves, Data, Result, Settings, Variables
from peerjax.train.runtime import placement

# Numbers folded into a key for its further uses; the model's dropout stream takes 1.
_AUGMENT_STREAM, _FIRST_PARTNER_STREAM = 2, 3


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
    key, data, settings, config, _ = jobs.one(key, data, settings, config)
    rows = arrange(data._replace(features=jnp.asarray(data.features)))
    state, records = jax.lax.scan(
        lambda state, span: segment(state, span, rows, settings, config),
        start(key, rows, settings, config),
        jnp.asarray(record_spans(config)),
    )
    return _collapse.warned(_collapse.judge(rows, config)(finish(state, records)))


@functools.lru_cache(maxsize=32)
def over_runs(config: Config, devices: int, program: Hashable) -> tuple[Callable[..., Any], ...]:
    """`start` and `segment` for `[devices, runs]` keys and settings, compiled once a `program`."""

    def mapped(half: Callable[..., Any], axes: tuple[Any, ...], donate: tuple[int, ...]) -> Any:
        one, chosen = functools.partial(half, config=config), jax.local_devices()[:devices]
        many = jax.pmap(jax.vmap(one, axes), placement.AXIS, in_axes=axes, devices=chosen)
        options = placement.compiler_options(devices)
        return jax.jit(many, donate_argnums=donate, compiler_options=options)

    return mapped(start, (0, None, 0), ()), mapped(segment, (0, None, None, 0), (0,))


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
    average: Variables | None  # the running mean of `variables`, in float32 or wider
    best: Best | None = None
    best_peer_score: jax.Array | None = None

    @property
    def reported(self) -> Variables:
        """The variables that are scored and returned."""
        return self.variables if self.average is None else _typed_as(self.average, self.variables)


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
        variables = settings.variables or config.model.init(key, rows.features[:1])
        return Network(variables, make_optimizer(config, settings).init(variables["params"]))

    first, *partners = map(network, _network_keys(init_key, config))
    task = methods.Task(
        numbered * len(rows.labels), _models.classes_of(config.model, rows.features)
    )
    method, metrics = _objective.init(config, settings, task, rows.features)
    average = _wide(first.variables) if _objective.method_of(config).averaging else None
    state = State(
        loop_key, *first, noisy, jnp.zeros((), bool), tuple(partners), method, metrics, average
    )
    if rows.validation_rows is None:
        return state
    unknown, lowest = jnp.full((), jnp.nan, float), jnp.full((), -jnp.inf, float)
    best = Best(first.variables, jnp.zeros((), jnp.int32), unknown, unknown)
    return state._replace(best=best, best_peer_score=lowest)


def segment(
    state: State, span: jax.Array, rows: Rows, settings: Settings, config: Config
) -> tuple[State, Record]:
    """Takes the steps from `span[0]` up to `span[1]`, and measures the model after them."""
    labels = rows.labels if state.noisy_labels is None else state.noisy_labels
    count = rows.train_count[split_index(rows.train_count, settings.split)]

    def advance(index: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, total = carry
        batch = draw_batch(state.key, index, rows, labels, settings.split, config)
        state, loss = step(state, index, span[2], count, batch, settings, config)
        return state, total + loss

    state, total = jax.lax.fori_loop(span[0], span[1], advance, (state, jnp.zeros(())))
    over = _measure.scorer(config.model, state.reported, rows.features)
    return record(state, total, span, _measure.measure(over, rows, labels, settings.split, config))


def step(
    state: State,
    index: jax.Array,
    steps: jax.Array,
    training_rows: jax.Array | None,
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
    epoch = None if training_rows is None else index * (config.batch_size / training_rows)
    seen = methods.Batch(
        batch.labels, batch.rows, index, steps, batch.weights, loss_key, None, epoch
    )

    def forward(network: Network, params: Any, key: jax.Array) -> tuple[jax.Array, Variables]:
        return config.model.train({**network.variables, "params": params}, features, key, axis_name)

    def objective(params: list[Any]) -> tuple[jax.Array, Any]:
        keys = _network_keys(model_key, config)
        logits, updated = zip(*map(forward, networks, params, keys), strict=True)
        loss, *method = _objective.update(config, settings, state.method, logits, seen, axis_name)
        return loss, (updated, *method)

    params = [network.variables["params"] for network in networks]
    (loss, (updated, method, metrics)), grads = jax.value_and_grad(objective, has_aux=True)(params)
    if axis_name is not None:
        loss, grads = jax.lax.pmean((loss, grads), axis_name)
        updated = _on_floats(lambda leaf: jax.lax.pmean(leaf, axis_name), updated)
    if (l2 := settings.l2) is not None:
        grads = jax.tree.map(lambda grad, w: grad + l2 * w if w.ndim > 1 else grad, grads, params)

    def descend(network: Network, params: Any, grads: Any, updated: Variables) -> Network:
        updates, optimizer = make_optimizer(config, settings).update(
            grads, network.optimizer, params, value=loss
        )
        variables = {**updated, "params": optax.apply_updates(params, updates)}
        return _typed_as(Network(variables, optimizer), network)

    first, *partners = map(descend, networks, params, grads, updated)
    average, metrics = state.average, jax.tree.map(jnp.add, state.metrics, metrics)
    if age := _objective.method_of(config).averaging:
        rate = 1 / (1 + index * age / (1 - age))
        average = _on_floats(lambda new, old: old + rate * (new - old), first.variables, average)
    state = state._replace(**first._asdict(), partners=tuple(partners), average=average)
    return state._replace(method=method, metrics=metrics), loss


def record(
    state: State, total: jax.Array, span: jax.Array, measured: tuple[Any, ...]
) -> tuple[State, Record]:
    """Closes a segment whose losses sum to `total`: notes divergence, and keeps the best state."""
    finite = [jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((total, state.variables))]
    diverged, steps = state.diverged | ~jnp.stack(finite).all(), span[1] - span[0]
    accuracy, metrics = jax.tree.map(lambda leaf: jnp.where(diverged, jnp.nan, leaf), measured[:2])
    best, highest = state.best, state.best_peer_score
    if best is not None and highest is not None:
        now = Best(state.reported, span[1], metrics["validation_accuracy"], accuracy)
        score = metrics["validation_peer_score"]
        # A run that began in checkpoint format 2 has no score, and goes on choosing by accuracy.
        by_accuracy = jnp.isnan(highest) & (now.validation_accuracy >= best.validation_accuracy)
        choose = functools.partial(jnp.where, (score >= highest) | by_accuracy)
        best, highest = jax.tree.map(choose, now, best), jnp.where(score > highest, score, highest)
    if shared := metrics.keys() & state.metrics:
        raise ValueError(f"The method reports {min(shared)!r} too; rename that metric.")
    metrics |= {name: value / steps for name, value in state.metrics.items()}
    emptied = jax.tree.map(jnp.zeros_like, state.metrics)
    state = state._replace(diverged=diverged, metrics=emptied, best=best, best_peer_score=highest)
    return state, Record(Curves(span[1], total / steps, accuracy), metrics, measured[2])


def finish(state: State, records: Record) -> Result:
    result = Result(state.reported, records.curves, state.diverged, state.noisy_labels)
    return result._replace(best=state.best, metrics=records.metrics, history=records.history)


def any_length(config: Config) -> Config:
    """`start`, `segment` and `step` ignore the length, so runs of any length can share code."""
    return dataclasses.replace(config, steps=1, records=1, epochs=config.epochs and 1)


def record_spans(config: Config) -> np.ndarray:
    """Each segment's first step, the step after its last and the run's length, `[records, 3]`."""
    records = min(config.records, config.steps)
    edges = np.arange(records + 1) * config.steps // records
    return np.stack([edges[:-1], edges[1:], np.full(records, config.steps)], 1).astype(np.int32)


def _network_keys(key: jax.Array, config: Config) -> list[jax.Array]:
    partners = range(_objective.method_of(config).networks - 1)
    return [key, *(jax.random.fold_in(key, _FIRST_PARTNER_STREAM + one) for one in partners)]


def _on_floats(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Counters and keys stay as they are."""

    def apply(leaf: Any, *rest: Any) -> Any:
        floats = all(jnp.issubdtype(jax.typeof(one).dtype, jnp.inexact) for one in (leaf, *rest))
        return function(leaf, *rest) if floats else leaf

    return jax.tree.map(apply, tree, *others)


def _typed_as(tree: Any, like: Any) -> Any:
    """A float32 setting widens bfloat16 weights, and a loop must keep its types."""
    return _on_floats(lambda leaf, old: leaf.astype(old.dtype), tree, like)


def _wide(tree: Any) -> Any:
    return _on_floats(lambda leaf: leaf.astype(jnp.promote_types(leaf.dtype, jnp.float32)), tree)
