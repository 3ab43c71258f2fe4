"""Hashes of arrays, and of the source of a user's functions."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import numbers
import site
import sysconfig
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

_HASHED_BYTES = 2**24
# Code in these folders is known by its name, so that an upgrade makes no new job.
_LIBRARIES = (
    str(Path(__file__).parents[1] / "_")[:-1],
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    "<frozen",
)
_SPECIAL_METHODS = ("__call__", "__init__", "__post_init__")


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


def source_digest(thing: Any) -> str:
    """A hash of a function's or object's bytecode and values, and of all that those name.

    Comments, docstrings and layout are not in it. It holds for one version of Python.

    >>> def scaled(factor):
    ...     return lambda value: factor * value
    >>> source_digest(scaled(2)) == source_digest(scaled(2)) != source_digest(scaled(3))
    True
    """
    # Each entry keeps its object alive, or another could take over its id.
    known: dict[int, tuple[Any, str]] = {}

    def visit(one: Any) -> str:
        if id(one) not in known:
            known[id(one)] = one, "itself"
            parts = _parts(one)
            text = parts if isinstance(parts, str) else " ".join(map(visit, parts))
            known[id(one)] = one, hashlib.sha256(ascii(text).encode()).hexdigest()
        return known[id(one)][1]

    return visit(thing)


def _parts(thing: Any) -> str | list[Any]:
    """What stands for `thing`: a text, or the things that it is made of."""
    if thing is None or isinstance(thing, str | bytes | numbers.Number | np.generic | np.dtype):
        return str(thing)
    if isinstance(thing, jax.Array | np.ndarray):
        is_key = jax.dtypes.issubdtype(thing.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(thing) if is_key else thing)
        return array.ravel().tolist() if array.dtype == object else digest(array)
    if isinstance(thing, tuple | list):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(map(source_digest, thing))
    if isinstance(thing, Mapping):
        return sorted(thing.items(), key=lambda item: str(item[0]))
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, types.MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, types.CodeType):
        return [(step.opname, step.argval) for step in dis.get_instructions(thing)]
    if isinstance(thing, types.ModuleType):
        return "module"
    if isinstance(thing, type):
        return _name(thing) if _is_library(thing) else _members(thing)
    if _is_library(thing) and (inner := getattr(thing, "__wrapped__", None)):
        return [inner]
    if isinstance(thing, types.FunctionType):
        return _function_parts(thing)
    return _object_parts(thing)


def _function_parts(function: types.FunctionType) -> list[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    if _is_library(function):
        return [_name(function), cells]
    names = _names(function.__code__)
    used = cells + [function.__globals__[name] for name in names if name in function.__globals__]
    # Of a module or a set of flags, only what the function reads counts.
    read = [getattr(one, name, None) for one in filter(_is_namespace, used) for name in names]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, used, read]


def _is_namespace(thing: Any) -> bool:
    if isinstance(thing, types.ModuleType):
        return not _is_library(thing)
    return hasattr(thing, "__dict__") and not (callable(thing) or hasattr(thing, "__array__"))


def _object_parts(thing: Any) -> list[Any]:
    if dataclasses.is_dataclass(thing):
        # A field that a library adds later is at its default.
        own = not _is_library(thing)
        values = [(one, vars(thing).get(one.name)) for one in dataclasses.fields(thing) if one.repr]
        state = {one.name: value for one, value in values if own or value is not one.default}
    else:
        held = getattr(thing, "__dict__", {}) if callable(thing) or not _is_library(thing) else {}
        state = {name: value for name, value in held.items() if "__" not in name}
    return [type(thing), state, callable(thing) and getattr(thing, "__name__", None)]


def _members(kind: type) -> list[Any]:
    # A dataclass's `__init__` is written by Python.
    special = set(_SPECIAL_METHODS) - ({"__init__"} if dataclasses.is_dataclass(kind) else set())
    own = {name: one for name, one in vars(kind).items() if "__" not in name or name in special}
    return [kind.__bases__, {name: getattr(one, "fget", one) for name, one in own.items()}]


def _names(code: types.CodeType) -> list[str]:
    inner = [_names(one) for one in code.co_consts if isinstance(one, types.CodeType)]
    return sorted(set(code.co_names).union(*inner))


def _name(thing: Any) -> str:
    """Libraries move their code between private modules."""
    return f"{str(thing.__module__).partition('.')[0]}.{thing.__qualname__}"


def _is_library(thing: Any) -> bool:
    if isinstance(thing, types.FunctionType):
        return thing.__code__.co_filename.startswith(_LIBRARIES)
    module = inspect.getmodule(thing if isinstance(thing, type | types.ModuleType) else type(thing))
    # Under a runner such as `python -m pdb`, a script's classes claim the runner's `__main__`.
    if getattr(thing, "__module__", None) == "__main__":
        return False
    # A module without a file is built in, or is a notebook.
    file = getattr(module, "__file__", None)
    return file.startswith(_LIBRARIES) if file else getattr(module, "__spec__", None) is not None
