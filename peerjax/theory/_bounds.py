"""Bounds on the clean error of peer-risk minimisers. Their numeric arguments broadcast."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

# Excess 0-1 risk is at most the root of this multiple of the excess surrogate risk.
_CALIBRATION = {"logistic": 2.0, "squared": 1.0}


def balanced_gap_bound(prior: ArrayLike) -> jax.Array:
    """`|2p - 1|`: the most clean error that α = 1 can cost within any class (Theorem 4).

    >>> round(float(balanced_gap_bound(0.7)), 4)
    0.4
    """
    prior = jnp.asarray(prior)
    return jnp.where((prior >= 0) & (prior <= 1), jnp.abs(2 * prior - 1), jnp.nan)


def excess_risk_bound(
    rows: ArrayLike,
    e0: ArrayLike,
    e1: ArrayLike,
    *,
    alpha: ArrayLike,
    hypotheses: ArrayLike,
    delta: ArrayLike = 0.05,
) -> jax.Array:
    """`(2(1 + 2|α*|) / d) · √(ln(2|F|/δ) / 2N)`, with `d = 1 - e0 - e1` (Theorem 6, corrected).

    With probability `1 - delta`, the minimiser of the empirical 0-1 peer risk on `rows` noisy
    rows has a clean error within this of the best of the `hypotheses` classifiers. `alpha` must
    be α*, from `optimal_alpha`.

    >>> round(float(excess_risk_bound(10_000, 0.1, 0.3, alpha=1.0, hypotheses=100)), 4)
    0.2036
    """
    hypotheses = jnp.asarray(hypotheses, float)
    deviation = _deviation(rows, delta, jnp.where(hypotheses >= 1, hypotheses, jnp.nan))
    return 2 * (1 + 2 * jnp.abs(alpha)) * deviation / _signal(e0, e1)


def generalization_bound(
    rows: ArrayLike,
    rademacher: ArrayLike,
    *,
    alpha: ArrayLike,
    lipschitz: ArrayLike,
    loss_range: ArrayLike,
    delta: ArrayLike = 0.05,
) -> jax.Array:
    """`G = 2(1 + |α|)·K·Rad + (1 + 2|α|)·H·√(ln(2/δ) / 2N)` (Theorem 8, corrected).

    With probability `1 - delta`, the empirical and true peer risks differ by at most G for every
    scorer in the class. The empirical minimiser is then within 2G of the best of them.

    Args:
        rows: The number of noisy rows, N.
        rademacher: The class's Rademacher complexity on `N // 2` rows.
        alpha: Weight of the peer term.
        lipschitz: The base loss's Lipschitz constant K, over the scores that the class can give.
        loss_range: The largest base loss less the smallest, H, over those scores.
        delta: The chance that the bound fails.

    >>> bound = generalization_bound(10_000, 0.01, alpha=1.0, lipschitz=0.25, loss_range=1.0)
    >>> round(float(bound), 4)
    0.0507
    """
    size = jnp.abs(alpha)
    complexity = 2 * (1 + size) * jnp.multiply(lipschitz, rademacher)
    return complexity + (1 + 2 * size) * jnp.asarray(loss_range) * _deviation(rows, delta)


def calibration_bound(
    excess: ArrayLike, e0: ArrayLike, e1: ArrayLike, *, alpha: ArrayLike, base: str = "logistic"
) -> jax.Array:
    """How far the clean error can be above the Bayes error (Theorem 7).

    `excess` is X, a scorer's peer risk at `alpha` = α* less the least possible. For `base`
    "squared" (m = 1) or "logistic" (m = 2, which also needs `is_bounded`) the bound is
    `√(m(1 - α*)X) / d`, and needs α* < 1. For "sigmoid" it is `2X / d`, whatever α* is.

    >>> round(float(calibration_bound(0.02, 0.2, 0.2, alpha=0.0)), 4)
    0.3333
    """
    if base not in (known := (*_CALIBRATION, "sigmoid")):
        raise ValueError(f"base must be one of {', '.join(map(repr, known))}: {base!r}.")
    alpha = jnp.asarray(alpha)
    if base == "sigmoid":
        valid = jnp.isfinite(alpha) & (jnp.asarray(excess) >= 0)
        return jnp.where(valid, 2 * jnp.asarray(excess), jnp.nan) / _signal(e0, e1)
    slack = jnp.where(alpha < 1, 1 - alpha, jnp.nan)
    return jnp.sqrt(_CALIBRATION[base] * slack * jnp.asarray(excess)) / _signal(e0, e1)


def rademacher_complexity(key: jax.Array, scores: ArrayLike, *, draws: int = 256) -> jax.Array:
    """A Monte Carlo estimate of `E max_f mean(σ·f(x))` over random signs σ.

    `scores` `[scorers, rows]` holds each scorer's values on a sample. For a class that these
    scorers only sample, the estimate is too low.

    >>> every_sign = jnp.array([[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]])
    >>> float(rademacher_complexity(jax.random.key(0), every_sign))
    1.0
    """
    scores = jnp.asarray(scores, float)
    if scores.ndim != 2 or not scores.size:
        raise ValueError(f"scores must have shape [scorers, rows], found {scores.shape}.")
    if draws < 1:
        raise ValueError(f"draws must be at least 1, found {draws}.")

    def best_fit(draw_key: jax.Array) -> jax.Array:
        signs = jax.random.rademacher(draw_key, scores.shape[1:], scores.dtype)
        return jnp.matmul(scores, signs, precision="highest").max() / len(signs)

    return jax.lax.map(best_fit, jax.random.split(key, draws), batch_size=min(draws, 32)).mean()


def _deviation(rows: ArrayLike, delta: ArrayLike, events: ArrayLike = 1.0) -> jax.Array:
    """The two-sided Hoeffding radius for a mean of range 1, with a union bound over `events`."""
    rows, delta = jnp.asarray(rows, float), jnp.asarray(delta)
    radius = jnp.sqrt((jnp.log(events) + jnp.log(2 / delta)) / (2 * rows))
    return jnp.where((rows >= 2) & (delta > 0) & (delta < 1), radius, jnp.nan)


def _signal(e0: ArrayLike, e1: ArrayLike) -> jax.Array:
    total = jnp.add(e0, e1)
    return jnp.where((jnp.minimum(e0, e1) >= 0) & (total < 1), 1 - total, jnp.nan)
