"""Spreads a few checked answers over the whole table, and refits the model on the result.

Each pass learns the mistakes from the checked rows, relabels every row softly, and smooths those
labels over the features. The second pass sees the first one's smoothed belief, which carries what
thousands of corrected rows have in common. All of it is also done without each fold of the checks,
so that a checked row has a prediction and a guess that its own answer had no part in.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from peerjax.inference._evidence import posterior
from peerjax.inference.checks._mistakes import FOLDS, Mistakes, Rows, deal, fit_mistakes
from peerjax.inference.checks._posterior import log_belief
from peerjax.inference.checks._regression import Regression

_PASSES = 2
# The noise model's work grows with the cube of its rows. Further checks still fix their own rows.
_MAX_LESSONS = 1500
_MAX_SIMILARITIES = 100_000_000
_MAX_LINK_CELLS = 200_000
# The prior power of the belief from before the checks, if they show that it was of little use.
_LEAST_POWER = 0.1
_POWER_DEVIATION, _BIAS_DEVIATION, _FREE_DEVIATION = 0.3, 0.5, 4.0
# A sampled check, with the model's guess as its control, is worth about this many plain rows.
_WORTH = 2.0


class Lessons(NamedTuple):
    """The checks, among the rows that are learnt from.

    Attributes:
        rows: The positions of the checked rows, with the sampled ones first.
        truth: Their answers' codes.
        weights: How many rows each one stands for.
        sampled: How many of them a sheet drew.
    """

    rows: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    sampled: int


class Link(NamedTuple):
    """`logits = Σ members × their scores + power × log(belief before the checks) + bias`."""

    members: np.ndarray
    power: float
    bias: np.ndarray

    def __call__(self, scores: np.ndarray, belief: np.ndarray) -> np.ndarray:
        logits = np.tensordot(self.members, scores, 1) + self.power * log_belief(belief)
        return softmax(logits + self.bias, axis=1)


class Taught(NamedTuple):
    """What the checks taught. On a checked row, `belief` and `guess` never saw its answer.

    Attributes:
        belief: `[N, K]`, the final model's held-out chances from the features alone.
        guess: `[N, K]`, the chances given the features and the row's labels.
        targets: The soft labels that the final members were fitted to.
        link: From those members' scores to `belief`.
    """

    belief: np.ndarray
    guess: np.ndarray
    targets: np.ndarray
    link: Link


def teach(
    rows: Rows,
    lessons: Lessons,
    groups: np.ndarray,
    similarity: Callable[[np.ndarray], np.ndarray],
    smooth: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> Taught:
    """Learns from `lessons` about all `N` rows.

    Args:
        groups: Codes from 0 of the rows that must be held out together.
        similarity: From `m` positions to the features' covariance with those rows, `[N, m]`.
        smooth: From soft labels `[N, C]` to each member's held-out fit of them, `[J, N, C]`.
    """
    count, classes = rows.belief.shape
    folds = deal(groups, lessons.rows, rng)
    own_fit = folds, np.arange(count)
    most = min(_MAX_LESSONS, _MAX_SIMILARITIES // count)
    taught, truth = lessons.rows[:most], lessons.truth[:most]
    near, answers = similarity(taught), np.eye(classes)[lessons.truth]
    guesses = np.stack([posterior(rows.belief, rows.likelihood)] * (FOLDS + 1))
    beliefs: list[Any] = [None] * (FOLDS + 1)
    passes: list[Mistakes] = []
    for _ in range(_PASSES):
        refitted = np.stack(beliefs)[own_fit][taught] if passes else None
        before = guesses[own_fit][taught]
        mistakes = fit_mistakes(
            rows.take(taught), refitted, before, near[taught], truth, folds[taught]
        )
        passes.append(mistakes)
        for fit, belief in enumerate(beliefs):
            guesses[fit] = mistakes.mixed(guesses[fit], mistakes.each(fit, rows, belief, near))
        soft = guesses.copy()
        for fit in range(FOLDS + 1):
            seen = folds[lessons.rows] != fit
            soft[fit, lessons.rows[seen]] = answers[seen]
        scores = smooth(np.hstack(list(soft))).reshape(-1, count, FOLDS + 1, classes)
        own_scores = scores[:, np.arange(count), folds]
        link = _fit_link(own_scores, rows.belief, guesses[own_fit], lessons, passes[0].trust[0])
        beliefs = [link(scores[:, :, fit], rows.belief) for fit in range(FOLDS + 1)]
    return Taught(np.stack(beliefs)[own_fit], guesses[own_fit], soft[FOLDS], link)


def _fit_link(
    scores: np.ndarray, belief: np.ndarray, guess: np.ndarray, lessons: Lessons, trust: float
) -> Link:
    """Weighs the members and the earlier belief, which the checks trust this much.

    The soft labels alone would favour whatever made them. So they set only the prior, and the fit
    is to the design's unbiased estimate of the true labels.
    """
    count, classes = guess.shape
    stride = -(-guess.size // _MAX_LINK_CELLS)
    rows = np.union1d(np.arange(0, count, stride), lessons.rows)
    share = np.where(np.isin(rows, lessons.rows), 1.0, stride)
    targets = guess.copy()
    surprise = np.eye(classes)[lessons.truth] - guess[lessons.rows]
    targets[lessons.rows] += lessons.weights[:, None] * surprise
    means = scores.mean(axis=1)
    scores, ones = scores[:, rows] - means[:, None], np.ones((len(rows), 1))

    mean = scores.mean(axis=0)
    unit = _FREE_DEVIATION / (mean.std() or 1.0)
    slope, bias = Regression(
        0 * mean, unit * mean[None], _FREE_DEVIATION * ones, guess[rows], share[None]
    ).fit()
    each, bias = unit * slope.item() / len(scores), _FREE_DEVIATION * bias.ravel()
    power = _LEAST_POWER + (1 - _LEAST_POWER) * trust
    logs = log_belief(belief[rows])
    shared, shift = Regression(
        (1 - power) * (each * scores.sum(axis=0) + bias) + power * logs,
        np.concatenate([each * scores, _POWER_DEVIATION * logs[None]]),
        _BIAS_DEVIATION * ones,
        targets[rows],
        share[None] * min(_WORTH * lessons.sampled / count, 1),
    ).fit()
    members = each * (1 - power + shared[0, :-1])
    bias = (1 - power) * bias + _BIAS_DEVIATION * shift.ravel() - members @ means
    return Link(members, float(power + _POWER_DEVIATION * shared[0, -1]), bias)
