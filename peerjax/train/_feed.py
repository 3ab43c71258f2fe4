"""Batches on the host, from an array that may be a memory map or from the user's iterator."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peerjax.train import _models, jobs
from peerjax.train._batches import Batch, Rows, arrange, draw_batch, split_index
from peerjax.train._config import Config
from peerjax.train._records import Data, Settings, Stream
from peerjax.train._validate import check_batch, check_classes

_ROWS_DRAWN_AT_ONCE = 2**18
# A rare class may be missing from a stream's first batches, but hardly from this many.
_BATCHES_OF_ONE_CLASS = 100


class ArrayFeed:
    """The batches that `run` would draw. Only the rows of each batch are ever read."""

    def __init__(self, key: jax.Array, data: Data, settings: Settings, config: Config) -> None:
        self.job, self.identity = jobs.one(key, data, settings, config), None
        self.rows = self.scored = arrange(
            self.job.data._replace(features=np.asarray(data.features))
        )
        counts = np.asarray(self.rows.train_count)
        self.training_rows = counts[split_index(counts, settings.split)]

    def training(self, key: jax.Array, labels: Any, first: int, part: slice) -> Iterator[Batch]:
        """This process's part of each batch, from step `first` on."""
        features, config = self.rows.features, self.job.config
        source = self.rows._replace(features=jnp.arange(len(features))), labels
        steps = np.arange(min(config.steps, max(1, _ROWS_DRAWN_AT_ONCE // config.batch_size)))
        drawing = Config(batch_size=config.batch_size, epochs=config.epochs and 1)
        for offset in range(first, config.steps, len(steps)):
            drawn = _draw(key, offset + steps, *source, self.job.settings.split, drawing)
            drawn = jax.tree.map(lambda leaf: np.asarray(leaf)[:, part], drawn)
            for step in steps:
                batch = jax.tree.map(operator.itemgetter(step), drawn)
                yield batch._replace(features=features[batch.rows])


class StreamFeed:
    """The user's batches, each checked as it arrives."""

    def __init__(self, key: jax.Array, stream: Stream, settings: Settings, config: Config) -> None:
        if settings.noise is not None:
            raise ValueError(
                "noise flips each row's label once, and a stream's rows have no identity; flip "
                "them in the stream, and give a loss its `transition` through loss_args."
            )
        if config.epochs or config.history or (config.metrics and stream.test is None):
            raise ValueError(
                "A stream's rows have no identity, so epochs and history do not apply, and "
                "metrics needs its test rows; or pass Data, whose features may be a memory map."
            )
        self._stream, self.training_rows = stream, None
        self._config = dataclasses.replace(config, model=_models.adapt(config.model)[0])
        self._source = iter(stream.batches(0) if callable(stream.batches) else stream.batches)
        self._first = self._next(self._source, 0, None)
        first = Data(self._first.features, self._first.labels)
        # One batch is not the data: it may hold one class, and has no test rows.
        mixed = first._replace(labels=np.arange(config.batch_size) % 2)
        job = jobs.one(key, mixed, settings, dataclasses.replace(config, metrics={}))
        self.job = job._replace(
            data=first._replace(weights=self._first.weights),
            config=dataclasses.replace(job.config, metrics=config.metrics),
        )
        self.rows = self.scored = arrange(first)
        test = None if stream.test is None else Data(*stream.test)
        if test is not None:
            check_batch(test, self._config, "The stream's test rows", first.features.shape[1:])
            every: Any = np.arange(len(test.labels))[None]
            self.scored = arrange(test)._replace(
                features=np.asarray(test.features), test_rows=every
            )
        self.identity = self._first[:3], test and test[:4]

    def training(self, key: jax.Array, labels: Any, first: int, part: slice) -> Iterator[Batch]:
        source: Iterator[Any] = itertools.chain([self._first[:3]], self._source)
        if first and callable(self._stream.batches):
            source = iter(self._stream.batches(first))
        else:
            source = itertools.islice(source, first, None)
        seen, enough = [], min(_BATCHES_OF_ONE_CLASS, self.job.config.steps)
        for step in itertools.count(first):
            batch = self._next(source, step, self._first)
            seen += [batch.labels] * (step < enough)
            if len(seen) == step + 1 == enough:
                check_classes(np.concatenate(seen), f"The stream's first {enough} batches")
            yield jax.tree.map(lambda leaf: leaf[part], batch)

    def _next(self, source: Iterator[Any], step: int, like: Batch | None) -> Batch:
        config, item = self._config, next(source, None)
        if item is None:
            raise ValueError(
                f"The stream ended before batch {step}, and steps is {config.steps}; repeat the "
                f"data or lower steps."
            )
        if not isinstance(item, tuple | list) or len(item) not in (2, 3):
            raise ValueError(
                f"Batch {step} must be (features, labels) or (features, labels, weights), found "
                f"{type(item).__name__}."
            )
        # A copy, because a loader may refill its buffer while this batch waits for its block.
        batch = Data(*(np.asarray(array).copy() for array in item if array is not None))
        check_batch(batch, config, f"Batch {step}", like and like.features.shape[1:])
        if len(batch.labels) != config.batch_size:
            raise ValueError(
                f"Batch {step} has {len(batch.labels)} rows, and batch_size is "
                f"{config.batch_size}; drop short batches, or pad them with rows of weight 0."
            )
        if like and (like.weights is None) != (batch.weights is None):
            raise ValueError(f"Batch {step} and batch 0 must both have weights, or neither.")
        features = batch.features.astype((like or batch).features.dtype, copy=False)
        weights = None if batch.weights is None else batch.weights.astype(float)
        return Batch(features, batch.labels.astype(int), weights)  # type: ignore[arg-type]


def stacked(batches: Iterable[Batch], length: int, devices: int) -> tuple[Batch | None, int]:
    """Up to `length` batches as `[devices, length, rows, ...]`, and how many there were."""
    taken = list(itertools.islice(batches, length))

    def stack(*leaves: np.ndarray) -> np.ndarray:
        shape = (devices, length, len(leaves[0]) // devices, *leaves[0].shape[1:])
        block = np.zeros(shape, jax.dtypes.canonicalize_dtype(leaves[0].dtype))
        for place, leaf in enumerate(leaves):
            block[:, place] = leaf.reshape(devices, *shape[2:])
        return block

    return jax.tree.map(stack, *taken) if taken else None, len(taken)


@functools.partial(jax.jit, static_argnums=5)
def _draw(
    key: jax.Array, steps: jax.Array, rows: Rows, labels: jax.Array, split: Any, config: Config
) -> Batch:
    return jax.vmap(lambda step: draw_batch(key, step, rows, labels, split, config))(steps)
