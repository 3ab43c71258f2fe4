"""Times on the wall and on the CPU, and jobs in processes of their own."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

_Result = TypeVar("_Result")


class Seconds(NamedTuple):
    """`cpu` sums all threads and finished child processes, and changes little on a busy machine."""

    wall: float
    cpu: float


def timed(action: Callable[[], object], repeats: int = 1) -> Seconds:
    """The medians over `repeats` calls."""
    spans = []
    for _ in range(repeats):
        start = _now()
        action()
        spans.append(_now() - start)
    return Seconds(*np.median(spans, axis=0).tolist())


def compared(ours: Seconds, theirs: Seconds) -> dict[str, float]:
    return {
        "seconds": ours.wall,
        "cleanlab seconds": theirs.wall,
        "ratio": ours.wall / theirs.wall,
        "CPU seconds": ours.cpu,
        "cleanlab CPU seconds": theirs.cpu,
        "CPU ratio": ours.cpu / theirs.cpu,
    }


def in_new_process(job: Callable[..., _Result], *arguments: Any) -> _Result:
    """So that the job's peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def _now() -> np.ndarray:
    spent = os.times()
    children = spent.children_user + spent.children_system
    return np.array([time.perf_counter(), time.process_time() + children])
