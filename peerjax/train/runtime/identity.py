"""When two descriptions are of the same job.

A description is JSON with these parts:

    fields       values that must be equal. One that is absent is not in use, so a field that a
                 later release adds locks nobody out. Of a dictionary, only shared keys count.
    behaviour    by part, such as the model or the loss, what it gave for fixed inputs
    environment  versions and platform, which only say how closely the behaviour must agree
    random       a sample of the random streams, on which most behaviour depends
"""

import hashlib
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

Description = Mapping[str, Any]

# Relative tolerances: for rounding on another processor, and for other kernels altogether.
_SAME_ENVIRONMENT, _OTHER_ENVIRONMENT = 1e-3, 3e-2
_HASHED_BYTES = 2**24


def check(saved: Description, job: Description, what: str) -> None:
    """Refuses to take up `what` for another job, and warns of what cannot be compared."""
    differs, unverified = compare(saved, job)
    if differs:
        raise ValueError(
            f"{what} belongs to a job that differs in {', '.join(differs)}; repeat that job to "
            f"resume it, or choose another folder."
        )
    if unverified:
        warnings.warn(
            f"{what} was written by an earlier peerjax or with other libraries. Its data, seeds "
            f"and settings match, but its {', '.join(unverified)} cannot be verified; if you have "
            f"changed them, choose another folder.",
            stacklevel=2,
        )


def compare(saved: Description, job: Description) -> tuple[list[str], list[str]]:
    """The names of what differs, and of what cannot be compared."""
    old, new = saved["fields"], job["fields"]
    differs = [name for name in {**new, **old} if not _equal(old.get(name), new.get(name))]
    if "behaviour" not in saved:
        return differs, list(job["behaviour"])
    unverified = []
    same = saved["environment"] == job["environment"]
    tolerance = _SAME_ENVIRONMENT if same else _OTHER_ENVIRONMENT
    same_streams = _close(saved["random"], job["random"], tolerance)
    for name, probe in job["behaviour"].items():
        before = saved["behaviour"].get(name)
        if before is None or before["revision"] != probe["revision"]:
            unverified.append(name)
        elif before["shapes"] != probe["shapes"]:
            differs.append(name)
        elif not _close(before["values"], probe["values"], tolerance):
            (differs if same_streams or not probe["random"] else unverified).append(name)
    return list(dict.fromkeys(differs)), [] if differs else unverified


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


def _equal(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(old[name] == new[name] for name in old.keys() & new.keys())
    return old == new


def _close(old: list[Any], new: list[Any], tolerance: float) -> bool:
    """JSON holds NaN as `None`. Values near 0 are judged on the scale of the typical one."""
    before, after = np.array(old, float), np.array(new, float)
    if before.shape != after.shape:
        return False
    scale = np.median(np.abs(np.nan_to_num(before))) if before.size else 0
    return np.allclose(before, after, tolerance, tolerance * scale, equal_nan=True)
