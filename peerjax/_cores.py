"""The processors that this process may use, and work shared among them."""

import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

MAX_THREADS = 8

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# BLAS's limit is the whole process's. Whichever thread leaves last must restore the first one's.
_limits: list[Any] = []
_limits_lock = threading.Lock()


def core_count() -> int:
    """It heeds the process's affinity and a container's CPU quota."""
    return joblib.cpu_count()


def share_gpu_memory() -> None:
    """JAX would take most of a GPU when it starts, and leave an encoder no room."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def map_on_cores(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Maps on threads, for work that releases the GIL. The earliest item's error is raised."""
    if len(items) < 2 or (threads := min(core_count(), len(items), MAX_THREADS)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


@contextlib.contextmanager
def blas_limit(most: int) -> Iterator[None]:
    """Within this, matrices are multiplied on at most so many threads."""
    with _limits_lock:
        blas = ThreadpoolController().select(user_api="blas")
        _limits.append(blas.limit(limits=min([most, *(one["num_threads"] for one in blas.info())])))
    try:
        yield
    finally:
        with _limits_lock:
            _limits.pop().restore_original_limits()


def multiply_on_cores(
    function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> list[_Result]:
    """`map_on_cores` for work that multiplies matrices, where BLAS's own threads would compete."""
    with blas_limit(1) if len(items) > 1 else contextlib.nullcontext():
        return map_on_cores(function, items)


def stream_on_cores(
    function: Callable[[_Item], _Result], items: Iterable[_Item]
) -> Iterator[_Result]:
    """`map_on_cores`, which holds only a few items at a time."""
    rest = iter(items)
    while some := list(itertools.islice(rest, MAX_THREADS)):
        yield from map_on_cores(function, some)
