"""NNX modules behind the `init` and `apply` of a Linen module."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from peerjax.train._models import Variables, switches

_COLLECTIONS = ("params", "state")


@dataclasses.dataclass(frozen=True)
class Adapter:
    """Its variables are nested dictionaries: `params`, and `state` for all else but the keys.

    Attributes:
        build: Makes a new module, or `None` if every run is given its weights.
        graph: The module without its arrays.
        structures: Those of its parameters, other state and random streams.
        shapes: The shapes and types of the leaves of each.
    """

    build: Callable[..., nnx.Module] | None
    graph: Any = dataclasses.field(compare=False)
    structures: tuple[Any, ...] = dataclasses.field(compare=False)
    shapes: tuple[tuple[jax.ShapeDtypeStruct, ...], ...]
    # A function may make new closures each time, so its graphs need not be equal.
    identity: Any = None

    def __call__(self, features: jax.Array, training: bool) -> None:
        """Only says, by its signature, how `init` and `apply` are told the mode."""

    def init(self, rngs: dict[str, jax.Array], features: Any, training: bool) -> Variables:
        if self.build is not None:
            return _variables(_built(self.build, nnx.Rngs(rngs["params"])))
        return {
            name: nnx.to_pure_dict(structure.unflatten(map(jnp.zeros_like, shapes)))
            for name, structure, shapes in zip(
                _COLLECTIONS, self.structures, self.shapes, strict=False
            )
        }

    def apply(
        self,
        variables: Variables,
        features: Any,
        *,
        training: bool,
        rngs: dict[str, jax.Array] | None = None,
        mutable: Sequence[str] | None = None,
    ) -> Any:
        module = self.module(variables, rngs["dropout"] if rngs else jax.random.key(0))
        (module.train if training else module.eval)()
        logits = module(features, **switches(module.__call__, training=training))
        return logits if mutable is None else (logits, {"state": _variables(module)["state"]})

    def module(self, variables: Variables, key: jax.Array) -> nnx.Module:
        """A module with these variables, whose random streams all follow from `key`."""

        def stream(place: int, like: jax.ShapeDtypeStruct) -> jax.Array:
            if not jax.dtypes.issubdtype(like.dtype, jax.dtypes.prng_key):
                return jnp.zeros_like(like)
            return jax.random.split(jax.random.fold_in(key, place), like.shape)

        leaves = [jax.tree.leaves(variables[name]) for name in _COLLECTIONS]
        leaves.append([stream(*pair) for pair in enumerate(self.shapes[-1])])
        return nnx.merge(self.graph, *map(jax.tree.unflatten, self.structures, leaves))


def adapt(model: Any) -> tuple[Adapter, Variables | None]:
    if isinstance(model, Adapter):
        return model, None
    given = isinstance(model, nnx.Module)
    graph, *parts = _split(model if given else nnx.eval_shape(lambda: _built(model, nnx.Rngs(0))))
    structures = tuple(map(jax.tree.structure, parts))
    shapes = tuple(
        tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(part))
        for part in parts
    )
    if given:
        return Adapter(None, graph, structures, shapes, (graph, structures)), _variables(model)
    return Adapter(model, graph, structures, shapes), None


def _built(build: Callable[..., Any], rngs: nnx.Rngs) -> nnx.Module:
    module = build(rngs=rngs) if "rngs" in inspect.signature(build).parameters else build(rngs)
    if not isinstance(module, nnx.Module):
        raise TypeError(
            f"model is a function, so it must make an NNX module from nnx.Rngs; it returned "
            f"{type(module).__name__}."
        )
    return module


def _split(module: nnx.Module) -> tuple[Any, ...]:
    parts: Any = nnx.split(module, nnx.Param, nnx.RngState, ...)
    graph, params, streams, state = parts
    return graph, params, state, streams


def _variables(module: nnx.Module) -> Variables:
    return dict(zip(_COLLECTIONS, map(nnx.to_pure_dict, _split(module)[1:]), strict=False))
