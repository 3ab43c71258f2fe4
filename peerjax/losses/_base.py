"""Base losses. Below, `m` is the margin: the score `t` for label 1 and `-t` for label 0."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._checks import as_scalar
from peerjax._examples import one_hot
from peerjax.losses._labels import FEW_CLASSES, at_label, per_example


def zero_one(
    logits: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None
) -> jax.Array:
    """1 where the prediction is wrong and 0 where it is right. Its gradient is zero.

    >>> zero_one(jnp.array([2.0, -1.0, 0.0]), jnp.array([1, 1, 0])).tolist()
    [0.0, 1.0, 0.0]
    """
    return per_example(_zero_one, logits, labels, weights)


def logistic(
    logits: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None
) -> jax.Array:
    """Cross-entropy, `-ln p[label]`; for two classes, `ln(1 + exp(-m))`.

    >>> round(float(logistic(jnp.zeros(1), jnp.array([1]))[0]), 4)
    0.6931
    """
    return per_example(_logistic, logits, labels, weights)


def squared(logits: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None) -> jax.Array:
    """`(1 - m)²`; for K classes, the squared distance from the logits to the one-hot label.

    >>> squared(jnp.array([0.5, 0.5]), jnp.array([1, 0])).tolist()
    [0.25, 2.25]
    """
    return per_example(_squared, logits, labels, weights)


def hinge(logits: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None) -> jax.Array:
    """`max(0, 1 - m)`; for K classes, `m` is the label's logit less the largest other one.

    >>> hinge(jnp.array([[2.0, 0.0, 1.5]]), jnp.array([0])).tolist()
    [0.5]
    """
    return per_example(_hinge, logits, labels, weights)


def sigmoid(logits: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None) -> jax.Array:
    """`1 - p[label]`. It is bounded, so its peer loss is bounded for every α.

    >>> sigmoid(jnp.zeros(1), jnp.array([1])).tolist()
    [0.5]
    """
    return per_example(_sigmoid, logits, labels, weights)


def generalized_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    exponent: ArrayLike = 0.7,
    weights: ArrayLike | None = None,
) -> jax.Array:
    """`(1 - p[label]^r) / r`, of Zhang & Sabuncu (2018), with `r = exponent`.

    It runs from cross-entropy at `r = 0` to the sigmoid loss at `r = 1`.

    >>> generalized_cross_entropy(jnp.zeros(1), jnp.array([1]), exponent=1.0).tolist()
    [0.5]
    """
    exponent = as_scalar("exponent", exponent)
    nonzero = jnp.where(exponent == 0, 1, exponent)

    def formula(logits: jax.Array, labels: jax.Array) -> jax.Array:
        entropy = _logistic(logits, labels)
        return jnp.where(exponent == 0, entropy, -jnp.expm1(-nonzero * entropy) / nonzero)

    return per_example(formula, logits, labels, weights)


def _zero_one(logits: jax.Array, labels: jax.Array) -> jax.Array:
    predicted = logits > 0 if logits.ndim == 1 else logits.argmax(axis=1)
    top = logits if logits.ndim == 1 else logits.max(axis=1)
    return jnp.where(jnp.isnan(top), jnp.nan, (predicted != labels).astype(logits.dtype))


def _logistic(logits: jax.Array, labels: jax.Array) -> jax.Array:
    if logits.ndim == 1:
        return jax.nn.softplus(-_margin(logits, labels))
    return -at_label(jax.nn.log_softmax(logits), labels)


def _squared(logits: jax.Array, labels: jax.Array) -> jax.Array:
    if logits.ndim == 1:
        return jnp.square(1 - _margin(logits, labels))
    logits = jnp.where(jnp.isneginf(logits), 0, logits)
    if logits.shape[1] <= FEW_CLASSES:
        return jnp.square(logits - one_hot(logits, labels)).sum(axis=1)
    # Only a lookup depends on the label, so a table over all labels takes O(NK), not O(NK²).
    return jnp.square(logits).sum(axis=1) - 2 * at_label(logits, labels) + 1


def _hinge(logits: jax.Array, labels: jax.Array) -> jax.Array:
    if logits.ndim == 1:
        return jax.nn.relu(1 - _margin(logits, labels))

    def largest_but(excluded: jax.Array) -> jax.Array:
        return jnp.where(one_hot(logits, excluded), -jnp.inf, logits).max(axis=1)

    if logits.shape[1] <= FEW_CLASSES:
        rival = largest_but(labels)
    else:  # As in `_squared`: the rival is one of two values, whatever the label.
        first = logits.argmax(axis=1)
        rival = jnp.where(labels == first, largest_but(first), at_label(logits, first))
    return jax.nn.relu(1 - (at_label(logits, labels) - rival))


def _sigmoid(logits: jax.Array, labels: jax.Array) -> jax.Array:
    if logits.ndim == 1:
        return jax.nn.sigmoid(-_margin(logits, labels))
    return 1 - at_label(jax.nn.softmax(logits), labels)


def _margin(scores: jax.Array, labels: jax.Array) -> jax.Array:
    return jnp.where(labels == 1, scores, -scores)
