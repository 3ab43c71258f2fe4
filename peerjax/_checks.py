"""Checks that name the argument at fault.

Shapes and types are checked at trace time. A bad value raises too if it is known, and becomes NaN
if it is traced.
"""

from collections.abc import Callable, Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

# Chances that were rounded by hand, or held as bfloat16, sum to 1 within this.
_SUM_TOLERANCE = 0.01
# A logit this low stands for `-inf`, as the customary masks of -1e9 and of a type's minimum do.
_MASKED_LOGIT = -1e6


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def require(holds: Callable[..., Any], rule: str, *values: Any) -> Any:
    """Whether `holds(*values)`, which may be traced. Known values raise `rule` where it fails."""
    if is_traced(values):
        return holds(*map(jnp.asarray, values))
    arrays = np.broadcast_arrays(*(np.asarray(value, float) for value in values))
    if not (valid := np.asarray(holds(*arrays))).all():
        place = np.unravel_index(valid.argmin(), valid.shape)
        found = " and ".join(str(array[place].round(4).tolist()) for array in arrays)
        raise ValueError(f"{rule}, found {found}.")
    return True


def are_chances(rows: Any) -> Any:
    """Whether each row, along the last axis, is a distribution."""
    return (rows >= 0).all(axis=-1) & (abs(rows.sum(axis=-1) - 1) <= _SUM_TOLERANCE)


def check_shape(array: jax.Array, shape: Sequence[int | None], rule: str, advice: str = "") -> None:
    """Raises `ValueError` with `rule` unless `array` has `shape`, in which `None` is any size."""
    try:
        chex.assert_shape(array, shape)
    except AssertionError:
        raise ValueError(f"{rule}, found {array.shape}{advice and '; '}{advice}.") from None


def as_logits(logits: ArrayLike) -> jax.Array:
    """Returns scores `[N]` or logits `[..., K]`, in float32 or wider, with masks as `-inf`."""
    logits = jnp.asarray(logits)
    if not jnp.issubdtype(logits.dtype, jnp.floating):
        raise TypeError(f"logits must be floating point, found {logits.dtype}; cast them.")
    if not logits.ndim or (logits.ndim > 1 and logits.shape[-1] < 2):
        raise ValueError(
            f"logits must have shape [N] (two classes) or [..., K] with K >= 2, found "
            f"{logits.shape}; ravel the scores of a single output."
        )
    wide = logits.astype(jnp.promote_types(logits.dtype, jnp.float32))
    if logits.ndim == 1:
        return wide
    return jnp.where(wide <= max(_MASKED_LOGIT, float(jnp.finfo(logits.dtype).min)), -jnp.inf, wide)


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
    """Returns a floating-point `[K, K]` matrix of chances, with `K = classes` if that is given."""
    matrix = jnp.asarray(transition)
    size = classes or (matrix.shape[0] if matrix.ndim else 0)
    side = classes or "K"
    rule = f"transition must have shape [{side}, {side}], one row per true class"
    check_shape(matrix, (max(size, 2),) * 2, rule)
    return jnp.where(jnp.all(check_chances("transition", transition)), matrix.astype(float), np.nan)


def check_chances(name: str, rows: ArrayLike) -> Any:
    return require(are_chances, f"{name} must have rates from 0 to 1 in rows that sum to 1", rows)


def check_rate(name: str, rate: ArrayLike) -> Any:
    return require(lambda r: (r >= 0) & (r <= 1), f"{name} must lie between 0 and 1", rate)


def as_rate(name: str, rate: ArrayLike) -> jax.Array:
    """Returns a share from 0 to 1, of any shape."""
    return jnp.where(check_rate(name, rate), jnp.asarray(rate), jnp.nan)


def check_pair(name0: str, value0: ArrayLike, name1: str, value1: ArrayLike) -> Any:
    """Two flip rates or contamination proportions that leave the labels some meaning."""
    rule = f"{name0} and {name1} must be at least 0 and sum to less than 1"
    return require(lambda a, b: (a >= 0) & (b >= 0) & (a + b < 1), rule, value0, value1)


def as_pair(name0: str, value0: ArrayLike, name1: str, value1: ArrayLike) -> list[jax.Array]:
    valid = check_pair(name0, value0, name1, value1)
    return [jnp.where(valid, jnp.asarray(value), jnp.nan) for value in (value0, value1)]


def as_scalar(name: str, value: ArrayLike) -> jax.Array:
    """Returns a single number, which may be traced."""
    value = jnp.asarray(value)
    check_shape(value, (), f"{name} must be a scalar, of shape ()", "use vmap for many")
    return value


def _check_one_per_row(name: str, values: jax.Array, rows: int | None) -> None:
    size = "N" if rows is None else rows
    check_shape(values, (rows,), f"{name} must have shape [{size}], one per row")
