"""Shape and dtype checks that run at trace time and name the argument at fault."""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def check_shape(array: jax.Array, shape: Sequence[int | None], rule: str, advice: str = "") -> None:
    """Raises `ValueError` with `rule` unless `array` has `shape`, in which `None` is any size."""
    try:
        chex.assert_shape(array, shape)
    except AssertionError:
        raise ValueError(f"{rule}, found {array.shape}{advice and '; '}{advice}.") from None


def as_logits(logits: ArrayLike) -> jax.Array:
    """Returns scores `[N]` or logits `[..., K]`, in float32 or wider."""
    logits = jnp.asarray(logits)
    if not jnp.issubdtype(logits.dtype, jnp.floating):
        raise TypeError(f"logits must be floating point, found {logits.dtype}; cast them.")
    if not logits.ndim or (logits.ndim > 1 and logits.shape[-1] < 2):
        raise ValueError(
            f"logits must have shape [N] (two classes) or [..., K] with K >= 2, found "
            f"{logits.shape}; ravel the scores of a single output."
        )
    return logits.astype(jnp.promote_types(logits.dtype, jnp.float32))


def as_labels(labels: ArrayLike, rows: int | None = None) -> jax.Array:
    """Returns integer labels `[N]`, with `N = rows` if that is given."""
    labels = jnp.asarray(labels)
    if not (jnp.issubdtype(labels.dtype, jnp.integer) or labels.dtype == bool):
        raise TypeError(
            f"labels must be integers 0..K-1 or booleans, found {labels.dtype}; cast them."
        )
    _check_one_per_row("labels", labels, rows)
    return labels.astype(int)


def as_weights(weights: ArrayLike, rows: int) -> jax.Array:
    """Returns one floating-point weight per row; a boolean mask becomes 0 and 1."""
    weights = jnp.asarray(weights)
    _check_one_per_row("weights", weights, rows)
    return weights.astype(float)


def as_transition(transition: ArrayLike, classes: int | None = None) -> jax.Array:
    """Returns a floating-point `[K, K]` matrix, with `K = classes` if that is given."""
    transition = jnp.asarray(transition)
    size = classes or (transition.shape[0] if transition.ndim else 0)
    side = classes or "K"
    rule = f"transition must have shape [{side}, {side}], one row per true class"
    check_shape(transition, (max(size, 2),) * 2, rule)
    return transition.astype(float)


def as_scalar(name: str, value: ArrayLike) -> jax.Array:
    """Returns a single number, which may be traced."""
    value = jnp.asarray(value)
    check_shape(value, (), f"{name} must be a scalar, of shape ()", "use vmap for many")
    return value


def _check_one_per_row(name: str, values: jax.Array, rows: int | None) -> None:
    size = "N" if rows is None else rows
    check_shape(values, (rows,), f"{name} must have shape [{size}], one per row")
