"""Other answers to label noise: corrections by a known transition matrix, and the DMI loss."""

import math
from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from peerjax._checks import as_transition, is_traced
from peerjax._examples import checked, class_count, nan_if_stray, one_hot, unsharded
from peerjax.losses._base import logistic
from peerjax.losses._labels import (
    BaseLoss,
    log_probabilities,
    loss_table,
    per_example,
    without_masked,
)
from peerjax.losses._linear import inverse, log_determinant

# An inverse with entries beyond this is float32's rounding of a matrix that has none.
_LARGEST_INVERSE = 1e5


def backward_corrected(
    logits: ArrayLike,
    labels: ArrayLike,
    transition: ArrayLike,
    *,
    base: BaseLoss = logistic,
    weights: ArrayLike | None = None,
) -> jax.Array:
    """The unbiased surrogate, `Σ_b T⁻¹[label, b] · base(logits, b)` (Natarajan et al., 2013).

    Its mean over the noise equals the base loss on the true label. `transition` is `[K, K]`,
    with true classes as rows, and must be invertible.

    >>> from peerjax import losses, noise
    >>> loss = backward_corrected(
    ...     jnp.ones(1), jnp.array([1]), noise.binary(0.1, 0.3), base=losses.zero_one
    ... )
    >>> round(float(loss[0]), 4)
    -0.5
    """

    def formula(logits: jax.Array, labels: jax.Array) -> jax.Array:
        undo = _row_of_each(_checked_inverse(transition, class_count(logits)), labels)
        return (undo.T * without_masked(loss_table(base, logits), logits)).sum(axis=0)

    return per_example(formula, logits, labels, weights)


def forward_corrected(
    logits: ArrayLike, labels: ArrayLike, transition: ArrayLike, *, weights: ArrayLike | None = None
) -> jax.Array:
    """Cross-entropy after the noise, `-ln Σ_a p[a] · T[a, label]` (Patrini et al., 2017).

    >>> from peerjax import noise
    >>> loss = forward_corrected(jnp.array([60.0]), jnp.array([0]), noise.binary(0.1, 0.3))
    >>> round(float(jnp.exp(-loss[0])), 4)
    0.3
    """

    def formula(logits: jax.Array, labels: jax.Array) -> jax.Array:
        column = _row_of_each(as_transition(transition, class_count(logits)).T, labels)
        log_column = jnp.where(column == 0, -jnp.inf, jnp.log(jnp.where(column == 0, 1, column)))
        # A label that no class can give has infinite loss, and must not spoil the gradient.
        joint = log_probabilities(logits) + log_column
        possible = ~jnp.isneginf(joint).all(axis=1)
        values = -jax.nn.logsumexp(jnp.where(possible[:, None], joint, 0), axis=1)
        return jnp.where(possible, values, jnp.inf)

    return per_example(formula, logits, labels, weights)


def dmi(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    axis_name: Hashable | None = None,
) -> jax.Array:
    """The determinant loss, `-ln(|det U| + ε)` (Xu et al., 2019): one value for the batch.

    `U` is the joint distribution of noisy and predicted labels, and ε is a millionth of its
    largest possible determinant, `K^-K`. The loss is flat unless every class is in the batch,
    and it cannot see a permutation of the classes, so start from a model trained with another
    loss, as `peerjax.methods.DMI` does. `weights` and `axis_name` are as in `peer_loss`.

    >>> round(float(dmi(jnp.array([-30.0, 30.0]), jnp.array([0, 1]))), 3)
    1.386
    """
    logits, labels, weights = unsharded(checked(logits, labels, weights)[:3])
    classes = class_count(logits)
    weights = jnp.ones(len(labels)) if weights is None else weights
    mass = nan_if_stray(weights, logits, labels)
    predicted = mass[:, None] * jnp.exp(log_probabilities(logits))
    joint = jnp.matmul(one_hot(logits, labels).T, predicted, precision="highest")
    if axis_name is not None:
        joint = jax.lax.psum(joint, axis_name)
    joint = joint / jnp.maximum(joint.sum(), jnp.finfo(joint.dtype).tiny ** 0.25)

    # Far below ε the loss is flat, but the gradient of the log-determinant is not finite.
    log_epsilon = math.log(1e-6) - classes * math.log(classes)
    flat = log_determinant(jax.lax.stop_gradient(joint)) < log_epsilon - 16
    log_det = log_determinant(jnp.where(flat, jnp.eye(classes), joint))
    return -jnp.where(flat, log_epsilon, jnp.logaddexp(log_det, log_epsilon))


def _checked_inverse(transition: ArrayLike, classes: int) -> jax.Array:
    undo = inverse(as_transition(transition, classes))
    if (
        not is_traced(transition)
        and np.linalg.cond(np.asarray(transition, float)) > _LARGEST_INVERSE
    ):
        raise ValueError(
            "transition has no inverse: its labels cannot tell some true classes apart. Use lower "
            "rates, or forward_corrected."
        )
    return jnp.where(jnp.abs(undo).max() <= _LARGEST_INVERSE, undo, jnp.nan)


def _row_of_each(matrix: jax.Array, labels: jax.Array) -> jax.Array:
    """`matrix[labels]`, sharded as the labels are."""
    sharding = jax.typeof(labels).sharding
    return matrix.at[labels].get(out_sharding=sharding if any(sharding.spec) else None)
