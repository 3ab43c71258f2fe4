"""From a score to the clean posterior and the flip rates, for two classes.

`estimate_noise` finds the rates from the tails of the score. A decision also needs the posterior
in the middle, and on a small table the two are too uncertain to take in turn. So this averages
over sigmoids and over rates near that estimate, with priors that suit a classifier.
"""

import dataclasses

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import entr, expit, ndtr, ndtri, softmax

from peerjax.inference._evidence import ClassNoise, posterior
from peerjax.inference._known import Calibration, Known
from peerjax.kappa import NoiseEstimate

_BINS = 40
_CENTRES = ndtr(2.9 * np.sinh(np.linspace(-1.5, 1.5, 41)) / np.sinh(1.5))
_LOG_SLOPES = np.linspace(-1.6, 1.6, 7)
_SLOPE, _SLOPE_SPREAD = 4.0, 0.7
_RATE_STEPS = 13
# No sigmoid is exactly right, so the labels never count for more than this many rows.
_TRUSTED_ROWS = 3000
# A gap in the scores hints at the boundary. Each row, up to a limit, is this weak a witness.
_GAP_WEIGHT, _GAP_ROWS = 0.1, 500
_KNOTS = 256


@dataclasses.dataclass(frozen=True)
class CurveLink:
    """The chance of class 1, interpolated between rising `scores`."""

    scores: np.ndarray
    posterior: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        # The second term keeps the scores' order where the curve is flat.
        one = 0.9999 * np.interp(scores[:, 0], self.scores, self.posterior)
        one += 0.0001 * expit(scores[:, 0])
        return np.stack([1 - one, one], axis=1)


def fit_curve_link(
    scores: np.ndarray, labels: np.ndarray, estimate: NoiseEstimate | None, known: Known
) -> Calibration:
    """Calibrates standardised held-out `scores` `[N]`. Known rates need no `estimate`."""
    rows = len(labels)
    order = np.argsort(scores, kind="stable")
    edges = np.round(rows * (1 - np.cos(np.linspace(0, np.pi, _BINS + 1))) / 2).astype(int)
    starts = np.unique(np.searchsorted(scores[order], scores[order][edges[edges < rows]]))
    sizes = np.diff([*starts, rows])
    centres, ones = (np.add.reduceat(values[order], starts) for values in (scores, labels))
    centres = centres / sizes

    curves, curve_prior = _sigmoids(centres, sizes, known)
    if known.transition is not None:
        rates, rate_prior = known.transition[[0, 1], [1, 0]][None], np.zeros(1)
    else:
        assert estimate is not None
        rates, rate_prior = _candidate_rates(estimate, rows, known)
    e0, e1 = rates.T.astype(np.float32)[:, :, None, None]
    share = np.clip(e0 + (1 - e0 - e1) * curves.astype(np.float32), 1e-4, 1 - 1e-4)
    evidence = np.log(share) @ ones.astype(np.float32)
    evidence += np.log(1 - share) @ (sizes - ones).astype(np.float32)
    weights = softmax(min(1, _TRUSTED_ROWS / rows) * evidence + curve_prior + rate_prior[:, None])

    mean = weights.sum(axis=1) @ rates
    errors = np.sqrt(weights.sum(axis=1) @ np.square(rates - mean))
    if (
        estimate is not None
        and known.transition is None
        and known.prior is None
        and estimate.signal
    ):
        mean = (mean + np.array([estimate.e0, estimate.e1])) / 2
    transition = np.array([[1 - mean[0], mean[0]], [mean[1], 1 - mean[1]]])
    link = CurveLink(centres, weights.sum(axis=0) @ curves)
    return Calibration(link, transition, np.repeat(errors[:, None], 2, axis=1))


def transfer_curve_link(
    scores: np.ndarray, labels: np.ndarray, before: np.ndarray, transition: np.ndarray
) -> CurveLink:
    """Calibrates a refitted score, given the earlier clean posterior `before` and the noise.

    It averages two smooth curves, a new fit and the earlier posterior at the same rank, with an
    isotonic fit to the denoised labels, which assumes no shape and counts for more on many rows.
    """
    soft = posterior(before, ClassNoise(transition).likelihood(labels))[:, 1]
    again = fit_curve_link(scores, labels, None, Known(transition)).link
    order = np.argsort(scores, kind="stable")
    ranked = scores[order]
    starts = np.unique(np.searchsorted(ranked, ranked[:: -(-len(ranked) // _KNOTS)]))
    sizes = np.diff([*starts, len(ranked)])
    curves = (ranked, (np.sort(before[:, 1]) + again(ranked[:, None])[:, 1]) / 2, soft[order])
    knots, smooth, free = (np.add.reduceat(values, starts) / sizes for values in curves)
    free = isotonic_regression(free, weights=sizes).x
    trust = max(0.5, len(scores) / (len(scores) + _TRUSTED_ROWS))
    return CurveLink(knots, trust * free + (1 - trust) * smooth)


def _sigmoids(
    centres: np.ndarray, sizes: np.ndarray, known: Known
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
    curves = expit(_SLOPE * np.exp(_LOG_SLOPES)[:, None, None] * offsets).reshape(-1, len(sizes))
    spacing = np.log(np.tile(np.gradient(_CENTRES), 2))
    log_prior = (spacing - np.square(_LOG_SLOPES / _SLOPE_SPREAD)[:, None] / 2).ravel()

    prior = np.clip(curves @ shares, 1e-6, 1 - 1e-6)
    if known.prior is None:
        log_prior += 2 * np.log(prior * (1 - prior))
    else:
        spread = np.sqrt(known.prior.prod()) * (0.02 + 1 / np.sqrt(sizes.sum()))
        log_prior -= np.square((prior - known.prior[1]) / spread) / 2

    # How well two normal classes, split as each curve splits them, describe the scores alone.
    between = np.square(curves @ (shares * (centres - shares @ centres))) / (prior * (1 - prior))
    fit = -np.log(np.maximum(1 - between, 0) + 1e-3) / 2 - entr(prior) - entr(1 - prior)
    fit += (entr(curves) + entr(1 - curves)) @ shares
    return curves, log_prior + _GAP_WEIGHT * min(sizes.sum(), _GAP_ROWS) * fit


def _candidate_rates(
    estimate: NoiseEstimate, rows: int, known: Known
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs `(e0, e1)` and their log prior, which leans to low rates and to equal ones."""
    axes = []
    prior = float(estimate.prior)
    for label, rate, share in ((0, float(estimate.e0), 1 - prior), (1, float(estimate.e1), prior)):
        if known.trusted == 1 - label:
            axes.append(np.zeros(1))
            continue
        # Most of a class keeps its label, unless the user or clear evidence says otherwise.
        informed = known.trusted is not None or known.prior is not None
        ceiling = 0.98 if informed or (estimate.signal and rate > 0.5 + 2 / rows**0.5) else 0.5
        reach = 1.0 if known.prior is not None else 4 / np.sqrt(rows * share + 1)
        rate = min(rate, ceiling)
        low, high = max(rate - reach, 0), min(rate + reach, ceiling)
        steps = np.concatenate([[0], np.arange(_RATE_STEPS) + 0.5]) / _RATE_STEPS
        axes.append(low + (high - low) * steps)
    rates = np.stack(np.meshgrid(*axes), axis=2).reshape(-1, 2)
    rates = rates[rates.sum(axis=1) <= max(0.98, rates.sum(axis=1).min())]
    equal = np.exp(-np.square((rates[:, 0] - rates[:, 1]) / 0.025) / 2)
    return rates, np.log1p(3 * equal) + np.log1p(-rates).sum(axis=1)
