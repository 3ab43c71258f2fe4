"""Choosing among classifiers by their risk on the true labels, plus a penalty for complexity."""

from typing import NamedTuple

import numpy as np
from jax.typing import ArrayLike

from peerjax.criteria import Criterion
from peerjax.kappa._arrays import (
    Array,
    as_array,
    as_numbers,
    as_ones,
    check_choice,
    check_fraction,
    check_positive,
    namespace,
)
from peerjax.kappa._bounds import dkw_epsilon, vc_epsilon
from peerjax.kappa._denoise import unmix
from peerjax.kappa._roc import proportions


class Selection(NamedTuple):
    """The chosen classifier, and `[M]` values for all of them.

    Attributes:
        best: the index of the one with the least `risk + penalty`.
        risk: the corrected value of the criterion; for Neyman-Pearson, `r1`.
        penalty: with probability `1 - delta`, and if the rates and the prior are right, every true
            risk is at most `risk + penalty`.
        r0: the corrected share of true 0s called 1. Sampling error can take it outside [0, 1].
        r1: the same for true 1s called 0.
    """

    best: Array
    risk: Array
    penalty: Array
    r0: Array
    r1: Array


def select_classifier(
    predictions: ArrayLike,
    labels: ArrayLike,
    e0: ArrayLike,
    e1: ArrayLike,
    *,
    criterion: Criterion = "accuracy",
    level: float | None = None,
    costs: tuple[float, float] = (1.0, 1.0),
    vc_dimensions: ArrayLike | None = None,
    delta: float = 0.05,
) -> Selection:
    """Picks the classifier that is best on the true labels, from noisy ones.

    Args:
        predictions: `[M, N]`, each classifier's 0 or 1 for each row, or its chance of saying 1.
        labels: `[N]`, the noisy labels.
        e0: the chance that a true 0 is labelled 1.
        e1: the chance that a true 1 is labelled 0.
        criterion: what to minimise. `"neyman_pearson"` keeps the classifiers with `r0 ≤ level`,
            or failing that takes the one with the least `r0`. The risk of `"f1"` is `1 - F1`.
        level: for `"neyman_pearson"` only.
        costs: of a false positive and of a false negative, for `"cost"` and `"accuracy"`.
        vc_dimensions: `[M]`, if the classifiers were fitted on these same rows: the VC dimension
            of the class that each came from. Without it the predictions count as held out.
        delta: see `Selection.penalty`.

    >>> labels = np.arange(300) % 100 < np.repeat([10, 46, 70], 100)
    >>> rules = np.repeat([[0, 1, 1], [0, 0, 1]], 100, axis=1)
    >>> [int(select_classifier(rules, labels, *rates).best) for rates in ((0.1, 0.3), (0, 0))]
    [0, 1]
    """
    check_choice("criterion", criterion, Criterion)
    check_fraction("delta", delta)
    check_positive(false_positive=costs[0], false_negative=costs[1])
    if (criterion == "neyman_pearson") != (level is not None):
        raise ValueError('give level with criterion="neyman_pearson", and with no other.')
    calls = as_numbers("predictions", predictions, "[M, N], one row per classifier", 2)
    if namespace(calls) is np and not ((calls >= 0) & (calls <= 1)).all():
        raise ValueError("predictions must lie from 0 to 1; threshold the scores first.")
    ones = as_ones(labels, calls.shape[1])
    xp = namespace(calls, ones, e0, e1, level, costs, vc_dimensions, delta)
    kappa0, kappa1, prior = proportions(e0, e1, ones.mean())
    sizes = (~ones).sum(), ones.sum()
    noisy = (calls * ~ones).sum(axis=1) / sizes[0], ((1 - calls) * ones).sum(axis=1) / sizes[1]
    r0, r1 = unmix(*noisy, kappa0, kappa1)

    slack0, slack1 = (_epsilon(size, delta, len(calls), vc_dimensions) for size in sizes)
    high0 = r0 + ((1 - kappa1) * slack0 + kappa0 * slack1) / (1 - kappa0 - kappa1)
    high1 = r1 + ((1 - kappa0) * slack1 + kappa1 * slack0) / (1 - kappa0 - kappa1)

    def value(r0: Array, r1: Array) -> Array:
        cost = costs[0] * (1 - prior) * r0 + costs[1] * prior * r1
        errors, hits = (1 - prior) * xp.maximum(r0, 0) + prior * r1, prior * xp.maximum(1 - r1, 0)
        return {
            "accuracy": cost,
            "cost": cost,
            "f1": errors / (errors + 2 * hits),
            "balanced": (r0 + r1) / 2,
            "minmax": xp.maximum(r0, r1),
            "neyman_pearson": r1,
        }[criterion]

    risk, bound = value(r0, r1), value(high0, high1)
    index = bound.argmin()
    if level is not None:
        check_fraction("level", level)
        allowed = r0 <= level
        index = xp.where(allowed.any(), xp.where(allowed, bound, xp.inf), r0).argmin()
    return Selection(index, risk, bound - risk, r0, r1)


def _epsilon(rows: Array, delta: float, count: int, vc_dimensions: ArrayLike | None) -> Array:
    if vc_dimensions is None:
        return dkw_epsilon(rows, delta / count)
    dimensions = as_array(vc_dimensions)
    if dimensions.shape != (count,) or (namespace(dimensions) is np and (dimensions < 0).any()):
        raise ValueError(f"vc_dimensions must be {count} numbers, none negative, one a classifier.")
    # The correction reads each noisy risk from both sides, so each side gets half the budget.
    return vc_epsilon(rows, delta / (2 * count), dimensions)
