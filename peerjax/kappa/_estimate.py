"""The two front doors: one contaminated sample, and two that contaminate each other."""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jax.typing import ArrayLike

from peerjax.kappa import _fit, _ratio
from peerjax.kappa._arrays import (
    Array,
    as_sample,
    as_scores,
    check_choice,
    check_fraction,
    namespace,
)
from peerjax.kappa._bounds import kappa_limit, rate_limits
from peerjax.kappa._counts import Bins, Ranked, all_cuts
from peerjax.kappa._results import Curve, KappaEstimate, NoiseEstimate, NoiseIntervals
from peerjax.noise import rates_to_kappa

Method = Literal["fit", "dkw", "bbe"]
_LEVEL_CHANCE = 0.7  # The posterior probability at which a tail counts as level.
# A sample in which no row is wrong still allows this many, at 95%: the rule of three.
_UNSEEN_ROWS = 3


def estimate_kappa(
    mixture_scores: ArrayLike,
    component_scores: ArrayLike,
    *,
    delta: float = 0.05,
    key: jax.Array | None = None,
    method: Method = "fit",
    draws: int = 200,
) -> KappaEstimate:
    """The largest share of a mixture that can have come from a component.

    This is also the share of positives among the unlabelled rows of positive-unlabelled data.

    Args:
        mixture_scores: `[N]`, higher for rows more like the component, on any scale.
        component_scores: `[M]`, by the same model. The bound needs it fitted on other rows.
        delta: the chance that the bound may fail.
        key: gives a bootstrap interval, from `draws` resamples.
        method: `"fit"`; `"dkw"`, the estimator of Scott, Blanchard & Handy, which is itself a
            bound; or `"bbe"`, the best bin of Garg et al., with the DKW bound.
        draws: see `key`.

    >>> rng = np.random.default_rng(0)
    >>> mixture = np.concatenate([rng.normal(2, 1, 1500), rng.normal(-2, 1, 3500)])
    >>> found = estimate_kappa(mixture, rng.normal(2, 1, 5000))
    >>> round(float(found.kappa), 1), bool(found.upper > 0.3)
    (0.3, True)
    """
    _check_options(delta, method, draws)
    mixture = as_scores("mixture_scores", mixture_scores)
    component = as_scores("component_scores", component_scores)
    xp = namespace(mixture, component)
    scores = xp.concatenate([mixture, component])
    ones = xp.arange(len(scores)) >= len(mixture)
    ranked = Ranked(scores, ones)
    bins = ranked.bins()
    fit, resampled = _fit.fit(bins), None
    if method == "fit":
        upper = kappa_limit(ranked, len(component), delta)
        kappa = jnp.minimum(_fitted_kappa(fit, len(component) / len(scores)), upper)
        if key is not None:
            resampled = _fitted_kappa(*_fit.bootstrap(key, bins, draws))
    else:
        cuts = all_cuts(scores, ones)
        kappa, upper = (_ratio.decoupled(cuts, one, delta)[0] for one in (method, "dkw"))
        if key is not None:
            resampled = _ratio.bootstrap(key, cuts, method, delta, draws)[0]
    odds, valid = len(component) / len(mixture), ~xp.isnan(scores).any()
    *figures, interval = _kappa_summary(kappa, upper, resampled, valid, bins, fit, odds, delta)
    return KappaEstimate._make([*figures, Curve(*bins, jnp.asarray(fit.posterior)), interval])


def estimate_noise(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    delta: float = 0.05,
    key: jax.Array | None = None,
    trusted_label: int | None = None,
    method: Method = "fit",
    draws: int = 200,
) -> NoiseEstimate:
    """Flip rates and contamination proportions from a score and noisy labels.

    It assumes that flips do not depend on the features, and that each class is nearly pure at its
    own end of the score. Where that fails, the estimates are too high and the bounds still hold.

    Args:
        scores: `[N]`, higher for class 1, on any scale. The bounds need held-out scores.
        labels: `[N]`, the noisy labels, 0 or 1.
        delta: the chance that each bound may fail.
        key: gives bootstrap intervals, from `draws` resamples.
        trusted_label: a label that is never wrong. `1` fixes `e0 = 0`, as in positive-unlabelled
            data, and `0` fixes `e1 = 0`.
        method: as in `estimate_kappa`. `"dkw"` and `"bbe"` bound the rates only if the share of
            label 1 is taken as known.
        draws: see `key`.

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(10_000) < 0.5
    >>> labels = truth ^ (rng.random(10_000) < np.where(truth, 0.3, 0.1))
    >>> found = estimate_noise(rng.normal(4 * truth), labels)
    >>> round(float(found.e0), 1), round(float(found.e1), 1), bool(found.signal)
    (0.1, 0.3, True)
    """
    _check_options(delta, method, draws)
    if trusted_label not in (None, 0, 1):
        raise ValueError(f"trusted_label must be 0, 1 or None, found {trusted_label!r}.")
    checked, ones, valid = as_sample(scores, labels)
    ranked = Ranked(checked, ones)
    bins, share = ranked.bins(), ranked.total_ones / len(checked)
    fit, resampled = _fit.fit(bins), None
    if method == "fit":
        rates, upper = fit.rates, jnp.array(rate_limits(ranked, delta))
        if key is not None:
            fits, shares = _fit.bootstrap(key, bins, draws)
            resampled = fits.rates, shares
    else:
        cuts = all_cuts(checked, ones)
        rates, upper = (
            _rates(*_ratio.decoupled(cuts, one, delta), share) for one in (method, "dkw")
        )
        if key is not None:
            drawn = _rates(*_ratio.bootstrap(key, cuts, method, delta, draws), share)
            resampled = drawn, jnp.full(draws, share)

    unknown = np.array([trusted_label != 1, trusted_label != 0])
    summary, interval = _summary(rates, upper, share, unknown, valid, fit), None
    if resampled is not None:
        drawn, shares = resampled
        lowered = (jnp.minimum(drawn, _least_rates(fit, delta)) - _excess(bins, fit)).clip(0)
        both = (jax.vmap(_proportions)(one * unknown, shares) for one in (drawn, lowered))
        samples = (jnp.stack(pair, axis=1) for pair in zip(*both, strict=True))
        interval = NoiseIntervals(*map(functools.partial(_interval, delta=delta), samples, summary))
    return NoiseEstimate._make([*summary, Curve(*bins, jnp.asarray(fit.posterior)), interval])


@jax.jit
def positive_share(scores: jax.Array, positive: jax.Array, present: jax.Array) -> jax.Array:
    """The true share of positives among the `present` rows, if only some are marked `positive`.

    That is the marked share, and κ of the rest. It takes a mask, as code in a training loop must.
    """
    ranked = Ranked(scores, positive, present)
    share = ranked.total_ones / ranked.rows
    return share + (1 - share) * _fitted_kappa(_fit.fit(ranked.bins()), share)


def _check_options(delta: float, method: str, draws: int) -> None:
    check_fraction("delta", delta)
    check_choice("method", method, Method)
    if draws < 2:
        raise ValueError(f"draws must be at least 2, found {draws}.")


@jax.jit
def _kappa_summary(
    kappa: Array,
    upper: Array,
    resampled: Array | None,
    valid: Array,
    bins: Bins,
    fit: _fit.Fit,
    odds: float,
    delta: float,
) -> tuple[jax.Array | None, ...]:
    """The fields of `KappaEstimate` but `curve`. `odds` are those of a row of the component."""
    kappa, upper = jnp.where(valid, jnp.array([kappa, upper], float), jnp.nan)
    signal, interval = fit.log_bayes_factor > _fit.SIGNAL, None
    if resampled is not None:
        low, high = _interval(resampled, kappa, delta)
        least = _least_rates(fit, delta)[1]
        low = jnp.minimum(low, least / (1 - least) * odds) - _excess(bins, fit)[1] * odds
        # Resampling invents differences between samples that have none.
        interval = jnp.stack([low.clip(0), jnp.maximum(high, jnp.where(signal, 0, upper))])
    return kappa, upper, signal, _levels_off(fit)[1], interval


@jax.jit
def _summary(
    rates: Array, upper: Array, share: Array, unknown: Array, valid: Array, fit: _fit.Fit
) -> tuple[jax.Array, ...]:
    """The fields of `NoiseEstimate` that come before `curve`."""
    kept = jnp.stack([jnp.minimum(rates, upper), upper]) * unknown
    rates, upper = jnp.where(valid, kept, jnp.nan)
    signal = valid & (fit.log_bayes_factor > _fit.SIGNAL)
    return *_proportions(rates, share), *upper, signal, *(_levels_off(fit) | ~unknown)


def _proportions(rates: jax.Array, share: Array) -> tuple[jax.Array, ...]:
    """`(e0, e1, kappa0, kappa1, prior)`, with each rate just inside what the label share allows."""
    e0, e1 = jnp.minimum(rates, 0.999 * jnp.stack([share, 1 - share]))
    prior = (share - e0) / (1 - e0 - e1)
    return e0, e1, *rates_to_kappa(e0, e1, prior), prior


def _rates(k0: Array, k1: Array, share: Array) -> jax.Array:
    odds = jnp.stack([k1 * share / (1 - share), k0 * (1 - share) / share], axis=-1)
    return odds / (1 + odds)


@jax.jit
def _fitted_kappa(fit: _fit.Fit, share: Array) -> jax.Array:
    """The fit's κ, averaged with 1 by the chance that the samples do not differ."""
    e1 = fit.rates[..., 1]
    kappa = jnp.minimum(e1 * share / ((1 - e1) * (1 - share)), 1)
    return kappa + (1 - kappa) * jax.nn.sigmoid(-fit.log_bayes_factor)


def _levels_off(fit: _fit.Fit) -> jax.Array:
    return (fit.level_chance > _LEVEL_CHANCE) & (fit.log_bayes_factor > _fit.SIGNAL)


@jax.jit
def _excess(bins: Bins, fit: _fit.Fit) -> jax.Array:
    """By how much each rate may be too high in every resample alike, `[2]`.

    No resample gives a rate of 0, and all read some overlap as flips. That is put at the other
    class's share of the purer half of each class, by the fit.
    """
    rows = bins.zeros + bins.ones

    def at_end(rows: jax.Array, own_class: jax.Array) -> jax.Array:
        half = rows @ own_class / 2
        taken = jnp.clip(half - (jnp.cumsum(rows) - rows), 0, rows)
        return (taken @ (1 - own_class) + _UNSEEN_ROWS / 2) / jnp.maximum(half, 1)

    ends = at_end(rows, 1 - fit.posterior), at_end(rows[::-1], fit.posterior[::-1])
    return jnp.stack(ends) * (1 - fit.rates.sum())


@jax.jit
def _least_rates(fit: _fit.Fit, delta: Array) -> jax.Array:
    """The low end of the shapes' rates. Resamples miss it where the data cannot choose a shape."""
    return jnp.maximum(fit.rates + ndtri(delta / 2) * fit.spread, 0)


@jax.jit
def _interval(samples: jax.Array, point: jax.Array, delta: Array) -> jax.Array:
    """The percentile interval, stretched to hold the point estimate and each column's interval."""
    # A new draw is below the k-th of n with the chance k / (n + 1), so few need a wider cut.
    tail = jnp.maximum((len(samples) + 1) * delta / 2 - 1, 0) / (len(samples) - 1)
    low, high = jnp.quantile(samples, jnp.array([tail, 1 - tail]), axis=0)
    return jnp.stack([jnp.minimum(low.min(), point), jnp.maximum(high.max(), point)])
