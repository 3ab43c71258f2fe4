"""A folder of orbax checkpoints that belongs to one job. Only process 0 touches it.

job.json          the format's version, and what identifies the job
state-N-N-N/      training in progress; each replaces the one before
runs-FIRST-END/   finished runs of a sweep
"""

import hashlib
import json
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from peerjax.files import write_json
from peerjax.train import _run
from peerjax.train._types import Config, Settings
from peerjax.train.runtime import hosts, placement

Folder = str | os.PathLike[str]

_VERSION = 1
_ENTRY = re.compile(r"(state|runs)((?:-\d+)+)")
_HASHED_BYTES = 2**24


class Store:
    """Saves and restores trees of NumPy arrays. Every process must make the same calls."""

    def __init__(self, folder: Folder, job: dict[str, Any], seconds: float) -> None:
        if not seconds >= 0:
            raise ValueError(f"checkpoint_seconds must be 0 or more, found {seconds!r}.")
        if "://" in os.fspath(folder):
            raise ValueError(f"checkpoint must be a local or mounted folder, found {folder!r}.")
        self._folder, self._seconds = Path(folder).expanduser().absolute(), seconds
        self._names: list[str] = hosts.on_first(lambda: self._claim(job))
        self._saved_at = time.monotonic()

    def found(self, kind: str) -> list[tuple[int, ...]]:
        """The numbers of each entry of this kind that the folder held when opened, ascending."""
        matches = filter(None, map(_ENTRY.fullmatch, self._names))
        return sorted(tuple(map(int, m[2][1:].split("-"))) for m in matches if m[1] == kind)

    def due(self) -> bool:
        return bool(hosts.from_first(np.bool_(time.monotonic() - self._saved_at >= self._seconds)))

    def save(self, kind: str, numbers: tuple[int, ...], tree: Any) -> None:
        """Writes an entry atomically, then drops the states that it makes obsolete."""
        hosts.on_first(lambda: self._write(self._path(kind, numbers), jax.tree.leaves(tree)))
        self._saved_at = time.monotonic()

    def load(self, kind: str, numbers: tuple[int, ...], like: Any) -> Any:
        """Reads an entry with the structure, shapes and types of `like`."""
        tree = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), like)
        hosts.on_first(lambda: _read_into(self._path(kind, numbers), jax.tree.leaves(tree)))
        return hosts.from_first(tree)

    def _path(self, kind: str, numbers: tuple[int, ...]) -> Path:
        return self._folder / "-".join(map(str, (kind, *numbers)))

    def _claim(self, job: dict[str, Any]) -> list[str]:
        self._folder.mkdir(parents=True, exist_ok=True)
        manifest = self._folder / "job.json"
        names = [path.name for path in self._folder.iterdir() if not path.name.startswith(".")]
        if not names:
            write_json(manifest, {"version": _VERSION, "job": job})
            return []
        try:
            content = json.loads(manifest.read_text(encoding="utf-8"))
            version = content["version"]
            saved = dict(content["job"]) if version == _VERSION else {}
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{self._folder} is not empty and has no readable job.json, so it is not a "
                f"checkpoint folder; choose a new or empty one."
            ) from error
        if version != _VERSION:
            raise ValueError(
                f"{self._folder} has checkpoint format {version}, and this peerjax reads "
                f"{_VERSION}; upgrade peerjax."
            )
        if changed := [name for name in job if saved.get(name) != job[name]]:
            raise ValueError(
                f"{self._folder} belongs to a job that differs in {', '.join(changed)}; repeat "
                f"that job to resume it, or choose another folder."
            )
        return names

    def _write(self, path: Path, leaves: list[np.ndarray]) -> None:
        arrays = {str(place): np.asarray(leaf) for place, leaf in enumerate(leaves) if leaf.size}
        arrays["digest"] = np.frombuffer(digest(leaves).encode(), np.uint8)
        with _checkpointer() as checkpointer:
            checkpointer.save(path, arrays, force=True)
        for other in self._folder.iterdir():
            if other != path and (other.name.startswith("state-") or "-tmp" in other.name):
                shutil.rmtree(other, ignore_errors=True)


def open_store(
    folder: Folder | None,
    seconds: float,
    *,
    function: str,
    keys: np.ndarray,
    data: Any,
    rows: _run.Rows,
    settings: Settings,
    config: Config,
) -> Store | None:
    """Checks that all processes and the folder, if any, have the same job."""
    if folder is None and jax.process_count() == 1:
        return None
    one_run = jax.tree.map(lambda leaf: leaf[0], settings) if keys.ndim == 2 else settings
    job = {
        "function": function,
        "steps": int(config.steps),
        "batch_size": int(config.batch_size),
        "records": int(config.records),
        "seeds": digest(keys),
        **{name: digest(value) for name, value in settings._asdict().items()},
        "data": digest(data),
        "model, loss or optimizer": _program_digest(rows, one_run, config),
        "JAX version": jax.__version__,
        "use of a checkpoint": folder is not None,
    }
    hosts.check_same(job)
    return None if folder is None else Store(folder, job, seconds)


def digest(tree: Any) -> str:
    """A hash of arrays that reads them in blocks, so a memory map is never loaded whole."""
    state = hashlib.sha256()
    for leaf in jax.tree.leaves(tree, is_leaf=lambda node: node is None):
        array = np.atleast_1d([] if leaf is None else leaf)
        state.update(f"{array.dtype} {array.shape}".encode())
        block = max(1, _HASHED_BYTES // max(1, array[:1].nbytes))
        for first in range(0, len(array), block):
            state.update(array[first : first + block].tobytes())
    return state.hexdigest()


def _program_digest(rows: _run.Rows, settings: Settings, config: Config) -> str:
    """Identifies the model, loss, optimiser and schedule by the code that they trace to."""

    def first_step(key: jax.Array, index: jax.Array, rows: _run.Rows, settings: Settings) -> Any:
        state = _run.start(key, rows, settings, config)
        batch = _run.draw_batch(state, index, rows, settings, config.batch_size)
        return _run.step(state, index, batch, settings, config)

    arguments = placement.shapes((jax.random.key(0), np.int32(0), rows, settings))
    return hashlib.sha256(jax.jit(first_step).lower(*arguments).as_text().encode()).hexdigest()


def _read_into(path: Path, leaves: list[np.ndarray]) -> None:
    advice = f"The checkpoint {path} is damaged; delete it to carry on without it."
    try:
        with _checkpointer() as checkpointer:
            arrays = checkpointer.restore(path)
        for place, leaf in enumerate(leaves):
            if leaf.size:
                leaf[...] = arrays[str(place)]
        expected = arrays["digest"].tobytes().decode()
    except Exception as error:  # orbax and its storage layer raise many types, and this one itself
        raise ValueError(advice) from error
    if digest(leaves) != expected:
        raise ValueError(advice)


def _checkpointer() -> Any:
    # Importing orbax takes a second, which a job without checkpoints should not pay.
    import orbax.checkpoint as ocp

    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
