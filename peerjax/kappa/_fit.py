"""Point estimates of the flip rates, by Bayesian averaging over the shape of the posterior.

The share of label 1 is `e0 + (1 - e0 - e1)·g(score)`, where `g` rises from 0 to 1. For each `g` in
`_shapes` the rates are integrated out by Laplace's method. The work has a fixed size, whatever
the length of the sample.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import betaln

from peerjax.kappa import _shapes, _tails
from peerjax.kappa._arrays import (
    Array,
    as_working,
    each,
    in_turn,
    namespace,
    repeat,
    running_max,
    special_functions,
)
from peerjax.kappa._counts import Bins

SIGNAL = math.log(10)  # The Bayes factor by which a rising share must beat a constant one.
# Each rate has a Beta prior with these parameters.
_WRONG, _RIGHT = 0.5, 1.5
# No shape is exactly right, and a full likelihood would back the least wrong one alone. It is
# raised to this power, divided by the dispersion where even the best shape fits badly.
_TEMPERING = 0.25
_NEWTON_STEPS = 7
# A twelfth of the shapes give a resample's rates to within a small part of their spread.
_FEW_SHAPES = 384


class Fit(NamedTuple):
    """`rates`, `spread` and `level_chance` are `[2]`, low tail first.

    Attributes:
        spread: Each rate's standard deviation over the shapes, as the fit weighs them.
        posterior: One value a bin.
    """

    rates: Array
    spread: Array
    log_bayes_factor: Array
    level_chance: Array
    posterior: Array


class _Shapes(NamedTuple):
    """The log-odds of class 1, `[shapes, bins]`, and each shape's log prior."""

    odds: Array
    prior: Array


@in_turn
def fit(bins: Bins) -> Fit:
    bins = _standardized(bins)
    return _averaged(bins, _all_shapes(bins))[0]


def bootstrap(key: jax.Array, bins: Bins, draws: int) -> tuple[Fit, Array]:
    """Fits to Poisson resamples of the rows, and the share of label 1 in each resample."""
    return _refitted(bins, _resampled(key, jnp.asarray([bins.zeros, bins.ones], float), draws))


@functools.partial(jax.jit, static_argnames="draws")
def _resampled(key: jax.Array, counts: jax.Array, draws: int) -> jax.Array:
    drawn = jax.random.poisson(key, counts, (draws, *counts.shape)).astype(counts.dtype)
    return jnp.where(drawn.any(axis=2, keepdims=True), drawn, counts)


@in_turn
def _refitted(bins: Bins, counts: Array) -> tuple[Fit, Array]:
    """Most shapes fit no resample. So a few stand for all, as an importance sample."""
    xp, bins = namespace(bins, counts), _standardized(bins)
    shapes = _all_shapes(bins)
    chances = xp.sqrt(_averaged(bins, shapes)[1])
    chances /= chances.sum()
    chosen = xp.searchsorted(xp.cumsum(chances), (np.arange(_FEW_SHAPES) + 0.5) / _FEW_SHAPES)
    prior = shapes.prior[chosen] - xp.log(_FEW_SHAPES * chances[chosen])
    few = _Shapes(shapes.odds[chosen], prior)
    fits = each(lambda one: _averaged(Bins(bins.score, *one), few)[0], counts)
    return fits, counts[:, 1].sum(axis=1) / counts.sum(axis=(1, 2))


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
    score = scaled(score, xp.sqrt(xp.average(score**2, weights=rows)))
    return Bins(*(as_working(part) for part in (score, bins.zeros, bins.ones)))


def _all_shapes(bins: Bins) -> _Shapes:
    rows = bins.zeros + bins.ones
    odds = _shapes.log_odds(bins.score, rows)
    class_1 = special_functions(namespace(bins)).expit(odds)
    return _Shapes(odds, _shapes.log_prior(bins.score, rows, class_1))


def _averaged(bins: Bins, shapes: _Shapes) -> tuple[Fit, Array]:
    """The fit, and each shape's weight in it."""
    xp = namespace(bins, shapes)
    rows = bins.zeros + bins.ones
    special = special_functions(xp)
    class_0, class_1 = special.expit(-shapes.odds), special.expit(shapes.odds)
    evidence, rates = _integrate_rates(bins, class_0, class_1)
    prior = shapes.prior + xp.where(rates.sum(axis=0) < 1, 0, -1e4)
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
    found = Fit(
        rates=xp.stack(flips),
        spread=xp.sqrt(xp.square(rates - (rates @ weights)[:, None]) @ weights),
        log_bayes_factor=special.logsumexp(prior + evidence) - _constant_evidence(bins),
        level_chance=xp.stack([_tails.level_chance(tail, contrast, untempered) for tail in tails]),
        posterior=running_max(xp.minimum((weights[:, None] * class_1).sum(axis=0), 1)),
    )
    return found, weights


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
