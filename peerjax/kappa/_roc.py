"""What classifiers would score on the true labels, measured on noisy ones."""

from typing import NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from peerjax._checks import check_pair
from peerjax.kappa._arrays import Array, as_array, as_sample, namespace, running_max
from peerjax.kappa._counts import Cuts, all_cuts
from peerjax.kappa._denoise import unmix


class Roc(NamedTuple):
    """The corrected error rates of `scores > thresholds[i]`, for `N + 1` rising thresholds.

    Attributes:
        thresholds: midway between neighbouring scores; tied scores repeat a point. The first is
            `-inf`, where every row is called 1, and the last is `inf`.
        r0: the share of true 0s called 1, which falls from 1 to 0.
        r1: the share of true 1s called 0, which rises from 0 to 1.
        auc: the area under the curve before it is made monotone, limited to [0, 1].
    """

    thresholds: Array
    r0: Array
    r1: Array
    auc: Array


class Sample(NamedTuple):
    """Checked input. In `cuts`, one that would split a tie repeats the valid cut below it."""

    cuts: Cuts
    thresholds: Array
    kappa0: Array
    kappa1: Array
    prior: Array

    def noisy_risks(self) -> tuple[Array, Array]:
        return self.cuts.zeros / self.cuts.zeros[0], 1 - self.cuts.ones / self.cuts.ones[0]

    def roc(self) -> Roc:
        xp = namespace(self)
        r0, r1 = unmix(*self.noisy_risks(), self.kappa0, self.kappa1)
        auc = xp.clip(xp.trapezoid(r1 - 1, r0), 0, 1)
        return Roc(self.thresholds, 1 - _rising(1 - r0), _rising(r1), auc)


def clean_roc(scores: ArrayLike, labels: ArrayLike, e0: ArrayLike, e1: ArrayLike) -> Roc:
    """The ROC curve against the true labels, from held-out scores, noisy labels and flip rates.

    >>> roc = clean_roc([1, 2, 2, 3], [0, 0, 1, 1], 0.0, 0.0)
    >>> roc.r0.tolist(), roc.r1.tolist(), float(roc.auc)
    ([1.0, 0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.0, 0.5, 1.0], 0.875)
    """
    return prepare(scores, labels, e0, e1).roc()


def prepare(
    scores: ArrayLike, labels: ArrayLike, e0: ArrayLike, e1: ArrayLike, *others: ArrayLike
) -> Sample:
    """Sorts and counts the rows, with JAX if any argument is traced."""
    xp = namespace(scores, labels, e0, e1, others)
    checked, ones, valid = as_sample(scores, labels)
    cuts = jax.tree.map(xp.asarray, all_cuts(checked, ones))
    low, high = cuts.scores[:-1], cuts.scores[1:]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    end = xp.full(1, xp.inf, cuts.scores.dtype)
    thresholds = xp.concatenate([-end, xp.where(middle < high, middle, low), end])
    kept = running_max(xp.where(cuts.valid, xp.arange(len(thresholds)), 0))
    return Sample(
        cuts._replace(zeros=cuts.zeros[kept], ones=cuts.ones[kept]),
        xp.where(valid, thresholds[kept], xp.nan),
        *proportions(e0, e1, ones.mean()),
    )


def proportions(e0: ArrayLike, e1: ArrayLike, share: Array) -> tuple[Array, Array, Array]:
    """`(kappa0, kappa1, prior)` for a sample in which `share` of the labels are 1."""
    valid = check_pair("e0", e0, "e1", e1)
    rate0, rate1, xp = as_array(e0), as_array(e1), namespace(e0, e1, share)
    rate0 = xp.where(valid, rate0, xp.nan)
    # A small sample can hold fewer rows with a label than the rates imply.
    prior = xp.clip((share - rate0) / (1 - rate0 - rate1), 1e-3 * share, 1 - 1e-3 * (1 - share))
    implied = rate0 + (1 - rate0 - rate1) * prior
    return prior * rate1 / (1 - implied), (1 - prior) * rate0 / implied, prior


def _rising(values: Array) -> Array:
    """The curve midway between the rising envelopes of `values`, from 0 to 1."""
    xp = namespace(values)
    middle = (running_max(values) - running_max(-values[::-1])[::-1]) / 2
    return xp.concatenate([xp.zeros(1), xp.clip(middle[1:-1], 0, 1), xp.ones(1)])
