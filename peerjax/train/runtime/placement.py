"""All device set-up and placement."""

import functools
import importlib.util
import os
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from peerjax._cores import core_count, share_gpu_memory
from peerjax.files import private_cache
from peerjax.train.runtime import hosts

AXIS = "devices"
# Runs that a CPU core trains together should fit in its cache.
_CPU_CHUNK_BYTES = 2**21
_CPU_MEMORY_BYTES = 2**27
# The estimate of a run's size leaves out XLA's temporaries, hence the wide margin.
_ACCELERATOR_MEMORY_SHARE = 0.25
# Once every core has runs of its own, splitting an operation between threads only adds waiting.
# The lower optimisation level leaves short loops vectorised, where the default unrolls them.
_BUSY_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
    "xla_backend_optimization_level": 1,
}
# These take about a third off the compiling, and slow the program by up to half.
_BRIEF_OPTIONS: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
}
# Each weight matrix is drawn by its own copy of the random generator, and LLVM takes about half a
# second to optimise each copy. With this many, that costs more than running them unoptimised.
_MANY_DRAWS = 6
_UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}
# XLA uses a host array in place only if it starts at a multiple of this.
_CPU_ALIGNMENT = 64


def configure(
    *,
    cpu_devices: int | None = None,
    cache: bool = True,
    coordinator: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
) -> None:
    """Gives JAX one CPU device per core and a compilation cache, and joins several hosts.

    Call it before the first JAX operation: later, the device count can no longer change. A
    device count or cache folder that you have already set through JAX is kept. With the `encoders`
    extra, JAX is also asked to take a GPU's memory only as it needs it.

    Args:
        cpu_devices: How many CPU devices to make, instead of one per available core.
        cache: Whether to keep compiled code in the user's cache folder, or under
            `$PEERJAX_CACHE_DIR` if that is set. A job on several hosts does not use it.
        coordinator: `HOST:PORT` of process 0, to join a job on several hosts through
            `jax.distributed`. The call returns once all processes have made it.
        num_processes: How many processes that job has; usually one per host.
        process_id: This process's number, from 0.
    """
    chosen = jax.config.values["jax_num_cpu_devices"] > 0 or (
        "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    )
    if cpu_devices is not None and cpu_devices < 1:
        raise ValueError(f"cpu_devices must be at least 1, found {cpu_devices}.")
    if cpu_devices is not None or not chosen:
        try:
            jax.config.update("jax_num_cpu_devices", cpu_devices or core_count())
        except RuntimeError:
            warnings.warn(
                "JAX has already started, so its CPU device count is fixed; call "
                "peerjax.configure() before the first JAX operation to use every core.",
                stacklevel=2,
            )
    if importlib.util.find_spec("sentence_transformers"):
        share_gpu_memory()
    joining = (coordinator, num_processes, process_id) != (None, None, None)
    # In JAX 0.12, CPU collectives hang when the processes of a job start with a filled cache.
    if (
        cache
        and not joining
        and not jax.config.values["jax_compilation_cache_dir"]
        and (folder := private_cache("compiled"))
    ):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if joining:
        hosts.join(coordinator, num_processes, process_id)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def layout(runs: int, step_bytes: int, held_bytes: int) -> tuple[int, int]:
    """How many of this process's devices to use, and how many runs each one trains at a time."""
    devices = jax.local_devices()[:runs]
    if on_cpu():
        fitting = min(_CPU_CHUNK_BYTES // step_bytes, _CPU_MEMORY_BYTES // held_bytes)
    else:
        memory = (devices[0].memory_stats() or {}).get("bytes_limit", 2**32)
        fitting = int(memory * _ACCELERATOR_MEMORY_SHARE) // held_bytes
    per_device = -(-runs // len(devices))
    rounds = -(-per_device // max(1, fitting))
    return len(devices), -(-per_device // rounds)


def split_batch(batch_size: int) -> tuple[int, slice]:
    """How many of this process's devices share a batch, and which of its rows they take."""
    rows, rest = divmod(batch_size, jax.process_count())
    if rest:
        raise ValueError(
            f"batch_size must be a multiple of the {jax.process_count()} processes, found "
            f"{batch_size}."
        )
    available = jax.local_device_count()
    devices = max(count for count in range(1, available + 1) if rows % count == 0)
    if devices < available:
        warnings.warn(
            f"A batch of {batch_size} does not split evenly over {jax.device_count()} devices, "
            f"so only {devices * jax.process_count()} will work; make batch_size a multiple.",
            stacklevel=4,
        )
    return devices, slice(jax.process_index() * rows, (jax.process_index() + 1) * rows)


def compiler_options(devices: int, *, brief: bool = False) -> dict[str, Any] | None:
    """XLA's options for a program that gives each of `devices` devices runs of its own.

    A `brief` one runs for less time than it takes to compile.
    """
    busy = _BUSY_CPU_OPTIONS if devices >= core_count() else {}
    return _known(busy, _BRIEF_OPTIONS if brief else {}) if on_cpu() else None


def starting_options(variables: Any) -> dict[str, Any] | None:
    """XLA's options for the program that draws these variables, if it needs its own."""
    drawn = sum(leaf.ndim > 1 for leaf in jax.tree.leaves(variables))
    return _known(_UNOPTIMISED) if on_cpu() and drawn >= _MANY_DRAWS else None


def over_batch(
    function: Callable[..., Any],
    in_axes: tuple[int | None, ...],
    devices: int,
    donate: tuple[int, ...] = (),
) -> Callable[..., Any]:
    """Maps a function over `devices` devices in each process, which it addresses as `AXIS`."""
    by_host = [jax.local_devices(process)[:devices] for process in range(jax.process_count())]
    everywhere = [device for host in by_host for device in host]
    return jax.pmap(function, AXIS, in_axes=in_axes, devices=everywhere, donate_argnums=donate)


def replicate(tree: Any, devices: int) -> Any:
    """Gives each device the arrays once, rather than at every call. CPU devices share one copy."""
    shared = jax.tree.map(_aligned, tree) if on_cpu() else tree
    return jax.device_put(shared, _sharding(devices, PartitionSpec()), may_alias=True)


def scatter(tree: Any, devices: int) -> Any:
    """Sends entry `i` of the leading axis to device `i`."""
    return jax.device_put(tree, _sharding(devices, PartitionSpec(AXIS)))


def copies(tree: Any, devices: int) -> Any:
    """One copy of each array per device, along a new leading axis."""
    stacks = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (devices, *leaf.shape)), bare(tree))
    return scatter(with_keys(stacks, tree), devices)


def first_copy(tree: Any) -> Any:
    """The inverse of `copies`, as NumPy arrays."""
    return jax.tree.map(lambda leaf: np.array(leaf.addressable_data(0))[0, ...], bare(tree))


def bare(tree: Any) -> Any:
    """Replaces random keys, which NumPy cannot hold, by their data."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def with_keys(tree: Any, like: Any) -> Any:
    """The inverse of `bare`."""

    def restored(leaf: Any, model: Any) -> Any:
        if _is_key(model):
            return jax.random.wrap_key_data(leaf, impl=jax.random.key_impl(model))
        return leaf

    return jax.tree.map(restored, tree, like)


def shapes(tree: Any, leading: tuple[int, ...] = ()) -> Any:
    """The shapes and types that arrays would have on a device, without moving them there."""

    def shape(leaf: Any) -> jax.ShapeDtypeStruct:
        dtype = jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct((*leading, *leaf.shape), dtype)

    return jax.tree.map(shape, tree)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _aligned(array: Any) -> np.ndarray:
    array, dtype = np.asarray(array), np.dtype(jax.dtypes.canonicalize_dtype(array.dtype))
    if array.dtype == dtype and array.flags.c_contiguous and not array.ctypes.data % _CPU_ALIGNMENT:
        return array
    size = array.size * dtype.itemsize
    memory = np.empty(size + _CPU_ALIGNMENT, np.uint8)
    offset = -memory.ctypes.data % _CPU_ALIGNMENT
    copy = memory[offset : offset + size].view(dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _known(*sets: dict[str, Any]) -> dict[str, Any] | None:
    """XLA's options come and go, and a sweep should lose only speed when one does."""
    known = (options for options in sets if options and _compiles_with(*options.items()))
    return {name: value for options in known for name, value in options.items()} or None


@functools.cache
def _compiles_with(*options: tuple[str, Any]) -> bool:
    try:
        jax.jit(lambda: None).lower().compile(dict(options))
    except (RuntimeError, ValueError):
        return False
    return True


def _sharding(devices: int, spec: PartitionSpec) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.local_devices()[:devices]), (AXIS,)), spec)
