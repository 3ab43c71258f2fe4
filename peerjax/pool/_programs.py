"""Keeps traced programs beside JAX's compilation cache, which alone spares only their compiling."""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from importlib import metadata, util
from pathlib import Path
from typing import Any

import jax
from jax import export

from peerjax.files import atomic_path

_PACKAGES = ("jax", "jaxlib", "flax", "optax")
# JAX's settings that change what tracing gives.
_SETTINGS = (
    "jax_enable_x64",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
    "jax_default_matmul_precision",
)


def traced(name: str, make: Callable[[], Callable[..., Any]], shapes: Sequence[Any]) -> Any:
    """The function `make()`, traced for `shapes` now or by an earlier process.

    `name` must hold whatever the function depends on, besides the shapes and peerjax's source.
    """
    path = _path(name, shapes)
    if path is not None:
        with contextlib.suppress(OSError):
            content = path.read_bytes()
            digest, program = content[:32], content[32:]
            if hashlib.sha256(program).digest() == digest:
                return export.deserialize(bytearray(program)).call
    exported = export.export(jax.jit(make()))(*shapes)
    if path is not None:
        program = bytes(exported.serialize())
        with contextlib.suppress(OSError), atomic_path(path) as partial:
            partial.write_bytes(hashlib.sha256(program).digest() + program)
    return exported.call


def _cache_folder() -> Path | None:
    """JAX runs what it finds in its cache folder, so that folder is already trusted with code."""
    folder = jax.config.values["jax_compilation_cache_dir"]
    return Path(folder) if folder and Path(folder).is_dir() else None


def _path(name: str, shapes: Sequence[Any]) -> Path | None:
    # JAX serialises with flatbuffers, which it does not itself install.
    if (folder := _cache_folder()) is None or util.find_spec("flatbuffers") is None:
        return None
    versions = [metadata.version(package) for package in _PACKAGES]
    settings = [jax.config.values.get(setting) for setting in _SETTINGS]
    key = hashlib.sha256(repr((name, shapes, versions, settings, jax.default_backend())).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        key.update(source.read_bytes())
    return folder / f"peerjax-{key.hexdigest()}.program"
