"""From a score to the clean posterior, for two classes.

The flip rates come from the tails of the score. A decision also needs the posterior in the middle,
and on a small table the rates are too uncertain to take as exact. So the link is an average over
sigmoids and over rates near the estimate, with priors that suit a classifier.
"""

import dataclasses

import numpy as np
from scipy.special import entr, expit, log_softmax, logit, logsumexp, ndtr, ndtri, softmax

from peerjax.inference._known import Known

# The sigmoids' centres, as shares of the rows below them: dense in the middle, out to 1 in 2,000.
_CENTRES = ndtr(3.3 * np.sinh(np.linspace(-1.6, 1.6, 45)) / np.sinh(1.6))
# Their slopes, in a score of variance 1, and the median and spread of a log-normal prior on them.
_LOG_SLOPES = np.linspace(-1.6, 1.6, 7)
_SLOPE, _SLOPE_SPREAD = 4.0, 0.7
# Clean labels of overlapping classes follow a shallower sigmoid. They are set against flips at any
# of these rates.
_CLEAN_SLOPE, _ANY_RATES = 1.0, np.arange(0.025, 0.5, 0.05)
# They start this many nats ahead, as undoing flips that are not there is the costlier mistake.
_CLEAN_START = 1.0
# Beyond this many rows the hedge fades. The noise that clean labels seem to have shrinks, while the
# Bayes factor still tends to favour the simpler model, even where there are flips.
_HEDGED_ROWS = 1000
# The chance that then counts as even stays within these.
_HEDGES = (0.05, 0.95)
# Rates are tried at this many steps, to this many times 1/√(class's rows) from the estimate.
_RATE_STEPS, _RATE_REACH = 13, 4.0
# Rates that differ by about this much count as equal, which is this many times as likely.
_EQUAL_WITHIN, _EQUAL_ODDS = 0.025, 3.0
# Labels must stay a little better than coin flips.
_MOST_FLIPS = 0.98
# A known class share may be off in one table by this share of a label's standard deviation.
_PRIOR_SLACK = 0.02
# No sigmoid is exactly right, so the labels never count for more than this many rows.
_TRUSTED_ROWS = 3000
# A gap in the scores hints at the boundary. Each row, up to a limit, is this weak a witness.
_GAP_WEIGHT, _GAP_ROWS = 0.1, 500
# Bins for fitting, and for the refitted link's knots. They narrow to about two rows at the ends.
_BINS, _KNOTS, _END_ROWS = 48, 256, 2
# No label is impossible, and the link keeps the scores' order where it is flat.
_TRACE = 1e-4


@dataclasses.dataclass(frozen=True)
class CurveLink:
    """The chance of class 1, interpolated between rising `scores`."""

    scores: np.ndarray
    posterior: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        one = (1 - _TRACE) * np.interp(scores[:, 0], self.scores, self.posterior)
        one += _TRACE * expit(scores[:, 0])
        return np.stack([1 - one, one], axis=1)


def fit_curve_link(
    scores: np.ndarray, labels: np.ndarray, transition: np.ndarray, known: Known
) -> CurveLink:
    """Calibrates standardised held-out `scores` `[N]`, given the estimated or known noise."""
    sizes, (centres, ones) = _binned(scores, _BINS, scores, labels)
    curves, curve_prior = _sigmoids(centres, sizes, known)
    rates, rate_prior = transition[[0, 1], [1, 0]][None], np.zeros(1)
    if known.transition is None:
        rates, rate_prior = _candidate_rates(rates[0], labels, known)
    weights = softmax(
        _log_likelihoods(rates, curves, sizes, ones) + curve_prior + rate_prior[:, None]
    )
    return CurveLink(centres, weights.sum(axis=0) @ curves)


def hedged(
    link: CurveLink, scores: np.ndarray, labels: np.ndarray, transition: np.ndarray
) -> CurveLink:
    """Moves the even odds back towards the labels' own, as far as the labels may be clean.

    Unequal flips move the best threshold, and clean labels of overlapping classes look like them.
    """
    clean = _chance_of_clean(scores, labels) * min(1, _HEDGED_ROWS / len(labels))
    e0, e1 = transition[[0, 1], [1, 0]]
    even = np.clip((0.5 - clean * e0) / (1 - clean * (e0 + e1)), *_HEDGES)
    return CurveLink(link.scores, expit(logit(link.posterior.clip(0, 1)) - logit(even)))


def _chance_of_clean(scores: np.ndarray, labels: np.ndarray) -> float:
    """How far to believe that two classes merely overlap, by a Bayes factor against flips."""
    sizes, (centres, ones) = _binned(scores, _BINS, scores, labels)

    def evidence(rates: np.ndarray, slope: float) -> float:
        curves, prior = _sigmoids(centres, sizes, Known(), slope)
        joint = _log_likelihoods(rates, curves, sizes, ones) + log_softmax(prior)
        return float(logsumexp(joint) - np.log(len(rates)))

    flips = np.stack(np.meshgrid(_ANY_RATES, _ANY_RATES), axis=2).reshape(-1, 2)
    factor = evidence(np.zeros((1, 2)), _CLEAN_SLOPE) - evidence(flips, _SLOPE)
    return float(expit(factor + _CLEAN_START))


def transfer_curve_link(
    scores: np.ndarray,
    labels: np.ndarray,
    before: np.ndarray,
    soft: np.ndarray,
    transition: np.ndarray,
) -> CurveLink:
    """Calibrates a refitted score, given the earlier clean posterior and the denoised labels.

    It averages two smooth curves, a new fit and the earlier posterior at the same rank, with an
    isotonic fit to the denoised labels, which assumes no shape and counts for more on many rows.
    """
    from scipy.optimize import isotonic_regression  # slow to import, and predicting needs none

    again = fit_curve_link(scores, labels, transition, Known(transition))(scores[:, None])[:, 1]
    same_rank = np.sort(before[:, 1])[np.argsort(np.argsort(scores))]
    sizes, (knots, smooth, free) = _binned(
        scores, _KNOTS, scores, (same_rank + again) / 2, soft[:, 1]
    )
    free = isotonic_regression(free, weights=sizes).x
    trust = max(0.5, len(scores) / (len(scores) + _TRUSTED_ROWS))
    return CurveLink(knots, trust * free + (1 - trust) * smooth)


def _log_likelihoods(
    rates: np.ndarray, curves: np.ndarray, sizes: np.ndarray, ones: np.ndarray
) -> np.ndarray:
    """`[rates, curves]`, of bins in which the shares `ones` of the rows are labelled 1."""
    e0, e1 = rates.T.astype(np.float32)[:, :, None, None]
    share = (1 - e0 - e1) * curves.astype(np.float32)
    share += e0
    rest = 1 - np.clip(share, _TRACE, 1 - _TRACE, out=share)
    evidence = np.log(share, out=share) @ (ones * sizes).astype(np.float32)
    evidence += np.log(rest, out=rest) @ (sizes - ones * sizes).astype(np.float32)
    return evidence * min(1, _TRUSTED_ROWS / sizes.sum())


def _binned(
    scores: np.ndarray, count: int, *values: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sizes of bins of rising score, and the means of `values` in them. Ties stay together."""
    order, rows = np.argsort(scores, kind="stable"), len(scores)
    reach = -ndtri(min(_END_ROWS / rows, 0.1))
    shares = ndtr(reach * np.sinh(np.linspace(-1, 1, count - 1)) / np.sinh(1))
    edges = np.r_[0, (shares * rows).astype(int)]
    starts = np.unique(np.searchsorted(scores[order], scores[order[edges]]))
    sizes = np.diff([*starts, rows])
    return sizes, [np.add.reduceat(one[order], starts) / sizes for one in values]


def _sigmoids(
    centres: np.ndarray, sizes: np.ndarray, known: Known, slope: float = _SLOPE
) -> tuple[np.ndarray, np.ndarray]:
    """Curves `[curves, bins]` in the score and in its normal rank, and their log prior."""
    shares = sizes / sizes.sum()
    ranks = np.cumsum(shares) - shares / 2
    offsets = np.concatenate(
        [
            centres - np.interp(_CENTRES, ranks, centres)[:, None],
            ndtri(ranks) - ndtri(_CENTRES)[:, None],
        ]
    )
    curves = expit(slope * np.exp(_LOG_SLOPES)[:, None, None] * offsets).reshape(-1, len(sizes))
    spacing = np.log(np.tile(np.gradient(_CENTRES), 2))
    log_prior = (spacing - np.square(_LOG_SLOPES / _SLOPE_SPREAD)[:, None] / 2).ravel()

    prior = np.clip(curves @ shares, _TRACE, 1 - _TRACE)
    if known.prior is None:
        log_prior += 2 * np.log(prior * (1 - prior))  # Beta(3, 3) on the class share
    else:
        spread = np.sqrt(known.prior.prod()) * (_PRIOR_SLACK + 1 / np.sqrt(sizes.sum()))
        log_prior -= np.square((prior - known.prior[1]) / spread) / 2

    # How well two normal classes, split as each curve splits them, describe the scores alone.
    between = np.square(curves @ (shares * (centres - shares @ centres))) / (prior * (1 - prior))
    fit = -np.log(np.maximum(1 - between, 0) + 10 * _TRACE) / 2 - entr(prior) - entr(1 - prior)
    fit += (entr(curves) + entr(1 - curves)) @ shares
    return curves, log_prior + _GAP_WEIGHT * min(sizes.sum(), _GAP_ROWS) * fit


def _candidate_rates(
    estimate: np.ndarray, labels: np.ndarray, known: Known
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs `(e0, e1)` and their log prior, which leans to low rates and to equal ones."""
    rows, axes = len(labels), []
    prior = np.clip((labels.mean() - estimate[0]) / (1 - estimate.sum()), 0, 1)
    informed = known.trusted is not None or known.prior is not None
    for label, (rate, share) in enumerate(zip(estimate, (1 - prior, prior), strict=True)):
        # Most of a class keeps its label, unless the user or clear evidence says otherwise.
        ceiling = _MOST_FLIPS if informed or rate > 0.5 + 2 / np.sqrt(rows) else 0.5
        reach = _RATE_REACH / np.sqrt(rows * share + 1)
        low, high = max(min(rate, ceiling) - reach, 0), min(rate + reach, ceiling)
        steps = np.concatenate([[0], np.arange(_RATE_STEPS) + 0.5]) / _RATE_STEPS
        axes.append(np.zeros(1) if known.trusted == 1 - label else low + (high - low) * steps)
    rates = np.stack(np.meshgrid(*axes), axis=2).reshape(-1, 2)
    rates = rates[rates.sum(axis=1) <= max(_MOST_FLIPS, rates.sum(axis=1).min())]
    equal = np.exp(-np.square((rates[:, 0] - rates[:, 1]) / _EQUAL_WITHIN) / 2)
    return rates, np.log1p(_EQUAL_ODDS * equal) + np.log1p(-rates).sum(axis=1)
