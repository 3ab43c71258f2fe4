"""Trains many runs in rounds that fit the devices: `vmap` over runs, and `pmap` of that."""

import functools
import math
import tempfile
from collections.abc import Callable
from typing import IO, Any

import flax.linen as nn
import jax
import numpy as np

from peerjax.train import _calls, _run
from peerjax.train._types import Config, Curves, Data, Result, Settings
from peerjax.train.runtime import checkpoints, hosts, lifeline, placement
from peerjax.train.runtime.progress import progress_bar

# An array of results that would be larger than this is kept in a temporary file.
_SPILL_BYTES = 2**28


@lifeline.watching()
def train(
    keys: jax.Array,
    data: Data,
    settings: Settings,
    config: Config,
    progress: bool | None,
    checkpoint: checkpoints.Folder | None,
    checkpoint_seconds: float,
) -> Result:
    """Trains the runs in rounds of one shape, repeating the last run to fill the last round."""
    runs, spans, processes = len(keys), _run.record_spans(config), jax.process_count()
    key_data, rows = np.asarray(jax.random.key_data(keys)), _run.arrange(data)
    store = checkpoints.open_store(
        checkpoint,
        checkpoint_seconds,
        function="sweep",
        keys=key_data,
        data=data,
        rows=rows,
        settings=settings,
        config=config,
    )
    layout = placement.layout(math.ceil(runs / processes), *_bytes_per_run(rows, settings, config))
    devices, width = hosts.from_first(np.array(layout, np.int32)).tolist()
    size = processes * devices * width
    start, segment = _compiled(_run.any_length(config), devices)
    results = _Results(runs)
    saver = _Saver(store, results, size, rows, settings, config) if store else None
    rows = placement.replicate(rows, devices)

    total = math.ceil((runs - results.count) / size) * len(spans)
    with progress_bar(f"Training {runs} runs", total, progress) as bar:
        while results.count < runs:
            slots = results.count + np.arange(size).reshape(processes, devices, width)
            chunk = np.minimum(slots[jax.process_index()], runs - 1)
            take = functools.partial(np.take, indices=chunk, axis=0)
            chunk_keys, chunk_settings = placement.scatter(
                jax.tree.map(take, (key_data, settings)), devices
            )
            state = start(chunk_keys, rows, chunk_settings)
            points: list[Curves] = []
            if saver:
                state, points = saver.resume(state, chunk.shape)
                bar.update(len(points))
            for span in spans[len(points) :]:
                state, point = segment(state, span, rows, chunk_settings)
                points.append(point)
                # Waiting for the segment before this one keeps the bar true and the devices busy.
                jax.block_until_ready(points[-2:-1])
                bar.update()
                if saver and len(points) < len(spans):
                    saver.within_round(state, points)
            done = Result(state.variables, _curves(points), state.diverged, state.noisy_labels)
            results.add(_from_all(done))
            if saver:
                saver.after_round()
    return results.between(0, runs)


class _Results:
    """Collects results in order, without a second copy, and in files if they are very large."""

    def __init__(self, runs: int) -> None:
        self.runs, self.count = runs, 0
        self._arrays: list[np.ndarray] = []
        self._files: dict[int, IO[bytes]] = {}

    def add(self, part: Result) -> None:
        leaves, self._structure = jax.tree.flatten(part)
        count = min(len(part.diverged), self.runs - self.count)
        for place, leaf in enumerate(leaves):
            if not self.count:
                self._arrays.append(self._allocate(place, leaf))
            if place in self._files:
                # Unlike a write through the map, this holds no pages and can report a full disk.
                self._files[place].write(leaf[:count].tobytes())
                self._files[place].flush()
            else:
                self._arrays[place][self.count : self.count + count] = leaf[:count]
        self.count += count
        if self.count == self.runs:
            for file in self._files.values():
                file.close()

    def between(self, first: int, end: int) -> Result:
        return jax.tree.unflatten(self._structure, [array[first:end] for array in self._arrays])

    def _allocate(self, place: int, leaf: np.ndarray) -> np.ndarray:
        shape = (self.runs, *leaf.shape[1:])
        if self.runs * leaf[:1].nbytes <= _SPILL_BYTES:
            return np.empty(shape, leaf.dtype)
        file = self._files[place] = tempfile.TemporaryFile(prefix="peerjax-")  # noqa: SIM115
        array = np.memmap(file, leaf.dtype, "w+", shape=shape)
        file.seek(0)
        return np.asarray(array)


class _Saver:
    """Checkpoints a sweep: its finished runs, and the round in progress between two records."""

    def __init__(
        self,
        store: checkpoints.Store,
        results: _Results,
        size: int,
        rows: _run.Rows,
        settings: Settings,
        config: Config,
    ) -> None:
        def one_record(rows: _run.Rows, settings: Settings) -> tuple[_run.State, Curves]:
            state = _run.start(jax.random.key(0), rows, settings, config)
            state, point = _run.segment(state, jax.numpy.arange(2), rows, settings, config)
            return placement.bare(state), point

        self._store, self._results, self._size = store, results, size
        one_run = jax.tree.map(lambda leaf: leaf[0], settings)
        self._one_record = jax.eval_shape(one_record, *placement.shapes((rows, one_run)))
        for first, end in store.found("runs"):
            if first == results.count:
                state, curves = self._like(end - first, len(_run.record_spans(config)))
                like = Result(state.variables, curves, state.diverged, state.noisy_labels)
                results.add(store.load("runs", (first, end), like))
        self._saved = results.count

    def resume(self, state: _run.State, shape: tuple[int, ...]) -> tuple[_run.State, list[Curves]]:
        """The round's saved state and points, if they were saved for a round of this size."""
        this_round = (self._results.count, self._size)
        found = [numbers for numbers in self._store.found("state") if numbers[:2] == this_round]
        if not found:
            return state, []
        records = found[-1][2]
        saved, curves = jax.tree.map(
            lambda leaf: leaf.reshape(-1, *shape, *leaf.shape[1:])[jax.process_index()],
            self._store.load("state", found[-1], self._like(self._size, records)),
        )
        points = [Curves(*(curve[..., record] for curve in curves)) for record in range(records)]
        return placement.scatter(placement.with_keys(saved, state), shape[0]), points

    def within_round(self, state: _run.State, points: list[Curves]) -> None:
        if self._store.due():
            self._save_finished()
            numbers = (self._results.count, self._size, len(points))
            self._store.save("state", numbers, _from_all((state, _curves(points))))

    def after_round(self) -> None:
        if self._results.count == self._results.runs or self._store.due():
            self._save_finished()

    def _save_finished(self) -> None:
        first, self._saved = self._saved, self._results.count
        if first < self._saved:
            numbers = (first, self._saved)
            self._store.save("runs", numbers, self._results.between(*numbers))

    def _like(self, runs: int, records: int) -> tuple[_run.State, Curves]:
        state, point = self._one_record
        return placement.shapes(state, (runs,)), placement.shapes(point, (runs, records))


def _curves(points: list[Curves]) -> Curves:
    return jax.tree.map(lambda *leaves: np.stack(leaves, axis=2), *points)


def _from_all(tree: Any) -> Any:
    """NumPy arrays with one axis over the runs of all processes and devices."""
    return hosts.gather(
        jax.tree.map(lambda leaf: np.concatenate(np.asarray(leaf)), placement.bare(tree))
    )


@functools.lru_cache(maxsize=32)
def _compiled(config: Config, devices: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def start(key_data: jax.Array, rows: _run.Rows, settings: Settings) -> _run.State:
        return _run.start(jax.random.wrap_key_data(key_data), rows, settings, config)

    segment = functools.partial(_run.segment, config=config)
    return (
        placement.over_runs(start, (0, None, 0), devices),
        placement.over_runs(segment, (0, None, None, 0), devices, donate=(0,)),
    )


def _bytes_per_run(rows: _run.Rows, settings: Settings, config: Config) -> tuple[int, int]:
    """Roughly what one step touches, and the most that a run holds at any time."""
    features = jax.ShapeDtypeStruct(
        (config.batch_size, *rows.features.shape[1:]), rows.features.dtype
    )
    variables, activations = _step_bytes(config.model, placement.shapes(features))
    tested = 0 if rows.test_rows is None else rows.test_rows.shape[1]
    testing = activations * min(tested, _run.TEST_BLOCK) // config.batch_size + 8 * tested
    # Flipping the labels takes several temporary arrays of their size.
    flipping = 0 if settings.noise is None else 6 * rows.labels.nbytes
    step = 3 * variables + activations
    return step, step + testing + flipping


@functools.lru_cache(maxsize=64)
def _step_bytes(model: nn.Module, features: jax.ShapeDtypeStruct) -> tuple[int, ...]:
    """The size of the variables, and of what the backward pass keeps from the forward pass."""

    def touched(features: jax.Array) -> Any:
        variables = _calls.init_model(model, jax.random.key(0), features)
        _, backward = jax.vjp(
            lambda params: _calls.score(model, {**variables, "params": params}, features),
            variables["params"],
        )
        return variables, backward

    return tuple(
        sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(part))
        for part in jax.eval_shape(touched, features)
    )
