"""A folder of orbax checkpoints that belongs to one job. Only process 0 touches it.

job.json          the format's version, and the job's description
state-N-N-N/      training in progress; each replaces the one before
runs-FIRST-END/   finished runs of a sweep

An entry holds each array under its name, such as `state.variables.params.Dense_0.kernel`. In
format 1 the arrays were numbered, and job.json held a hash of the compiled step.
"""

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
from peerjax.train.runtime import hosts
from peerjax.train.runtime.identity import Description, check, digest

Folder = str | os.PathLike[str]

_VERSION = 2
_ENTRY = re.compile(r"(state|runs)((?:-\d+)+)")
# What format 1 recorded, apart from the job's fields.
_NO_LONGER_COMPARED = ("model, loss or optimizer", "JAX version", "use of a checkpoint")


class Store:
    """Saves and restores trees of NumPy arrays. Every process must make the same calls."""

    def __init__(self, folder: Folder, job: Description, seconds: float) -> None:
        if not seconds >= 0:
            raise ValueError(f"checkpoint_seconds must be 0 or more, found {seconds!r}.")
        if "://" in os.fspath(folder):
            raise ValueError(f"checkpoint must be a local or mounted folder, found {folder!r}.")
        self._folder, self._seconds, self._job = Path(folder).expanduser().absolute(), seconds, job
        self._outdated = False
        self._names: list[str] = hosts.on_first(self._claim)
        self._saved_at = time.monotonic()

    def found(self, kind: str) -> list[tuple[int, ...]]:
        """The numbers of each entry of this kind that the folder held when opened, ascending."""
        matches = filter(None, map(_ENTRY.fullmatch, self._names))
        return sorted(tuple(map(int, m[2][1:].split("-"))) for m in matches if m[1] == kind)

    def due(self) -> bool:
        return bool(hosts.from_first(np.bool_(time.monotonic() - self._saved_at >= self._seconds)))

    def save(self, kind: str, numbers: tuple[int, ...], tree: Any) -> None:
        """Writes an entry atomically, then drops the states that it makes obsolete."""
        hosts.on_first(lambda: self._write(self._path(kind, numbers), _named(tree)))
        self._saved_at = time.monotonic()

    def load(self, kind: str, numbers: tuple[int, ...], like: Any) -> Any:
        """Reads an entry with the structure, shapes and types of `like`."""
        tree = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), like)
        hosts.on_first(lambda: _read_into(self._path(kind, numbers), _named(tree)))
        return hosts.from_first(tree)

    def _path(self, kind: str, numbers: tuple[int, ...]) -> Path:
        return self._folder / "-".join(map(str, (kind, *numbers)))

    def _claim(self) -> list[str]:
        self._folder.mkdir(parents=True, exist_ok=True)
        names = [path.name for path in self._folder.iterdir() if not path.name.startswith(".")]
        if not names:
            self._describe()
            return []
        version, saved = self._read_description()
        self._outdated = version < _VERSION
        job = {**self._job, "fields": self._job["fields"] | self._job["format 1"]}
        check(saved, job if version == 1 else self._job, str(self._folder))
        return names

    def _describe(self) -> None:
        job = {name: part for name, part in self._job.items() if name != "format 1"}
        write_json(self._folder / "job.json", {"version": _VERSION, "job": job})

    def _read_description(self) -> tuple[int, Description]:
        try:
            content = json.loads((self._folder / "job.json").read_text(encoding="utf-8"))
            version = content["version"]
            if version == 1:
                absent, job = digest(None), dict(content["job"])
                kept = [n for n in job if n not in _NO_LONGER_COMPARED and job[n] != absent]
                return version, {"fields": {name: job[name] for name in kept}}
            if version == _VERSION:
                parts = ("fields", "behaviour", "environment", "random")
                return version, {name: content["job"][name] for name in parts}
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{self._folder} is not empty and has no readable job.json, so it is not a "
                f"checkpoint folder; choose a new or empty one."
            ) from error
        raise ValueError(
            f"{self._folder} has checkpoint format {version}, and this peerjax reads up to "
            f"{_VERSION}; upgrade peerjax."
        )

    def _write(self, path: Path, leaves: dict[str, np.ndarray]) -> None:
        if self._outdated:
            self._describe()
            self._outdated = False
        arrays = {name: np.asarray(leaf) for name, leaf in leaves.items() if leaf.size}
        arrays["checksum"] = np.frombuffer(digest(arrays).encode(), np.uint8)
        with _checkpointer() as checkpointer:
            checkpointer.save(path, arrays, force=True)
        # orbax's own rotation knows one series of steps, and a finished round outdates a state.
        for other in self._folder.iterdir():
            if other != path and (other.name.startswith("state-") or "-tmp" in other.name):
                shutil.rmtree(other, ignore_errors=True)


def _named(tree: Any) -> dict[str, np.ndarray]:
    """The leaves in order. A slash, as in a user's metric "test/f1", would start a folder."""
    names: dict[str, np.ndarray] = {}
    for path, leaf in jax.tree.leaves_with_path(tree):
        name = jax.tree_util.keystr(path, simple=True, separator=".").replace("/", "%2F")
        names[f"{name}.{len(names)}" if name in names else name] = leaf
    return names


def _read_into(path: Path, leaves: dict[str, np.ndarray]) -> None:
    damaged = f"The checkpoint {path} is damaged; delete it to carry on without it."
    try:
        with _checkpointer() as checkpointer:
            arrays = dict(checkpointer.restore(path))
        numbered = "digest" in arrays
        expected = arrays.pop("digest" if numbered else "checksum").tobytes().decode()
    except Exception as error:  # orbax and its storage layer raise many types, and this one itself
        raise ValueError(damaged) from error
    if numbered:
        leaves = {str(place): leaf for place, leaf in enumerate(leaves.values())}
    elif digest(arrays) != expected:
        raise ValueError(damaged)
    for name, leaf in leaves.items():
        if leaf.size and (name not in arrays or np.shape(arrays[name]) != leaf.shape):
            raise ValueError(
                f"{path.parent} belongs to a job that differs in model or optimizer: it has no "
                f"array {name} of shape {leaf.shape}. Repeat that job, or choose another folder."
            )
        if leaf.size:
            leaf[...] = arrays[name]
    if numbered and digest([arrays.get(name, leaf) for name, leaf in leaves.items()]) != expected:
        raise ValueError(f"{damaged} Or it belongs to a job with another model or optimizer.")


def _checkpointer() -> Any:
    # Importing orbax takes a second, which a job without checkpoints should not pay.
    import orbax.checkpoint as ocp

    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
