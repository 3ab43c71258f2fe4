"""Point estimates of the flip rates, by Bayesian averaging over the shape of the posterior.

The share of label 1 is `e0 + (1 - e0 - e1)·g(score)`, where `g` rises from 0 to 1. For each `g` in
`_shapes` the rates are integrated out by Laplace's method. The work has a fixed size, so it is
compiled once for samples of any length.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import betaln

from peerjax.kappa import _shapes, _tails
from peerjax.kappa._arrays import Array, namespace, repeat, running_max, special_functions
from peerjax.kappa._counts import Bins

SIGNAL = math.log(10)  # The Bayes factor by which a rising share must beat a constant one.
# Each rate has a Beta prior with these parameters.
_WRONG, _RIGHT = 0.5, 1.5
# No shape is exactly right, and a full likelihood would back the least wrong one alone. It is
# raised to this power, divided by the dispersion where even the best shape fits badly.
_TEMPERING = 0.25
_NEWTON_STEPS = 7


class Fit(NamedTuple):
    """`rates` and `level_chance` are `[2]`, low tail first; `posterior` has one value a bin."""

    rates: jax.Array
    log_bayes_factor: jax.Array
    level_chance: jax.Array
    posterior: jax.Array


def fit(bins: Bins) -> Fit:
    return _fit(_standardized(bins))


def fit_once(bins: Bins) -> Fit:
    """The same, but by NumPy if the input is concrete: slower, with no wait for compiling."""
    if namespace(bins) is not np:
        return fit(bins)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _evaluate(Bins(*(part.astype(np.float32) for part in _standardized(bins))))


def bootstrap(key: jax.Array, bins: Bins, draws: int) -> tuple[Fit, jax.Array]:
    """Fits to Poisson resamples of the rows, and the share of label 1 in each resample."""
    return _bootstrap(jax.random.split(key, draws), _standardized(bins))


@jax.jit
def _bootstrap(keys: jax.Array, bins: Bins) -> tuple[Fit, jax.Array]:
    def refit(key: jax.Array) -> tuple[Fit, jax.Array]:
        counts = jnp.stack([bins.zeros, bins.ones])
        drawn = jax.random.poisson(key, counts).astype(counts.dtype)
        zeros, ones = jnp.where(drawn.any(axis=1, keepdims=True), drawn, counts)
        return _fit(Bins(bins.score, zeros, ones)), ones.sum() / (zeros + ones).sum()

    return jax.lax.map(refit, keys)


def _standardized(bins: Bins) -> Bins:
    """Scores with mean 0 and variance 1, computed at the input's own precision."""
    xp, rows = namespace(bins), bins.zeros + bins.ones
    finite = xp.isfinite(bins.score)

    def scaled(values: Array, scale: Array) -> Array:
        return values / xp.where(scale > 0, scale, 1)

    known = xp.where(finite, bins.score, bins.score[finite.argmax()])
    known = xp.where(finite.any(), known, 0)
    score = scaled(xp.clip(bins.score, known.min(), known.max()), xp.abs(known).max())
    score = score - xp.average(score, weights=rows)
    return bins._replace(score=scaled(score, xp.sqrt(xp.average(score**2, weights=rows))))


# A fit holds some 25 MB of shapes by bins, so under `vmap` the fits take turns.
@jax.jit
@jax.custom_batching.sequential_vmap
def _fit(bins: Bins) -> Fit:
    return _evaluate(bins)


def _evaluate(bins: Bins) -> Fit:
    xp = namespace(bins)
    rows = bins.zeros + bins.ones
    special = special_functions(xp)
    odds = _shapes.log_odds(bins.score, rows)
    class_0, class_1 = special.expit(-odds), special.expit(odds)
    evidence, rates = _integrate_rates(bins, class_0, class_1)
    prior = _shapes.log_prior(bins.score, rows, class_1)
    prior += xp.where(rates.sum(axis=0) < 1, 0, -1e4)
    best = (prior + evidence).argmax()
    contrast = 1 - rates.sum(axis=0)
    misfit = _dispersion(bins, rates[0, best] + contrast[best] * class_1[best])
    weights = special.softmax(prior + _TEMPERING / misfit * (evidence - evidence[best]))
    untempered = special.softmax(prior + evidence)

    tails = (
        _tails.Tail(bins.ones, rows, class_0),
        _tails.Tail(bins.zeros[::-1], rows[::-1], class_1[:, ::-1]),
    )
    flips = [_tails.flip_rate(tails[end], rates[end], contrast, weights) for end in (0, 1)]
    return Fit(
        rates=xp.stack(flips),
        log_bayes_factor=special.logsumexp(prior + evidence) - _constant_evidence(bins),
        level_chance=xp.stack([_tails.level_chance(tail, contrast, untempered) for tail in tails]),
        posterior=running_max(xp.minimum((weights[:, None] * class_1).sum(axis=0), 1)),
    )


def _integrate_rates(bins: Bins, class_0: Array, class_1: Array) -> tuple[Array, Array]:
    """Each shape's log evidence, over the best constant share, and its median rates `[2, S]`."""
    xp = namespace(bins)
    zeros, ones = bins.zeros, bins.ones

    def shares(rates: Array) -> tuple[Array, Array]:
        e0, e1 = rates[..., None]
        return (1 - e0) * class_0 + e1 * class_1, e0 * class_0 + (1 - e1) * class_1

    def derivatives(rates: Array) -> tuple[Array, Array, Array, Array]:
        """The gradient, and the diagonal, cross term and determinant of the negated Hessian."""
        share_0, share_1 = shares(rates)
        slope, bend = ones / share_1 - zeros / share_0, ones / share_1**2 + zeros / share_0**2
        gradient = xp.stack([(slope * class_0).sum(axis=1), -(slope * class_1).sum(axis=1)])
        gradient += _WRONG / rates - _RIGHT / (1 - rates)
        diagonal = xp.stack([(bend * class_0**2).sum(axis=1), (bend * class_1**2).sum(axis=1)])
        diagonal += _WRONG / rates**2 + _RIGHT / (1 - rates) ** 2
        cross, product = -(bend * class_0 * class_1).sum(axis=1), diagonal.prod(axis=0)
        return gradient, diagonal, cross, xp.maximum(product - cross**2, 1e-6 * product)

    def newton(rates: Array) -> Array:
        gradient, diagonal, cross, determinant = derivatives(rates)
        step = (diagonal[::-1] * gradient - cross * gradient[::-1]) / determinant
        return xp.clip(rates + step, rates / 5, xp.minimum((2 + rates) / 3, 1 - 1e-6))

    pure = xp.square(xp.square(xp.stack([class_0, class_1])))
    wrong = (xp.stack([ones, zeros])[:, None] * pure).sum(axis=2)
    start = (wrong + _WRONG) / (((zeros + ones) * pure).sum(axis=2) + _WRONG + _RIGHT)
    rates = repeat(newton, xp.minimum(start, 1 - 1e-6), _NEWTON_STEPS, xp)

    _, diagonal, _, determinant = derivatives(rates)
    (share_0, share_1), total = shares(rates), zeros.sum() + ones.sum()
    likelihood = zeros * xp.log(share_0 * total / zeros.sum())
    likelihood += ones * xp.log(share_1 * total / ones.sum())
    density = (_WRONG - 1) * xp.log(rates) + (_RIGHT - 1) * xp.log1p(-rates)
    volume = xp.log(2 * xp.pi) - xp.log(determinant) / 2 - 2 * betaln(_WRONG, _RIGHT)
    # The step from the mean of a Beta distribution to its median.
    skew = diagonal[::-1] / determinant * (1 - 2 * rates) / (3 * rates * (1 - rates))
    return likelihood.sum(axis=1) + density.sum(axis=0) + volume, xp.clip(rates - skew, 0, 1)


def _constant_evidence(bins: Bins) -> Array:
    """The log evidence for one uniformly distributed share of label 1, over its best value."""
    xp = namespace(bins)
    zeros, ones = bins.zeros.sum(), bins.ones.sum()
    return (xp.log(2 * xp.pi * zeros * ones) - 3 * xp.log(zeros + ones)) / 2


def _dispersion(bins: Bins, share: Array) -> Array:
    """Pearson's χ² per bin for a fitted share of label 1, and at least 1."""
    xp = namespace(bins)
    rows = bins.zeros + bins.ones
    squares = (bins.ones - rows * share) ** 2 / (rows * share * (1 - share) + 0.5)
    return xp.maximum(squares.sum() / (rows > 0).sum(), 1)
