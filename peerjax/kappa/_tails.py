"""Reads a flip rate off one end of the score, trusting the shapes less as the sample grows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from peerjax.kappa._wilson import wilson_interval

# Large samples need little extrapolation, so a shape may gain at most `_REACH / k` in purity
# beyond its outer k rows, where k is √n, or half of a class too rare to fill that, or the size of
# a larger tie at that end.
_REACH = 10.0
# At this many rows a tail's own share counts as much as the fit, whose overlap is taken to be
# wrong by this fraction.
_LARGE_SAMPLE, _OVERLAP_ERROR = 50_000, 0.3
# A tail has levelled off if its outermost quarter of a class holds under 5% of the other class.
_OUTER_SHARE, _IMPURITY = 0.25, 0.05
# The counts compare the outermost tenth of a class with the next three tenths.
_STRETCHES = (0.1, 0.4)
# The shapes are too coarse to find the edge of a rare class, and take the rows beyond it for noise.
# Below these class shares, the tail's own counts take over from a higher fit.
_RARE = (0.02, 0.05)


class Tail(NamedTuple):
    """The bins in order from one end of the score.

    `wrong` counts the rows with the other class's label, and `own_class` `[shapes, bins]` is each
    shape's chance of the class that belongs at this end.
    """

    wrong: jax.Array
    rows: jax.Array
    own_class: jax.Array


def flip_rate(tail: Tail, rates: jax.Array, contrast: jax.Array, weights: jax.Array) -> jax.Array:
    """One estimate, from each shape's rate at this end, its `1 - e0 - e1` and its weight."""
    class_rows = weights @ (tail.rows * tail.own_class).sum(axis=1)
    outer = jnp.minimum(jnp.sqrt(tail.rows.sum()), class_rows / 2)
    edge = jnp.maximum(outer, tail.rows[(tail.rows > 0).argmax()])
    unreached = jnp.maximum(_impurity(tail, edge) - _REACH / edge, 0)
    rate = (weights * (rates + contrast * unreached)).sum()
    other_class = (weights[:, None] * (1 - tail.own_class - unreached[:, None])).sum(axis=0)
    overlap = (weights * contrast).sum() * jnp.maximum(other_class, 0)
    rarity = jnp.interp(class_rows / tail.rows.sum(), jnp.array(_RARE), jnp.array([1.0, 0.0]))
    return _reconciled(_localized(rate, overlap, tail.wrong, tail.rows), tail, outer, rarity)


def level_chance(tail: Tail, contrast: jax.Array, weights: jax.Array) -> jax.Array:
    """The chance that this end has levelled off, by the shapes or else by the counts alone.

    In a large sample the least wrong shape may slope where the counts are plainly flat.
    """
    class_rows = (tail.rows * tail.own_class).sum(axis=1)
    by_shape = _impurity(tail, _OUTER_SHARE * class_rows[:, None]) <= _IMPURITY
    edges = jnp.array([0, *_STRETCHES]) * (weights * class_rows).sum()
    totals = (jnp.cumsum(jnp.pad(counts, (1, 0))) for counts in (tail.rows, tail.wrong))
    sizes = jnp.diff(edges)
    shares = (jnp.diff(jnp.interp(edges, *totals)) + 1) / (sizes + 2)
    rise = jnp.abs(shares[1] - shares[0]) + 2 * jnp.sqrt((shares * (1 - shares) / sizes).sum())
    is_flat = rise < _IMPURITY * (weights * contrast).sum()
    return jnp.where(is_flat, 1, (weights * by_shape).sum())


def _localized(rate: jax.Array, overlap: jax.Array, wrong: jax.Array, rows: jax.Array) -> jax.Array:
    """Moves a fitted rate towards the share in one tail as the sample grows large.

    The fit's error is then mostly that of its shape. `overlap` is what it says the other class
    adds to each bin's share. That picks the tail which best trades bias for variance, and half of
    it is subtracted, since it is as likely to be spurious as real.
    """
    size = jnp.cumsum(rows)
    share, bias = jnp.cumsum(jnp.stack([wrong, rows * overlap]), axis=1) / jnp.maximum(size, 1)
    best = ((rate * (1 - rate) + 1 / size) / size + (_OVERLAP_ERROR * bias) ** 2).argmin()
    local = jnp.maximum(share[best] - bias[best] / 2, 0)
    return rate + (local - rate) * size[-1] / (size[-1] + _LARGE_SAMPLE)


def _reconciled(rate: jax.Array, tail: Tail, outer: jax.Array, rarity: jax.Array) -> jax.Array:
    """Keeps a fitted rate within the Wilson limits of the tails, which start at bin 0.

    This makes the estimate consistent whatever the true shape. The further the fit lies above
    the tightest upper limit, the nearer the estimate moves to that tail's own share. Tails of under
    `outer` rows set no lower limit.
    """
    wrong, rows = jnp.cumsum(tail.wrong), jnp.cumsum(tail.rows)
    # Small tails are many and erratic, so they need more standard errors to overrule the fit.
    z = jnp.sqrt(4 + 1.5 * jnp.log(rows[-1] / jnp.maximum(rows, 1)))
    share = wrong / jnp.maximum(rows, 1)
    low, high = wilson_interval(share, rows, z)
    tightest = high.argmin()
    cap = high[tightest]
    rate = jnp.where(rate > cap, jnp.maximum(share[tightest], 2 * cap - rate), rate)
    rate -= rarity * jnp.maximum(rate - share[tightest], 0)
    return jnp.maximum(rate, jnp.where(rows >= outer, low, 1).min())


def _impurity(tail: Tail, count: jax.Array) -> jax.Array:
    """The other class's share of the outer `count` rows, by each shape."""
    taken = jnp.clip(count - (jnp.cumsum(tail.rows) - tail.rows), 0, tail.rows)
    return 1 - (taken * tail.own_class).sum(axis=-1) / jnp.maximum(taken.sum(axis=-1), 1e-9)
