"""What every loss does with labels: count the classes, look one up, and reject strays."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._checks import as_labels, as_logits, check_shape

BaseLoss = Callable[[jax.Array, jax.Array], jax.Array]

# Up to this many classes, a masked sum is faster than a gather and the scatter in its gradient.
FEW_CLASSES = 32


class Examples(NamedTuple):
    """A loss's arguments, with their leading axes joined into one.

    Attributes:
        logits: `[N]` or `[N, K]`. Rows of weight 0 are zeroed, so that padding cannot put NaN in
            a sum or a gradient.
        labels: Integers `[N]`, or soft labels `[N, K]`; zeroed likewise.
        weights: `[N]`, or `None`.
        shape: The leading axes, to which a value per example is reshaped.
    """

    logits: jax.Array
    labels: jax.Array
    weights: jax.Array | None
    shape: tuple[int, ...]


def checked(logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Examples:
    logits, labels = as_logits(logits), jnp.asarray(labels)
    shape, classes = logits.shape[: max(1, logits.ndim - 1)], class_count(logits)
    logits = logits if logits.ndim == 1 else logits.reshape(-1, classes)
    if jnp.issubdtype(labels.dtype, jnp.floating) and labels.shape == (*shape, classes):
        labels = labels.reshape(-1, classes).astype(logits.dtype)
    else:
        whole = as_labels(labels.ravel())
        advice = f"soft labels are floats of shape {[*shape, classes]}"
        check_shape(labels, shape, f"labels must have shape {list(shape)}, one per row", advice)
        labels = whole
    if weights is None:
        return Examples(logits, labels, None, shape)
    weights = jnp.asarray(weights)
    check_shape(weights, shape, f"weights must have shape {list(shape)}, one per row")
    weights = weights.ravel().astype(float)
    logits, labels = (jnp.where(weights != 0, part.T, 0).T for part in (logits, labels))
    return Examples(logits, labels, weights, shape)


def per_example(
    formula: BaseLoss, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None
) -> jax.Array:
    """Extends a formula for rows and whole labels to leading axes, soft labels and weights."""
    logits, labels, weights, shape = checked(logits, labels, weights)
    # A formula may call other losses, whose NaN for a stray label would reach its gradient.
    usable = labels if labels.ndim == 2 else labels.clip(0, class_count(logits) - 1)
    values = nan_if_out_of_range(apply_base(formula, logits, usable), logits, labels)
    if weights is not None:
        values = values * ratio(len(weights) * weights, weights.sum())
    return values.reshape(shape)


def class_count(logits: jax.Array) -> int:
    return 2 if logits.ndim == 1 else logits.shape[-1]


def nan_if_out_of_range(values: jax.Array, logits: jax.Array, labels: jax.Array) -> jax.Array:
    """Selects rather than multiplies, so that masking the value afterwards leaves no NaN."""
    if labels.ndim == 2:
        return values
    return jnp.where((labels >= 0) & (labels < class_count(logits)), values, jnp.nan)


def one_hot(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """Booleans `[N, K]`. Soft labels are returned as they are."""
    return labels if labels.ndim == 2 else labels[:, None] == jnp.arange(class_count(logits))


def weigh(shares: jax.Array, values: jax.Array) -> jax.Array:
    """`shares * values`, in which a share of 0 cancels even an infinite value."""
    if shares.dtype == bool:
        return jnp.where(shares, values, 0)
    return shares * jnp.where(shares != 0, values, 0)


def ratio(top: ArrayLike, bottom: jax.Array) -> jax.Array:
    """`top / bottom`, or 0 where `bottom` is 0."""
    return jnp.where(bottom == 0, 0, top / jnp.where(bottom == 0, 1, bottom))


def without_masked(table: jax.Array, logits: jax.Array) -> jax.Array:
    """Zeroes the entries of a table `[K, N]` whose class is masked by a logit of `-inf`."""
    return table if logits.ndim == 1 else jnp.where(jnp.isneginf(logits).T, 0, table)


def at_label(table: jax.Array, labels: jax.Array) -> jax.Array:
    """`table[i, labels[i]]` for each row."""
    if table.shape[1] <= FEW_CLASSES:
        return jnp.where(one_hot(table, labels), table, 0).sum(axis=1)
    return jnp.take_along_axis(table, labels[:, None], axis=1, mode="clip")[:, 0]


def log_probabilities(logits: jax.Array) -> jax.Array:
    """Log class probabilities `[N, K]`, also for binary scores."""
    if logits.ndim == 1:
        return jax.nn.log_sigmoid(jnp.stack([-logits, logits], axis=1))
    return jax.nn.log_softmax(logits)


def apply_base(base: BaseLoss, logits: jax.Array, labels: jax.Array) -> jax.Array:
    """Calls a base loss, which may be the user's own, and checks the shape of its result."""
    if labels.ndim == 2:
        return weigh(labels.T, loss_table(base, logits)).sum(axis=0)
    values = jnp.asarray(base(logits, labels))
    if values.shape != labels.shape:
        raise ValueError(
            f"base must return one value per example, shape {labels.shape}, found "
            f"{values.shape}; leave the averaging to the caller."
        )
    return values


def loss_table(base: BaseLoss, logits: jax.Array) -> jax.Array:
    """The base loss of every row against every class, as `[K, N]`."""

    def against(label: jax.Array) -> jax.Array:
        return apply_base(base, logits, jnp.full(len(logits), label))

    return jax.vmap(against)(jnp.arange(class_count(logits)))
