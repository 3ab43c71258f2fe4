"""Data parallelism: one model, with each batch split over the devices of all processes."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from peerjax.losses import zero_one
from peerjax.train import _calls, _run
from peerjax.train._feed import ArrayFeed, StreamFeed, stacked
from peerjax.train._run import Batch, State
from peerjax.train._types import Config, Curves, Data, Result, Settings, Stream, Variables
from peerjax.train.runtime import checkpoints, lifeline, placement
from peerjax.train.runtime.progress import progress_bar

# Batches go to the devices in blocks, and the host reads the next block while they train.
_BLOCK_STEPS = 32
_BLOCK_BYTES = 2**25


class _Carry(NamedTuple):
    state: State
    total: jax.Array  # the sum of the losses since the last record


@lifeline.watching()
def run_parallel(
    key: jax.Array,
    data: Data | Stream,
    settings: Settings,
    config: Config,
    *,
    progress: bool | None = None,
    checkpoint: checkpoints.Folder | None = None,
    checkpoint_seconds: float = 60.0,
) -> Result:
    """Trains one model, with each batch split over all devices of all processes.

    The features stay on the host, so they can be a memory map of any size. Given `Data`, the
    result is that of `run` up to rounding, since the peer term, the weights and Linen's
    `BatchNorm` all use the whole batch. Only dropout masks depend on the number of devices.

    Args:
        key: Sets the injected noise, the initial weights and the batches.
        data: Arrays, or a `Stream` of batches. Every process passes the same.
        settings: One value for each setting.
        config: As for `run`. `batch_size` counts the rows on all devices together.
        progress: Whether to show a progress bar; by default, only in a terminal or notebook.
        checkpoint: A folder in which to save progress. The same call resumes from it and ends
            with the same result, bit for bit on the same CPU devices. Another call is refused.
        checkpoint_seconds: The least time between two saves.

    >>> features = np.random.default_rng(0).normal(size=(200, 2))
    >>> data = Data(features, features[:, 0] > 0, test_rows=np.arange(50))
    >>> settings = Settings(learning_rate=0.01)
    >>> result = run_parallel(jax.random.key(1), data, settings, Config(steps=100))
    >>> bool(result.curves.accuracy[-1] > 0.9)
    True
    """
    key, settings = _one_run(key, settings)
    if not isinstance(data, Data | Stream):
        raise TypeError(
            f"data must be Data or Stream, found {type(data).__name__}; wrap an iterator of "
            f"batches in peerjax.train.Stream."
        )
    feed: ArrayFeed | StreamFeed = (
        ArrayFeed(data, settings, config)
        if isinstance(data, Data)
        else StreamFeed(data, settings, config)
    )
    store = checkpoints.open_store(
        checkpoint,
        checkpoint_seconds,
        function="run_parallel",
        keys=np.asarray(jax.random.key_data(key)),
        data=feed.identity,
        rows=feed.rows,
        settings=settings,
        config=config,
    )
    devices, part = placement.split_batch(config.batch_size)
    advance, count_errors = _compiled(_run.any_length(config), devices)
    example = np.asarray(feed.rows.features[:1])
    length = min(_BLOCK_STEPS, max(1, _BLOCK_BYTES // (example.nbytes * config.batch_size)))

    fresh = _start(key, feed.rows._replace(features=example), settings, _run.any_length(config))
    source = fresh._replace(variables={}, optimizer=())
    carry = _Carry(fresh._replace(noisy_labels=None), jnp.zeros(()))
    spans = _run.record_spans(config)
    unmeasured = np.full(len(spans), np.nan, carry.total.dtype)
    curves, done = Curves(spans[:, 1], unmeasured.copy(), unmeasured.copy()), 0
    if store and (found := store.found("state")):
        (done,) = found[-1]
        saved, curves = store.load("state", (done,), (placement.bare(carry), curves))
        carry, curves = placement.with_keys(saved, carry), jax.tree.map(np.array, curves)
    carry, settings = placement.copies((carry, settings), devices)
    del fresh
    batches = feed.training(source, done, part)

    with progress_bar("Training", config.steps, progress) as bar:
        bar.update(done)
        for record, (first, end) in enumerate(spans.tolist()):
            while done < end:
                block, count = stacked(itertools.islice(batches, end - done), length, devices)
                block = placement.scatter(block, devices)
                jax.block_until_ready(carry)
                span = np.array([done, done + count], np.int32)
                carry = advance(carry, block, settings, span, np.bool_(done == first))
                done += count
                bar.update(count)
                if done == end:
                    total, diverged = placement.first_copy((carry.total, carry.state.diverged))
                    curves.loss[record] = total / (end - first)
                    if not diverged:
                        blocks = _blocks(feed.testing(part), length, devices)
                        curves.accuracy[record] = _accuracy(count_errors, carry.state, blocks)
                if store and (done == config.steps or store.due()):
                    store.save("state", (done,), (placement.first_copy(carry), curves))
    variables, diverged = placement.first_copy((carry.state.variables, carry.state.diverged))
    return Result(variables, curves, diverged, jax.device_get(source.noisy_labels))


_start = jax.jit(_run.start, static_argnums=3)


def _one_run(key: jax.Array, settings: Settings) -> tuple[jax.Array, Settings]:
    if not isinstance(key, jax.Array | np.ndarray):
        raise TypeError(f"key must come from jax.random.key, found {key!r}.")
    if not jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.wrap_key_data(key)
    fields: dict[str, Any] = {
        name: np.asarray(value)
        for name, value in settings._asdict().items()
        if value is not None and name != "loss_args"
    }
    for name, value in (fields | {"key": key}).items():
        if value.ndim > (2 if name == "noise" else 0):
            raise ValueError(
                f"{name} must be that of one run, found shape {value.shape}; use sweep for many."
            )
    return key, Settings(**fields, loss_args=jax.tree.map(np.asarray, settings.loss_args))


def _blocks(batches: Iterator[Batch], length: int, devices: int) -> Iterator[tuple[Batch, int]]:
    while (block := stacked(batches, length, devices))[1]:
        yield placement.scatter(block[0], devices), block[1]


def _accuracy(
    count_errors: Callable[..., Any], state: State, blocks: Iterator[tuple[Batch, int]]
) -> float:
    totals = np.zeros(2)
    for block, count in blocks:
        totals += placement.first_copy(count_errors(state.variables, block, np.int32(count)))
    errors, rows = totals
    return 1 - errors / rows if rows else np.nan


@functools.lru_cache(maxsize=8)
def _compiled(config: Config, devices: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def advance(
        carry: _Carry, block: Batch, settings: Settings, span: jax.Array, new_record: jax.Array
    ) -> _Carry:
        def one_step(index: jax.Array, carry: _Carry) -> _Carry:
            batch = jax.tree.map(lambda leaf: leaf[index - span[0]], block)
            state, loss = _run.step(carry.state, index, batch, settings, config, placement.AXIS)
            return _Carry(state, carry.total + loss)

        carry = carry._replace(total=jnp.where(new_record, 0, carry.total))
        state, total = jax.lax.fori_loop(span[0], span[1], one_step, carry)
        return _Carry(_run.mark_divergence(state, total), total)

    def count_errors(variables: Variables, block: Batch, count: jax.Array) -> jax.Array:
        def add(index: jax.Array, totals: jax.Array) -> jax.Array:
            features, labels, counted = jax.tree.map(lambda leaf: leaf[index], block)
            errors = zero_one(_calls.score(config.model, variables, features), labels)
            return totals + jnp.stack([jnp.where(counted, errors, 0).sum(), counted.sum()])

        return jax.lax.psum(jax.lax.fori_loop(0, count, add, jnp.zeros(2)), placement.AXIS)

    return (
        placement.over_batch(advance, (0, 0, 0, None, None), devices, donate=(0,)),
        placement.over_batch(count_errors, (0, 0, None), devices),
    )
