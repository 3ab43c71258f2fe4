"""Many runs as one job, on all devices and hosts, and their predictions."""

import functools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from peerjax.train import _calls, _rounds
from peerjax.train._types import Array, Config, Data, Result, Settings, Sweep, Variables
from peerjax.train._validate import check_inputs, split_count
from peerjax.train.runtime.checkpoints import Folder

Values = float | Sequence[float] | Array

_PREDICT_ROWS = 8192


def sweep(
    data: Data,
    config: Config,
    *,
    seeds: int | Sequence[int] = 8,
    noise: Any = None,
    alpha: Values | None = None,
    learning_rate: Values | None = None,
    l2: Values | None = None,
    progress: bool | None = None,
    checkpoint: Folder | None = None,
    checkpoint_seconds: float = 60.0,
) -> Sweep:
    """Trains every combination of the given settings and seeds.

    Runs are ordered as in nested loops over `noise`, `alpha`, `learning_rate`, `l2` and `seeds`,
    with seeds innermost, so `reshape(-1, number_of_seeds)` groups them by setting. In a job
    on several hosts, every process makes the same call, trains a share and gets all the results.

    Args:
        data: The rows. If it holds several splits, there must be one for each seed.
        config: The model, loss, optimiser and length of training.
        seeds: A count, or the seeds themselves.
        noise: A pair `(e0, e1)`, a list of pairs, or a list of transition matrices.
        alpha: One value or several; likewise `learning_rate` and `l2`. See `Settings`.
        progress: Whether to show a progress bar; by default, only in a terminal or notebook.
        checkpoint: A folder in which to save progress. The same call resumes from it, and
            another call is refused.
        checkpoint_seconds: The least time between two saves.

    >>> features = np.random.default_rng(0).normal(size=(200, 2))
    >>> data = Data(features, features[:, 0] > 0, test_rows=np.arange(50))
    >>> runs = sweep(data, Config(steps=20), seeds=3, alpha=[0.0, 1.0], noise=(0.1, 0.3))
    >>> runs.settings.alpha.tolist(), runs.result.curves.accuracy.shape
    ([0.0, 0.0, 0.0, 1.0, 1.0, 1.0], (6, 20))
    """
    seed_values = np.arange(seeds) if isinstance(seeds, int | np.integer) else np.asarray(seeds)
    if not seed_values.size or seed_values.dtype.kind not in "iu" or seed_values.ndim != 1:
        raise ValueError(f"seeds must be a positive count or a list of integers, found {seeds!r}.")
    if (splits := split_count(data)) not in (1, len(seed_values)):
        raise ValueError(
            f"data holds {splits} splits for {len(seed_values)} seeds; give one split, one for "
            f"each seed, or choose them with run_many."
        )
    axes = {} if noise is None else {"noise": _transitions(noise)}
    for name, values in (("alpha", alpha), ("learning_rate", learning_rate), ("l2", l2)):
        if values is not None:
            axes[name] = np.asarray(values, float).ravel()
    if empty := [name for name, values in axes.items() if not len(values)]:
        raise ValueError(f"{empty[0]} is empty; give at least one value, or leave it out.")

    shape = [*map(len, axes.values()), len(seed_values)]
    *places, seed_place = np.indices(shape).reshape(len(shape), -1)
    chosen: dict[str, Any] = {
        name: axes[name][place] for name, place in zip(axes, places, strict=True)
    }
    settings = Settings(split=seed_place % splits, **chosen)
    check_inputs(data, settings, config)
    keys = jax.vmap(jax.random.key)(seed_values[seed_place])
    result = _rounds.train(keys, data, settings, config, progress, checkpoint, checkpoint_seconds)
    return Sweep(seed_values[seed_place], settings, result)


def run_many(
    keys: jax.Array,
    data: Data,
    settings: Settings,
    config: Config,
    *,
    progress: bool | None = None,
    checkpoint: Folder | None = None,
    checkpoint_seconds: float = 60.0,
) -> Result:
    """`run` for each key, on all devices, for lists of runs that do not form a grid.

    Each setting is either one value for all runs or has a leading axis over them; the arrays in
    `loss_args` always have that axis. The result holds NumPy arrays. The options are `sweep`'s.
    """
    if not jax.dtypes.issubdtype(keys.dtype, jax.dtypes.prng_key):
        keys = jax.random.wrap_key_data(keys)
    if keys.ndim != 1 or not len(keys):
        raise ValueError(f"keys must hold one key per run, found shape {keys.shape}.")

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

    fields: dict[str, Any] = {
        name: per_run(name, value, 2 if name == "noise" else 0)
        for name, value in settings._asdict().items()
        if value is not None and name != "loss_args"
    }
    if settings.loss_args:
        fields["loss_args"] = {
            name: per_run(name, value, None) for name, value in settings.loss_args.items()
        }
    settings = Settings(**fields)
    check_inputs(data, settings, config)
    return _rounds.train(keys, data, settings, config, progress, checkpoint, checkpoint_seconds)


def predict(model: nn.Module, result: Result, features: Array) -> np.ndarray:
    """The trained model's logits, `[N]` or `[N, K]`, with a leading axis if there are many runs."""
    if not np.ndim(result.diverged):
        return predict(model, jax.tree.map(lambda leaf: leaf[None], result), features)[0]
    blocks = [
        np.asarray(_score_runs(model, result.variables, features[first : first + _PREDICT_ROWS]))
        for first in range(0, max(len(features), 1), _PREDICT_ROWS)
    ]
    return np.concatenate(blocks, axis=1)


@functools.partial(jax.jit, static_argnums=0)
def _score_runs(model: nn.Module, variables: Variables, features: jax.Array) -> jax.Array:
    return jax.lax.map(lambda one: _calls.score(model, one, features), variables)


def _transitions(noise: Any) -> np.ndarray:
    """A stack of transition matrices from the forms that `sweep` accepts."""
    values = np.asarray(noise, float)
    if values.ndim == 3 or (values.ndim == 2 and values.shape[0] == values.shape[1] > 2):
        return values.reshape(-1, *values.shape[-2:])
    if values.ndim not in (1, 2) or values.shape[-1] != 2:
        raise ValueError(
            f"noise must be a pair (e0, e1), a list of pairs or a list of transition matrices, "
            f"found shape {values.shape}."
        )
    # Read as two pairs, a 2×2 transition matrix would have e0 + e1 = 1 twice.
    if values.shape == (2, 2) and np.allclose(values.sum(axis=1), 1) and np.trace(values) > 1:
        return values[None]
    e0, e1 = np.atleast_2d(values).T
    return np.stack([1 - e0, e0, e1, 1 - e1], axis=1).reshape(-1, 2, 2)
