"""Thresholds that meet a criterion on the true labels, chosen from noisy ones.

All take held-out `scores` `[N]`, higher for class 1, noisy `labels` `[N]` and the flip rates.
"""

from typing import NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from peerjax.kappa._arrays import (
    Array,
    as_array,
    check_fraction,
    check_positive,
    namespace,
    special_functions,
)
from peerjax.kappa._bounds import allowed_errors
from peerjax.kappa._roc import Sample, prepare

_SHARPNESS = 0.4  # Per standard deviation of one label; accuracy is flat from 0.15 upwards.


class Decision(NamedTuple):
    """Calls a row 1 if its score exceeds `threshold`.

    Attributes:
        threshold: may be infinite, when one class is best for every row.
        tie_probability: the chance of calling a row 1 if its score equals `threshold`. It is 0
            unless the rule was asked to randomise.
        r0: the estimated share of true 0s called 1, on the rows that chose the threshold.
        r1: the same for true 1s called 0.
    """

    threshold: Array
    tie_probability: Array
    r0: Array
    r1: Array

    def predict(self, scores: ArrayLike, key: jax.Array | None = None) -> Array:
        """Boolean predictions. Without a `key`, ties with the threshold are called 0."""
        values = as_array(scores)
        if key is None:
            return values > self.threshold
        lucky = jax.random.uniform(key, values.shape) < self.tie_probability
        return (values > self.threshold) | ((values == self.threshold) & lucky)


def accuracy_threshold(
    scores: ArrayLike, labels: ArrayLike, e0: ArrayLike, e1: ArrayLike
) -> Decision:
    """Minimises the share of errors: cuts where the share of label 1 is `(1 + e0 - e1) / 2`.

    >>> scores = np.repeat([1, 2, 3], 100)
    >>> labels = np.arange(300) % 100 < np.repeat([10, 46, 70], 100)
    >>> float(accuracy_threshold(scores, labels, 0.1, 0.3).threshold)
    1.5
    """
    return _crossing(prepare(scores, labels, e0, e1), (1 + as_array(e0) - as_array(e1)) / 2)


def cost_threshold(
    scores: ArrayLike,
    labels: ArrayLike,
    e0: ArrayLike,
    e1: ArrayLike,
    *,
    false_positive: float,
    false_negative: float,
) -> Decision:
    """Minimises the expected cost, given that of calling a true 0 a 1 and that of the reverse.

    Unequal costs push one risk towards 0, where sampling error hides what is left of it, and that
    is the costly risk. So `r0` and `r1` are the means of what the labels leave possible above 0.
    """
    check_positive(false_positive=false_positive, false_negative=false_negative)
    sample = prepare(scores, labels, e0, e1, false_positive, false_negative)
    rate0, rate1 = as_array(e0), as_array(e1)
    clean_share = false_positive / (false_positive + false_negative)
    contrast, cuts = 1 - rate0 - rate1, sample.cuts
    rule = _crossing(sample, rate0 + contrast * clean_share)
    called = (cuts.scores > rule.threshold).sum()
    rows = len(cuts.scores)
    # The other class is missed by the labels' excess over the flips that they should show.
    error0 = (called * rate1 * (1 - rate1)) ** 0.5 / (contrast * rows * (1 - sample.prior))
    error1 = ((rows - called) * rate0 * (1 - rate0)) ** 0.5 / (contrast * rows * sample.prior)
    return rule._replace(r0=_positive_mean(rule.r0, error0), r1=_positive_mean(rule.r1, error1))


def balanced_threshold(
    scores: ArrayLike, labels: ArrayLike, e0: ArrayLike = 0.0, e1: ArrayLike = 0.0
) -> Decision:
    """Minimises `R0 + R1`. The threshold needs no rates; they only correct the reported risks."""
    sample = prepare(scores, labels, e0, e1)
    return _crossing(sample, sample.cuts.ones[0] / len(sample.cuts.scores))


def minmax_threshold(
    scores: ArrayLike, labels: ArrayLike, e0: ArrayLike, e1: ArrayLike, *, randomize: bool = False
) -> Decision:
    """Minimises `max(R0, R1)`. With `randomize`, tied rows are shared out so that `R0 = R1`."""
    sample = prepare(scores, labels, e0, e1)
    roc, xp = sample.roc(), namespace(sample)
    if randomize:
        return _randomized(sample, roc.r0 - roc.r1)
    # Where both risks are clipped to 0, take the middle of that stretch.
    first, count = (roc.r0 <= roc.r1).argmax(), (roc.r0 == roc.r1).sum()
    before, after = first - 1, first + count // 2
    return _at(sample, xp.where(roc.r0[before] < roc.r1[after], before, after))


def neyman_pearson_threshold(
    scores: ArrayLike,
    labels: ArrayLike,
    e0: ArrayLike,
    e1: ArrayLike,
    *,
    level: float,
    conservative: bool = False,
    delta: float = 0.05,
    randomize: bool = False,
) -> Decision:
    """Minimises `R1` while `R0`, the share of true 0s called 1, stays at most `level`.

    The plug-in rule trusts the rates. It aims at `level` and misses either way, upwards if `e1`
    is overestimated. With `randomize`, it shares out tied rows to reach `level` exactly.

    The `conservative` rule ignores the rates and limits the errors on the rows *labelled* 0. For a
    score that is no worse than chance, `R0 ≤ level` then holds with probability `1 - delta`. It
    pays dearly when `level` is below `kappa0`, and calls every row 0 if there are too few rows.
    """
    check_fraction("level", level)
    check_fraction("delta", delta)
    if conservative and randomize:
        raise ValueError("the conservative rule cannot randomize; choose one of the two.")
    sample = prepare(scores, labels, e0, e1, level, delta)
    if conservative:
        zeros, xp = sample.cuts.zeros, namespace(sample)
        safe = zeros <= allowed_errors(zeros[0], level, delta)
        index = xp.where(safe.any(), safe.argmax(), len(zeros) - 1)
        return _at(sample, index)
    excess = sample.roc().r0 - level
    return _randomized(sample, excess) if randomize else _at(sample, (excess <= 0).argmax())


def _positive_mean(risk: Array, error: Array) -> Array:
    """The mean of a normal distribution around `risk`, cut off below 0, and at most 1."""
    xp = namespace(risk, error)
    z = risk / xp.maximum(error, 1e-12)
    mass = special_functions(xp).ndtr(z)
    return xp.minimum(risk + error * xp.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * mass), 1)


def _crossing(sample: Sample, share: Array) -> Decision:
    """The cut at which the share of label 1 passes `share`.

    The cut with the fewest weighted errors jumps about from sample to sample. This is the median
    of all cuts, weighted by the exponential of their gain, which tends to the same place.
    """
    cuts, xp = sample.cuts, namespace(sample)
    gain = (1 - share) * cuts.ones - share * cuts.zeros
    scale = _SHARPNESS / xp.sqrt(share * (1 - share))
    weights = xp.cumsum(xp.where(cuts.valid, xp.exp(scale * (gain - gain.max())), 0))
    return _at(sample, (weights >= weights[-1] / 2).argmax())


def _at(sample: Sample, index: Array) -> Decision:
    roc = sample.roc()
    return Decision(roc.thresholds[index], 0 * roc.auc, roc.r0[index], roc.r1[index])


def _randomized(sample: Sample, excess: Array) -> Decision:
    """Mixes the two cuts between which `excess`, which falls, passes through zero."""
    roc, after = sample.roc(), (excess <= 0).argmax()
    before = after - 1
    chance = excess[after] / (excess[after] - excess[before])
    r0, r1 = (risk[after] + chance * (risk[before] - risk[after]) for risk in (roc.r0, roc.r1))
    return Decision(sample.cuts.scores[before], chance, r0, r1)
