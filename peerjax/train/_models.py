"""Calls the user's model, in the right mode and with the arguments that it takes."""

import abc
import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, jaxprs_in_params

from peerjax._signatures import free_parameters
from peerjax.losses import class_count
from peerjax.train import _convolution
from peerjax.train._records import Variables
from peerjax.train.runtime import placement

_RESHAPING = ("reshape", "squeeze", "transpose", "slice", "convert_element_type")


class Output(NamedTuple):
    logits: jax.Array
    embedding: Any = None


class Model(abc.ABC):
    """A Linen or NNX module, hashable and behind one interface. `source` is what the user gave."""

    source: Any

    @abc.abstractmethod
    def init(self, key: jax.Array, features: Any) -> Variables: ...

    @abc.abstractmethod
    def evaluate(self, variables: Variables, features: Any) -> Output:
        """The output in evaluation mode."""

    def score(self, variables: Variables, features: Any) -> jax.Array:
        return self.evaluate(variables, features).logits

    @abc.abstractmethod
    def train(
        self, variables: Variables, features: Any, key: jax.Array, axis_name: Hashable | None
    ) -> tuple[Output, Variables]:
        """The output in training mode, and the collections other than `params` afterwards."""


@dataclasses.dataclass(frozen=True)
class _Linen(Model):
    source: Any = dataclasses.field(compare=False)
    identity: Hashable

    def init(self, key: jax.Array, features: Any) -> Variables:
        return self.source.init(streams(key), features, **self._mode(training=False))

    def evaluate(self, variables: Variables, features: Any) -> Output:
        return as_output(self.source.apply(variables, features, **self._mode(training=False)))

    def train(
        self, variables: Variables, features: Any, key: jax.Array, axis_name: Hashable | None
    ) -> tuple[Output, Variables]:
        mutable = [name for name in variables if name != "params"]
        with nn.intercept_methods(functools.partial(_prepare_layer, axis_name)):
            returned, updated = self.source.apply(
                variables, features, rngs=streams(key), mutable=mutable, **self._mode(training=True)
            )
        return as_output(returned), updated

    def _mode(self, *, training: bool) -> dict[str, Any]:
        nnx = sys.modules.get("flax.nnx")
        if not (nnx and isinstance(self.source, nnx.bridge.ToLinen)):
            return switches(self.source.__call__, training=training)
        # Linen's wrapper passes on what the NNX class takes, but leaves its layers in training.
        arguments = switches(self.source.nnx_class.__call__, training=training)
        return arguments if training else arguments | {"nnx_method": _call_in_evaluation}


@dataclasses.dataclass(frozen=True)
class _StandIn(Model):
    """Its output is shaped like another model's, and depends on its input and one parameter."""

    source: Any = dataclasses.field(compare=False)

    def init(self, key: jax.Array, features: Any) -> Variables:
        return {"params": jnp.ones(())}

    def evaluate(self, variables: Variables, features: Any) -> Output:
        values = variables["params"] * features.reshape(len(features), -1)[:, 0]
        return jax.tree.map(
            lambda like: jnp.tensordot(values, jnp.ones(like.shape[1:]), 0).astype(like.dtype),
            self.source,
        )

    def train(
        self, variables: Variables, features: Any, key: jax.Array, axis_name: Hashable | None
    ) -> tuple[Output, Variables]:
        return self.evaluate(variables, features), {}


def stand_in(model: Model, features: Any) -> Model:
    return _StandIn(outline(model, features.shape[1:], features.dtype)[1])


def check_model(model: Any) -> None:
    is_class = isinstance(model, type) and issubclass(model, nn.Module)
    if is_class or not (callable(model) or isinstance(model, Model)):
        raise TypeError(
            f"model must be a flax.linen.Module, an NNX module or a function from nnx.Rngs to "
            f"one, found {model!r}."
        )


def adapt(model: Any) -> tuple[Model, Variables | None]:
    """The model as a `Model`, and the weights that it came with."""
    if isinstance(model, Model):
        return model, None
    if isinstance(model, nn.Module):
        try:
            hash(model)
        except TypeError:  # It holds a list or an array, so it shares no compiled code.
            return _Linen(model, object()), None
        return _Linen(model, model), None
    # Importing NNX is slow, and only its users should pay for it.
    from peerjax.train import _nnx

    return _nnx.adapt(model)


@functools.lru_cache(maxsize=64)
def outline(model: Model, row_shape: tuple[int, ...], dtype: np.dtype) -> tuple[Variables, Output]:
    """The shapes of the model's variables, and of its output for a few rows."""
    features = jax.ShapeDtypeStruct((3, *row_shape), jax.dtypes.canonicalize_dtype(dtype))
    variables = jax.eval_shape(lambda rows: model.init(jax.random.key(0), rows), features)
    program, output = jax.make_jaxpr(lambda *both: model.evaluate(*both), return_shape=True)(
        variables, features
    )
    if (logits := output.logits).ndim not in (1, 2) or len(logits) != len(features):
        raise ValueError(
            f"model must map N rows to [N], [N, 1] or [N, K]; for N = 3 it gave {logits.shape}."
        )
    if _ends_in_chances(program.jaxpr, program.jaxpr.outvars[0]):
        raise ValueError("model must return logits, not chances; drop its last softmax or sigmoid.")
    return placement.shapes((variables, output))


def classes_of(model: Model, features: Any) -> int:
    return class_count(outline(model, features.shape[1:], features.dtype)[1].logits)


def switches(call: Callable[..., Any], *, training: bool) -> dict[str, Any]:
    """The arguments by which `call` is told its mode."""
    known = dict.fromkeys(("train", "training", "is_training", "is_train"), training)
    known["deterministic"] = not training
    return {name: known[name] for name in free_parameters(call) if name in known}


def streams(key: jax.Array) -> dict[str, jax.Array]:
    return {"params": key, "dropout": jax.random.fold_in(key, 1)}


def as_output(returned: Any) -> Output:
    """From what a model returns: its logits, or `(logits, embedding)`."""
    parts = returned if isinstance(returned, tuple | list) else (returned,)
    if len(parts) > len(Output._fields) or not hasattr(parts[0], "shape"):
        raise TypeError(
            f"model must return logits or (logits, embedding), found "
            f"{jax.tree.structure(returned)}."
        )
    logits, *embedding = parts
    return Output(logits[:, 0] if logits.shape[1:] == (1,) else logits, *embedding)


def _ends_in_chances(program: Jaxpr, value: Any) -> bool:
    """Whether the value is a sigmoid or an exponential, perhaps divided as in a softmax."""
    for step in reversed(program.eqns):
        if any(value is result for result in step.outvars):
            if inner := next(jaxprs_in_params(step.params), None):
                return _ends_in_chances(inner, inner.outvars[step.outvars.index(value)])
            if step.primitive.name not in ("div", *_RESHAPING):
                return step.primitive.name in ("exp", "logistic")
            value = step.invars[0]
    return False


def _call_in_evaluation(module: Any, *arguments: Any, **keywords: Any) -> Any:
    module.eval()
    return module(*arguments, **keywords)


def _prepare_layer(
    axis_name: Hashable | None, method: Callable[..., Any], args: Any, kwargs: Any, context: Any
) -> Any:
    """Changes Flax's copy of a layer for the current call, not the user's module."""
    layer = context.module
    if isinstance(layer, nn.BatchNorm) and layer.axis_name is None:
        object.__setattr__(layer, "axis_name", axis_name)  # It averages over all devices.
    if isinstance(layer, nn.Conv):
        _convolution.speed_up(layer)
    return method(*args, **kwargs)
