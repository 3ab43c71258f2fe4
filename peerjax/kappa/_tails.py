"""Reads a flip rate off one end of the score, trusting the shapes less as the sample grows."""

from typing import NamedTuple

from peerjax.kappa._arrays import Array, namespace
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

    wrong: Array
    rows: Array
    own_class: Array


def flip_rate(tail: Tail, rates: Array, contrast: Array, weights: Array) -> Array:
    """One estimate, from each shape's rate at this end, its `1 - e0 - e1` and its weight."""
    xp = namespace(tail)
    class_rows = weights @ (tail.rows * tail.own_class).sum(axis=1)
    outer = xp.minimum(xp.sqrt(tail.rows.sum()), class_rows / 2)
    edge = xp.maximum(outer, tail.rows[(tail.rows > 0).argmax()])
    unreached = xp.maximum(_impurity(tail, edge) - _REACH / edge, 0)
    rate = (weights * (rates + contrast * unreached)).sum()
    other_class = (weights[:, None] * (1 - tail.own_class - unreached[:, None])).sum(axis=0)
    overlap = (weights * contrast).sum() * xp.maximum(other_class, 0)
    rarity = xp.interp(class_rows / tail.rows.sum(), xp.array(_RARE), xp.array([1.0, 0.0]))
    return _reconciled(_localized(rate, overlap, tail.wrong, tail.rows), tail, outer, rarity)


def level_chance(tail: Tail, contrast: Array, weights: Array) -> Array:
    """The chance that this end has levelled off, by the shapes or else by the counts alone.

    In a large sample the least wrong shape may slope where the counts are plainly flat.
    """
    xp = namespace(tail)
    class_rows = (tail.rows * tail.own_class).sum(axis=1)
    by_shape = _impurity(tail, _OUTER_SHARE * class_rows[:, None]) <= _IMPURITY
    edges = xp.array([0, *_STRETCHES]) * (weights * class_rows).sum()
    totals = (xp.cumsum(xp.pad(counts, (1, 0))) for counts in (tail.rows, tail.wrong))
    sizes = xp.diff(edges)
    shares = (xp.diff(xp.interp(edges, *totals)) + 1) / (sizes + 2)
    rise = xp.abs(shares[1] - shares[0]) + 2 * xp.sqrt((shares * (1 - shares) / sizes).sum())
    is_flat = rise < _IMPURITY * (weights * contrast).sum()
    return xp.where(is_flat, 1, (weights * by_shape).sum())


def _localized(rate: Array, overlap: Array, wrong: Array, rows: Array) -> Array:
    """Moves a fitted rate towards the share in one tail as the sample grows large.

    The fit's error is then mostly that of its shape. `overlap` is what it says the other class
    adds to each bin's share. That picks the tail which best trades bias for variance, and half of
    it is subtracted, since it is as likely to be spurious as real.
    """
    xp = namespace(rows)
    size = xp.cumsum(rows)
    share, bias = xp.cumsum(xp.stack([wrong, rows * overlap]), axis=1) / xp.maximum(size, 1)
    best = ((rate * (1 - rate) + 1 / size) / size + (_OVERLAP_ERROR * bias) ** 2).argmin()
    local = xp.maximum(share[best] - bias[best] / 2, 0)
    return rate + (local - rate) * size[-1] / (size[-1] + _LARGE_SAMPLE)


def _reconciled(rate: Array, tail: Tail, outer: Array, rarity: Array) -> Array:
    """Keeps a fitted rate within the Wilson limits of the tails, which start at bin 0.

    This makes the estimate consistent whatever the true shape. The further the fit lies above
    the tightest upper limit, the nearer the estimate moves to that tail's own share. Tails of under
    `outer` rows set no lower limit.
    """
    xp = namespace(tail)
    wrong, rows = xp.cumsum(tail.wrong), xp.cumsum(tail.rows)
    # Small tails are many and erratic, so they need more standard errors to overrule the fit.
    z = xp.sqrt(4 + 1.5 * xp.log(rows[-1] / xp.maximum(rows, 1)))
    share = wrong / xp.maximum(rows, 1)
    low, high = wilson_interval(share, rows, z)
    tightest = high.argmin()
    cap = high[tightest]
    rate = xp.where(rate > cap, xp.maximum(share[tightest], 2 * cap - rate), rate)
    rate -= rarity * xp.maximum(rate - share[tightest], 0)
    return xp.maximum(rate, xp.where(rows >= outer, low, 1).min())


def _impurity(tail: Tail, count: Array) -> Array:
    """The other class's share of the outer `count` rows, by each shape."""
    xp = namespace(tail)
    taken = xp.clip(count - (xp.cumsum(tail.rows) - tail.rows), 0, tail.rows)
    return 1 - (taken * tail.own_class).sum(axis=-1) / xp.maximum(taken.sum(axis=-1), 1e-9)
