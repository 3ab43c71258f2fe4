"""Calls the user's model, in the right mode and with the arguments that it takes."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from peerjax.losses import class_count

Variables = Mapping[str, Any]


def check_model(model: Any) -> None:
    if not callable(model) or (isinstance(model, type) and issubclass(model, nn.Module)):
        raise TypeError(
            f"model must be a flax.linen.Module, an NNX module or a function from nnx.Rngs to "
            f"one, found {model!r}."
        )


def adapt(model: Any) -> tuple[Any, Variables | None]:
    """A hashable model with Linen's `init` and `apply`, and the weights that it came with."""
    if isinstance(model, nn.Module):
        return model, None
    # Importing NNX is slow, and only its users should pay for it.
    from peerjax.train import _nnx

    return _nnx.adapt(model)


def init_model(model: Any, key: jax.Array, features: Any) -> Variables:
    return model.init(_streams(key), features, **_mode(model, training=False))


def score(model: Any, variables: Variables, features: Any) -> jax.Array:
    """The model's logits in evaluation mode."""
    return _squeezed(model.apply(variables, features, **_mode(model, training=False)))


def score_in_training(
    model: Any,
    variables: Variables,
    features: jax.Array,
    key: jax.Array,
    axis_name: Hashable | None = None,
) -> tuple[jax.Array, Variables]:
    """The logits in training mode, and the collections other than `params` afterwards."""
    context: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if axis_name is not None:
        context = nn.intercept_methods(functools.partial(_share_batch_statistics, axis_name))
    with context:
        logits, updated = model.apply(
            variables,
            features,
            rngs=_streams(key),
            mutable=[name for name in variables if name != "params"],
            **_mode(model, training=True),
        )
    return _squeezed(logits), updated


@functools.lru_cache(maxsize=64)
def outline(model: Any, row_shape: tuple[int, ...], dtype: np.dtype) -> tuple[Variables, int]:
    """The shapes of the model's variables, and its number of classes."""

    def both(features: jax.Array) -> tuple[Variables, jax.Array]:
        variables = init_model(model, jax.random.key(0), features)
        return variables, score(model, variables, features)

    features = jax.ShapeDtypeStruct((3, *row_shape), jax.dtypes.canonicalize_dtype(dtype))
    variables, logits = jax.eval_shape(both, features)
    if logits.ndim not in (1, 2) or len(logits) != len(features):
        raise ValueError(
            f"model must map N rows to [N], [N, 1] or [N, K]; for N = 3 it gave {logits.shape}."
        )
    return variables, class_count(logits)


def classes_of(model: Any, features: Any) -> int:
    return outline(model, features.shape[1:], features.dtype)[1]


def free_parameters(function: Callable[..., Any]) -> list[str]:
    """The names of a function's parameters, less those that `functools.partial` has bound."""
    bound = function.keywords if isinstance(function, functools.partial) else {}
    return [name for name in inspect.signature(function).parameters if name not in bound]


def switches(call: Callable[..., Any], *, training: bool) -> dict[str, Any]:
    """The arguments by which `call` is told its mode."""
    known = {"train": training, "training": training, "deterministic": not training}
    return {name: known[name] for name in free_parameters(call) if name in known}


def _mode(model: Any, *, training: bool) -> dict[str, Any]:
    nnx = sys.modules.get("flax.nnx")
    if not (nnx and isinstance(model, nnx.bridge.ToLinen)):
        return switches(model.__call__, training=training)
    # Linen's wrapper passes on whatever the NNX class takes, but leaves its layers in training.
    arguments = switches(model.nnx_class.__call__, training=training)
    return arguments if training else arguments | {"nnx_method": _call_in_evaluation}


def _call_in_evaluation(module: Any, *arguments: Any, **keywords: Any) -> Any:
    module.eval()
    return module(*arguments, **keywords)


def _share_batch_statistics(
    axis_name: Hashable, method: Callable[..., Any], args: Any, kwargs: Any, context: Any
) -> Any:
    """Makes each `BatchNorm` average over the devices, as if it had been given the axis."""
    if isinstance(context.module, nn.BatchNorm) and context.module.axis_name is None:
        # This is Flax's copy for the current call, not the user's module.
        object.__setattr__(context.module, "axis_name", axis_name)
    return method(*args, **kwargs)


def _streams(key: jax.Array) -> dict[str, jax.Array]:
    return {"params": key, "dropout": jax.random.fold_in(key, 1)}


def _squeezed(logits: Any) -> jax.Array:
    return logits[:, 0] if logits.shape[1:] == (1,) else logits
