"""Gives two classes' logits to a user's function in the form that it was written for.

They are `[N]` here. A textbook's softmax over the last axis would run over the rows of those,
without an error, and so learn nothing. The function's traced program shows what it expects.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params


def in_form_for(function: Callable[..., Any], call: Callable[[Any], Any], logits: Any) -> Any:
    """`logits`, or a tuple of them, as they are or with columns. `call` runs `function`."""
    if _is_ours(function) or any(jnp.ndim(one) != 1 for one in jax.tree.leaves(logits)):
        return logits
    if (flat := _program(call, logits)) is not None and not _compares_rows(flat):
        return logits
    one = jax.tree.map(lambda odds: odds[:, None], logits)
    two = jax.tree.map(lambda odds: jnp.stack([jnp.zeros_like(odds), odds], axis=1), logits)
    if (wide := _program(call, two)) is not None and not _reads_one_column(wide):
        return two
    return one if flat is None and _program(call, one) is not None else logits


def _is_ours(function: Callable[..., Any]) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__module__", "")).startswith("peerjax.")


def _program(call: Callable[[Any], Any], logits: Any) -> Jaxpr | None:
    def without_result(values: Any) -> None:
        call(values)

    try:
        return jax.make_jaxpr(without_result)(logits).jaxpr
    except Exception:  # If no form suits it, the real call raises this again.
        return None


def _steps(program: Jaxpr) -> Iterator[JaxprEqn]:
    for step in program.eqns:
        yield step
        for inner in jaxprs_in_params(step.params):
            yield from _steps(inner)


def _compares_rows(program: Jaxpr) -> bool:
    """Whether it takes a softmax or an argmax of a vector."""
    steps = list(_steps(program))
    powers = {id(step.outvars[0]) for step in steps if step.primitive.name == "exp"}
    return any(
        getattr(step.invars[0].aval, "ndim", 0) == 1
        for step in steps
        if step.primitive.name == "argmax"
        or (step.primitive.name == "reduce_sum" and id(step.invars[0]) in powers)
    )


def _reads_one_column(program: Jaxpr) -> bool:
    """Whether it only takes `logits[:, 0]`, as a loss for a model with one output does."""
    uses = (step for step in program.eqns if any(one is program.invars[0] for one in step.invars))
    return all(step.params.get("limit_indices", ())[1:] == (1,) for step in uses)
