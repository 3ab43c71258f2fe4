"""The curves that the clean posterior `P(class 1 | score)` may follow, and a prior over them.

Half follow the ranks of the score, as they would if some rescaling of it made both classes
normal. The others are sigmoids of the standardised score, and so can use a gap in it. Each comes
skewed either way, and with a logistic or a faster approach to 0 and 1.
"""

import functools

import numpy as np
from scipy import special

from peerjax.kappa._arrays import Array, exact_product, namespace, special_functions
from peerjax.kappa._counts import tail_grid

_CLASS_0_SHARES = tail_grid(49, 5.5)
_SEPARATIONS = np.array([0.7, 1, 1.4, 1.9, 2.5, 3.2, 4.2, 6])
_SLOPES = np.array([0.7, 1.1, 1.7, 2.6, 4, 6, 10, 20])
_SKEWS = 2 ** np.array([-0.5, 0, 0.5])
_NORMAL_RANKS = np.linspace(-5.5, 5.5, 221)
# Scores are seldom normal, so their clustering counts for this many rows, whatever the sample.
_CLUSTER_ROWS = 8
_SMALLEST_VARIANCE = 0.02


def log_odds(score: Array, rows: Array) -> Array:
    """The log-odds of class 1, `[shapes, bins]`, from each bin's median score and size."""
    xp = namespace(score)
    share = rows / rows.sum()
    rank = xp.cumsum(share) - share / 2
    position = xp.interp(
        special_functions(xp).ndtri(xp.clip(rank, 1e-7, 1 - 1e-7)),
        _NORMAL_RANKS,
        xp.arange(len(_NORMAL_RANKS)) * 1.0,
    )
    # Linear interpolation of every row of the table at once.
    blend = xp.maximum(1 - xp.abs(position - xp.arange(len(_NORMAL_RANKS))[:, None]), 0)
    by_rank = exact_product(_binormal_table(), blend)
    centres = xp.interp(_CLASS_0_SHARES, rank, score)
    by_score = _SLOPES[:, None] * (score - centres[:, None, None])

    odds = xp.stack([by_rank, by_score]).astype(score.dtype)[..., None, :]
    skews = _SKEWS.astype(score.dtype)[:, None]
    odds = xp.where(odds > 0, odds * skews, odds / skews)
    return xp.stack([odds, odds + odds * odds * odds / 12]).reshape(-1, len(rows))


def log_prior(score: Array, rows: Array, class_1: Array) -> Array:
    """One value per shape, given each shape's chance of class 1 `[shapes, bins]`.

    It leans towards the shapes whose two classes explain the scores themselves as two normal
    clusters. That needs no labels, and on small samples it shows where a gap in the score lies.
    """
    xp = namespace(score)
    share = rows / rows.sum()
    members = share * xp.stack([1 - class_1, class_1])
    mass = members.sum(axis=2, keepdims=True) + 1e-9
    squares = (score - (members * score).sum(axis=2, keepdims=True) / mass) ** 2
    variance = (members * squares).sum(axis=(0, 2))[:, None] + _SMALLEST_VARIANCE
    density = xp.logaddexp(*(xp.log(mass) - (squares / variance + xp.log(variance)) / 2))
    # JAX would remember the precision in which it first saw the cached array itself.
    fixed = _fixed_log_prior().copy()
    return special_functions(xp).log_softmax(fixed + _CLUSTER_ROWS * (share * density).sum(axis=1))


@functools.cache
def _fixed_log_prior() -> np.ndarray:
    """In the order of `log_odds`."""

    def unit(weights: np.ndarray) -> np.ndarray:
        return weights / weights.sum()

    def log_normal(values: np.ndarray, median: float) -> np.ndarray:
        return unit(np.exp(-0.5 * (np.log(values / median) / 0.7) ** 2))

    shares = _CLASS_0_SHARES
    steepness = np.stack([0.6 * log_normal(_SEPARATIONS, 2.7), 0.4 * log_normal(_SLOPES, 5)])
    balance = unit(np.gradient(shares) / np.sqrt(shares * (1 - shares)))
    weights = np.einsum("a,fs,c,k->afcsk", [0.4, 0.6], steepness, balance, unit(np.ones(3)))
    return np.log(weights).ravel()


@functools.cache
def _binormal_table() -> np.ndarray:
    """Log-odds `[share, separation, rank]` for two normal classes of equal variance."""
    latent = np.linspace(-10, 10, 1001)
    table = np.empty((len(_CLASS_0_SHARES), len(_SEPARATIONS), len(_NORMAL_RANKS)))
    for column, gap in enumerate(_SEPARATIONS):
        class_0, class_1 = special.ndtr(latent + gap / 2), special.ndtr(latent - gap / 2)
        for row, share in enumerate(_CLASS_0_SHARES):
            ranks = share * class_0 + (1 - share) * class_1
            at_ranks = np.interp(special.ndtr(_NORMAL_RANKS), ranks, latent)
            table[row, column] = gap * at_ranks - special.logit(share)
    return table
