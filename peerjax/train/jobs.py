"""Checks what a caller asks for, and puts it in the one form that the training loop takes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from peerjax import methods
from peerjax.train import _models, _noise, _objective, _validate
from peerjax.train._config import Config
from peerjax.train._optimizer import with_traceable_rate
from peerjax.train._records import Array, Data, Settings, Variables

Values = float | Sequence[float] | Array

KEYS = "threefry2x32"
_NAMED = ("loss_args", "optimizer_args")


class Job(NamedTuple):
    """One run, or many if `keys` and every setting have a leading axis.

    `config.steps` is the true length. If `data` has noisy labels, `settings.noise` flips nothing
    and only states their rates. If noise models drew those labels, `noise_models` holds each run's.
    If `data` only stands in for a stream, `numbered` is how many rows that has numbers for, and
    `identity` holds the arrays by which it is known.
    """

    keys: jax.Array
    data: Data
    settings: Settings
    config: Config
    noise_models: Sequence[Any] = ()
    numbered: int | None = None
    identity: Any = None

    @property
    def rows(self) -> int:
        return len(self.data.labels) if self.numbered is None else self.numbered

    @property
    def variable_shapes(self) -> Variables:
        features = self.data.features
        return _models.outline(self.config.model, features.shape[1:], features.dtype)[0]

    def split_of(self, run: int) -> tuple[Any, ...]:
        """The numbers of the run's training, validation and test rows."""
        usable, held = _validate.usable(self.data), (self.data.validation_rows, self.data.test_rows)
        parts = [usable, *(None if part is None else np.atleast_2d(part) for part in held)]
        own = [
            None if part is None else part[self.settings.split[run] % len(part)] for part in parts
        ]
        return np.flatnonzero(own[0]), *own[1:]  # type: ignore[arg-type]

    def subset(self, runs: Sequence[int]) -> "Job":
        keys, settings = jax.tree.map(lambda leaf: leaf[np.array(runs)], (self.keys, self.settings))
        models = self.noise_models and [self.noise_models[run] for run in runs]
        return self._replace(keys=keys, settings=settings, noise_models=models)


def one(key: jax.Array, data: Data, settings: Settings, config: Config) -> Job:
    """A single run. Its arguments may be traced."""
    key = _threefry(key)
    settings, config = _adapted(data, settings, config)
    for name, value in settings._asdict().items():
        if name not in (*_NAMED, "variables") and np.ndim(value) > (2 if name == "noise" else 0):
            raise ValueError(
                f"{name} must be that of one run, found shape {np.shape(value)}; use sweep for "
                f"many."
            )
    if key.ndim:
        raise ValueError(f"key must be that of one run, found shape {key.shape}; use run_many.")
    if settings.variables is not None:
        settings = settings._replace(variables=_warm_start(settings.variables, data, config, None))
    return _checked(Job(key, data, settings, config))


def many(
    keys: jax.Array, data: Data, settings: Settings, config: Config, models: Sequence[Any] = ()
) -> Job:
    """One run for each key, under its own noise if `models` lists that. See `run_many`."""
    keys = _threefry(keys)
    if keys.ndim != 1 or not len(keys):
        raise ValueError(f"keys must hold one key per run, found shape {keys.shape}.")
    settings, config = _adapted(data, settings, config)

    def per_run(name: str, value: Any, rank: int | None) -> np.ndarray:
        value = np.asarray(value)
        if value.ndim == rank:
            return np.broadcast_to(value, (len(keys), *value.shape))
        if value.shape[:1] != keys.shape or (rank is not None and value.ndim != rank + 1):
            raise ValueError(
                f"{name} must have a leading axis of {len(keys)}, one entry per key, "
                f"found shape {value.shape}."
            )
        return value

    fields = settings._asdict()
    for name, value in fields.items():
        if name in _NAMED:
            fields[name] = {k: per_run(k, v, None) for k, v in value.items()} if value else None
        elif name == "variables" and value is not None:
            fields[name] = _warm_start(value, data, config, len(keys))
        elif not (value is None or callable(value)):
            fields[name] = per_run(name, value, 2 if name == "noise" else 0)
    return _checked(Job(keys, data, Settings(**fields), config, models))


def grid(
    data: Data,
    config: Config,
    seeds: int | Sequence[int],
    noise: Any,
    axes: Mapping[str, Any],
    variables: Variables | None = None,
) -> tuple[Job, dict[str, np.ndarray]]:
    """Every combination, and each run's place along `noise`, each axis and `seed`, in that order.

    An axis is a field of `Settings`, or an entry of one such as `loss_args.exponent`.
    """
    seed_values = seed_list(seeds)
    splits = check_splits(data, len(seed_values))
    values: dict[str, Any] = {} if noise is None else {"noise": _noise.listed(noise)}
    for name, given in axes.items():
        if given is not None:
            values[name] = np.atleast_1d(given) if "." in name else np.asarray(given, float).ravel()
    if empty := [name for name, listed in values.items() if not len(listed)]:
        raise ValueError(f"{empty[0]} is empty; give at least one value, or leave it out.")

    shape = [*map(len, values.values()), len(seed_values)]
    places = dict(zip([*values, "seed"], np.indices(shape).reshape(len(shape), -1), strict=True))
    fields: dict[str, Any] = {"split": places["seed"] % splits, "variables": variables}
    models = []
    for name, listed in values.items():
        field, _, entry = name.partition(".")
        if isinstance(listed, list):
            models = [listed[place] for place in places[name]]
        elif entry:
            fields.setdefault(field, {})[entry] = listed[places[name]]
        else:
            fields[field] = listed[places[name]]
    keys = jax.vmap(lambda seed: jax.random.key(seed, impl=KEYS))(seed_values[places["seed"]])
    return many(keys, data, Settings(**fields), config, models), places


def check_splits(data: Data, seeds: int) -> int:
    """Checks `data`, and returns its number of splits: one, or one for each seed."""
    _validate.check_shapes(data)
    if (splits := _validate.split_count(data)) not in (1, seeds):
        raise ValueError(
            f"data holds {splits} splits for {seeds} seeds; give one split, one for each seed, or "
            f"choose them with run_many."
        )
    _validate.training_rows(data)
    return splits


def seed_list(seeds: int | Sequence[int]) -> np.ndarray:
    values = np.arange(seeds) if isinstance(seeds, int | np.integer) else np.asarray(seeds)
    if not values.size or values.dtype.kind not in "iu" or values.ndim != 1:
        raise ValueError(f"seeds must be a positive count or a list of integers, found {seeds!r}.")
    return values


def _adapted(data: Data, settings: Settings, config: Config) -> tuple[Settings, Config]:
    _validate.check_shapes(data)
    model, variables = _models.adapt(config.model)
    if settings.variables is None:
        settings = settings._replace(variables=variables)
    return settings, dataclasses.replace(config, model=model)


def _checked(job: Job) -> Job:
    keys, data, settings, config, models = job[:5]
    if callable(settings.noise):
        settings, models = settings._replace(noise=None), [settings.noise] * keys.size
    if data.noisy_labels is not None and (models or settings.noise is not None):
        raise ValueError(
            "Both noise and Data.noisy_labels were given. To compare them, leave out the latter "
            "and add peerjax.noise.fixed(noisy_labels) to the noise."
        )
    _validate.check_inputs(data, settings, config)
    classes = _models.classes_of(config.model, data.features)
    if models and not keys.ndim:
        data = data._replace(noisy_labels=_noise.draw(keys, models[0], data, classes))
    if models and keys.ndim:
        data, settings = _noise.draw_each(keys, models, data, settings, classes)
    elif data.noisy_labels is not None and methods.sees_true_rates(config.objective):
        rates = _noise.measured_rates(data, classes)
        settings = settings._replace(noise=rates[settings.split % len(rates)])
    if config.epochs is not None:
        rows = _validate.training_rows(data)
        config = dataclasses.replace(
            config, steps=math.ceil(config.epochs * rows / config.batch_size)
        )
    if _objective.method_of(config, settings).acts_between_epochs:
        _check_epochs(config, _validate.training_rows(data))
    return Job(keys, data, settings, with_traceable_rate(config, settings), models)


def _check_epochs(config: Config, rows: int) -> None:
    if (config.steps - 1) * config.batch_size < rows:
        raise ValueError(
            f"{type(config.objective).__name__} learns from all rows between epochs, and "
            f"{config.steps:,} steps of {config.batch_size} end within the first pass over "
            f"{rows:,}; set epochs to 10 or more."
        )


def _warm_start(variables: Variables, data: Data, config: Config, runs: int | None) -> Variables:
    """The variables as the model would make them, with an axis over `runs` if that is given."""
    like = _models.outline(config.model, data.features.shape[1:], data.features.dtype)[0]
    wanted, given = (
        {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}
        for tree in (like, variables)
    )
    if odd := wanted.keys() ^ given.keys():
        raise ValueError(
            f"variables must be those of the model, as in Result.variables; only "
            f"{'the model has' if min(odd) in wanted else 'they have'} {min(odd)}."
        )
    leaves = []
    for name, leaf in wanted.items():
        if np.shape(given[name]) not in (leaf.shape, (runs, *leaf.shape)):
            raise ValueError(
                f"variables{name} must have shape {leaf.shape}"
                f"{f', or that for each of {runs} runs' if runs else ''}; found "
                f"{np.shape(given[name])}."
            )
        leaves.append(
            jnp.asarray(given[name], leaf.dtype)
            if runs is None
            else np.broadcast_to(np.asarray(given[name], leaf.dtype), (runs, *leaf.shape))
        )
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _threefry(keys: Any) -> jax.Array:
    """Keys of JAX's default kind. Under `vmap`, `rbg` keys would make a run depend on the others.

    The first two words of an `rbg` key made from a seed are that seed's default key.
    """
    if not isinstance(keys, jax.Array | np.ndarray):
        raise TypeError(f"key must come from jax.random.key, found {keys!r}.")
    if jax.dtypes.issubdtype(keys.dtype, jax.dtypes.prng_key):
        if jax.random.key_impl(keys) == KEYS:
            return keys  # type: ignore[return-value]
        keys = jax.random.key_data(keys)
    if keys.dtype != np.uint32 or keys.shape[-1:] not in ((2,), (4,)):
        raise TypeError(f"key must come from jax.random.key, found {keys.dtype} {keys.shape}.")
    return jax.random.wrap_key_data(keys[..., :2], impl=KEYS)
