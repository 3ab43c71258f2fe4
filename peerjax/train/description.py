"""Describes a job, so that a folder or another process can tell whether it has the same one.

Arrays are hashed. Functions are known by what they give for fixed inputs, which stays the same
across platforms and releases, and when their code is only rearranged.
"""

import functools
from typing import Any

import flax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from peerjax import methods
from peerjax.train import _models, _objective
from peerjax.train._extended import every_field
from peerjax.train._optimizer import make_optimizer
from peerjax.train._types import Config, Settings
from peerjax.train.jobs import Job
from peerjax.train.runtime import checkpoints, hosts, identity, placement
from peerjax.train.runtime.identity import Description, digest

# Raise this when a probe changes: older results then count as unverified, not as different.
_REVISION = 1
_PROBE_ROWS, _PROBE_VALUES, _PROBE_TIMES, _MOST_OPTIMIZER_STEPS = 4, 32, 12, 10_000
# Rates are compared to four decimals, since a device may have computed them. The shift keeps
# round numbers away from the edges between two roundings.
_RATE_DECIMALS, _RATE_SHIFT = 4, np.pi * 1e-5


def open_store(
    job: Job, folder: checkpoints.Folder | None, seconds: float, data: Any = None
) -> checkpoints.Store | None:
    """Checks that all processes and the folder, if any, have the same job."""
    if folder is None and jax.process_count() == 1:
        return None
    mine = describe(job, data)
    shared = {**mine, "fields": mine["fields"] | {"use of a checkpoint": folder is not None}}
    hosts.check_same(identity.compare(hosts.on_first(lambda: shared), shared)[0])
    return None if folder is None else checkpoints.Store(folder, mine, seconds)


def describe(job: Job, data: Any = None) -> Description:
    """See `runtime.identity`. `data` stands in for `job.data` where that is only a first batch."""
    keys, _, settings, config = job
    arrays = every_field(settings) | {
        "data": tuple(job.data) if data is None else data,
        "validation_rows": job.data.validation_rows,
        "noisy_labels": job.data.noisy_labels,
    }
    fields: dict[str, Any] = {
        "function": "sweep" if keys.ndim else "run_parallel",
        **{name: int(getattr(config, name)) for name in ("steps", "batch_size", "records")},
        "seeds": digest(jax.random.key_data(keys)),
        **{name: digest(value) for name, value in arrays.items() if value is not None},
        **{name: True for name in ("epochs", "augment") if getattr(config, name) is not None},
        **{name: sorted(getattr(config, name)) or None for name in ("metrics", "history")},
        "optimizer_args names": sorted(settings.optimizer_args or ()) or None,
    }
    if isinstance(method := config.objective, methods.Method):
        numbers = {k: v for k, v in methods.settings_of(method).items() if type(v) in (int, float)}
        fields["method"] = {"class": type(method).__name__, **numbers}
        fields["loss_args names"] = sorted(settings.loss_args or ()) or None
    exact = {}
    if settings.noise is not None:
        exact["noise"] = fields["noise"]
        fields["noise"] = digest(
            (np.asarray(settings.noise, float) + _RATE_SHIFT).round(_RATE_DECIMALS)
        )
    with jax.default_matmul_precision("highest"):
        return {
            "fields": {name: value for name, value in fields.items() if value is not None},
            "format 1": exact,
            "behaviour": _behaviour(job),
            "environment": {
                **{module.__name__: module.__version__ for module in (jax, flax, optax)},
                "platform": jax.default_backend(),
                "x64": jax.config.values["jax_enable_x64"],
            },
            "random": _probe(_random_streams())["values"],
        }


def _behaviour(job: Job) -> dict[str, Any]:
    keys, data, settings, config = job
    # The first run and the last, which in a grid differ in every setting.
    ends = jax.tree.map(
        lambda leaf: np.asarray(leaf)[[0, -1] if keys.ndim else None],
        settings._replace(split=None, variables=None),
    )
    given = jax.tree.map(lambda leaf: leaf[0] if keys.ndim else leaf, settings.variables)
    features = np.asarray(data.features[:_PROBE_ROWS])
    like, classes = _models.outline(config.model, features.shape[1:], features.dtype)
    logits = _try_model(config.model, given, features)
    times = np.linspace(0, config.steps - 1, _PROBE_TIMES).astype(np.int32)
    found = {
        "model": _probe(logits, shapes=[leaf.shape for leaf in jax.tree.leaves(like)]),
        "optimizer": _probe(_try_optimizer(config, ends, like["params"]), random=False),
    }

    size = config.batch_size
    shape, labels = (size, *logits.shape[1:]), np.arange(size) ** 2 // 3 % classes
    made_up = 2 * np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape).astype(np.float32)
    if type(config.objective).__module__.startswith(methods.__name__):
        schedule = config.alpha_schedule or (lambda step: 1.0)
        found["loss"] = _probe([schedule(step) for step in times], random=False)
    else:
        weights = None if data.weights is None else 1.0 + np.arange(size) % 3
        batch = methods.Batch(
            labels, np.arange(size) % len(data.labels), times, config.steps, weights
        )
        task = methods.Task(len(data.labels), classes)
        found["loss"] = _probe(_try_loss(config, task, not keys.ndim, ends, made_up, batch))
    if config.augment is not None:
        whole = jnp.asarray(data.features[np.arange(size) % len(data.labels)])
        found["augment"] = _probe(config.augment(_key(), whole))
    for name in ("metrics", "history"):
        if functions := getattr(config, name):
            values = [
                functions[one](jnp.asarray(made_up), jnp.asarray(labels))
                for one in sorted(functions)
            ]
            found[name] = _probe([jnp.mean(value) for value in values], random=False)
    return found


def _probe(values: Any, *, shapes: Any = (), random: bool = True) -> dict[str, Any]:
    """A few sums that depend on all the values."""
    flat = np.concatenate([np.ravel(leaf).astype(float) for leaf in jax.tree.leaves(values)])
    if len(flat) > _PROBE_VALUES:
        flat = np.abs(flat) * (2 + np.cos(np.arange(len(flat))))
        flat = np.array([part.sum() for part in np.array_split(flat, _PROBE_VALUES)])
    return {
        "revision": _REVISION,
        "random": random,
        "shapes": digest([np.array(shape, np.int64) for shape in shapes]),
        "values": [value if np.isfinite(value) else None for value in flat.tolist()],
    }


def _runs(settings: Settings) -> int:
    return max(map(len, jax.tree.leaves(settings)), default=1)


def _key() -> jax.Array:
    return jax.random.key(0, impl="threefry2x32")


@jax.jit
def _random_streams() -> Any:
    """What JAX and Flax draw from a fixed key. Some of their releases change that."""
    layer = nn.Dense(2).init(_key(), jnp.ones((1, 2)))["params"]["kernel"]
    return layer, jax.random.uniform(_key(), (2,))


@functools.partial(jax.jit, static_argnums=0)
def _try_model(model: Any, variables: Any, features: jax.Array) -> jax.Array:
    variables = variables or _models.init_model(model, _key(), features[:1])
    return _models.score_in_training(model, variables, features, _key())[0]


def _try_optimizer(config: Config, settings: Settings, params: Any) -> jax.Array:
    """The size of its updates in each part of the run, for a miniature of the parameters."""
    # Large weights show even a slight decay.
    small = jax.tree.map(lambda leaf: np.full((2,) * leaf.ndim, 100, np.float32), params)
    bare = Config(optimizer=config.optimizer)
    own = Settings(
        learning_rate=settings.learning_rate, split=None, optimizer_args=settings.optimizer_args
    )
    steps = min(config.steps, _MOST_OPTIMIZER_STEPS)
    return _optimizer_updates(bare, steps, own, small)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _optimizer_updates(config: Config, steps: int, settings: Settings, params: Any) -> jax.Array:
    def one_run(settings: Settings) -> jax.Array:
        optimizer = make_optimizer(config, settings)

        def advance(state: Any, step: jax.Array) -> tuple[Any, Any]:
            # Gradients of both signs and of sizes from 0.001 to 100, which clipping would change.
            slope = (step * 7 % 11 - 3.5) * 10.0 ** (step % 5 - 3)
            grads = jax.tree.map(lambda leaf: jnp.full_like(leaf, slope), params)
            updates, state = optimizer.update(grads, state, params, value=jnp.ones(()))
            return state, sum(jnp.abs(leaf).sum() for leaf in jax.tree.leaves(updates))

        return jax.lax.scan(advance, optimizer.init(params), jnp.arange(steps))[1]

    return jax.vmap(one_run, axis_size=_runs(settings))(settings)


def _try_loss(
    config: Config,
    task: methods.Task,
    parallel: bool,
    settings: Settings,
    logits: np.ndarray,
    batch: methods.Batch,
) -> jax.Array:
    """The losses of one batch at each of `batch.step`, for each run of `settings`."""
    axis = placement.AXIS if parallel else None

    def one_run(settings: Settings, logits: jax.Array, batch: methods.Batch) -> jax.Array:
        each = [jnp.roll(logits, one, axis=0) for one in range(_objective.networks(config))]

        def advance(state: Any, step: jax.Array) -> tuple[Any, jax.Array]:
            seen = batch._replace(step=step, key=_key())
            loss, state, _ = _objective.evaluate(config, settings, state, each, seen, axis)
            return state, loss

        return jax.lax.scan(advance, _objective.init(config, settings, task)[0], batch.step)[1]

    mapped = jax.vmap(one_run, (0, None, None), axis_name=axis, axis_size=_runs(settings))
    return jax.jit(mapped)(settings, logits, batch)
