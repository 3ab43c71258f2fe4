"""Baselines from the literature that need neither the noise rates nor any state."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._checks import as_rate, as_scalar
from peerjax._examples import ratio
from peerjax.losses._base import logistic, sigmoid
from peerjax.losses._labels import log_probabilities, per_example

# Reverse cross-entropy, `-Σ_b p[b] ln onehot[b]`, takes ln 0 to be this. Wang et al. call it A.
_LOG_ZERO = -4.0


def label_smoothing(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    smoothing: ArrayLike = 0.1,
    weights: ArrayLike | None = None,
) -> jax.Array:
    """Cross-entropy against `(1 - ε)·onehot + ε/K`, with `ε = smoothing` (Szegedy et al., 2016).

    >>> round(float(label_smoothing(jnp.array([2.0]), jnp.array([1]), smoothing=0.2)[0]), 4)
    0.3269
    """
    smoothing = as_scalar("smoothing", as_rate("smoothing", smoothing))

    def formula(logits: jax.Array, labels: jax.Array) -> jax.Array:
        total, classes = _over_classes(logits)
        return (1 - smoothing) * logistic(logits, labels) + smoothing * total / classes

    return per_example(formula, logits, labels, weights)


def symmetric_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    active: ArrayLike = 0.1,
    passive: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
) -> jax.Array:
    """`active·CE + passive·RCE`, where `RCE = 4(1 - p[label])` (Wang et al., 2019).

    >>> round(float(symmetric_cross_entropy(jnp.zeros(1), jnp.array([1]))[0]), 4)
    2.0693
    """
    active, passive = as_scalar("active", active), as_scalar("passive", passive)

    def formula(logits: jax.Array, labels: jax.Array) -> jax.Array:
        return active * logistic(logits, labels) - passive * _LOG_ZERO * sigmoid(logits, labels)

    return per_example(formula, logits, labels, weights)


def nce_rce(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    active: ArrayLike = 1.0,
    passive: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
) -> jax.Array:
    """`active·NCE + passive·RCE`, where `NCE = ln p[label] / Σ_b ln p[b]` (Ma et al., 2020).

    >>> nce_rce(jnp.zeros(1), jnp.array([1])).tolist()
    [2.5]
    """
    active, passive = as_scalar("active", active), as_scalar("passive", passive)

    def formula(logits: jax.Array, labels: jax.Array) -> jax.Array:
        entropy = logistic(logits, labels)
        masked = jnp.isposinf(entropy)
        normalised = ratio(jnp.where(masked, 0, entropy), _over_classes(logits)[0]) + masked
        return active * normalised - passive * _LOG_ZERO * sigmoid(logits, labels)

    return per_example(formula, logits, labels, weights)


def _over_classes(logits: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The sum of the cross-entropies of the classes that are not masked, and their number."""
    entropies = -log_probabilities(logits)
    present = ~jnp.isposinf(entropies)
    return jnp.where(present, entropies, 0).sum(axis=1), present.sum(axis=1)
