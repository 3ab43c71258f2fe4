"""A noise model that depends on the features, learnt from the checked rows.

It predicts a row's true class from what the fit without checks made of it, its given label, and
its similarity to the checked rows: a Gaussian-process classifier, at its posterior mode. Several
strengths of the last part are fitted, and the checks weigh them, and the model that they would
replace, by how well each predicts answers that it did not see.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from peerjax.inference._evidence import posterior
from peerjax.inference.checks._posterior import belief_floor
from peerjax.inference.checks._regression import Regression

FOLDS = 5
# Prior variances of a class's logit: overall, by given label, and along the belief.
_OVERALL, _BY_LABEL, _BY_BELIEF = 0.2, 0.2, 0.4
# Prior variances of the part that follows the features: nearly none, some, and much.
_STRENGTHS = (0.2, 3.0, 15.0)
# Prior means of the coefficients of the log posterior, the log belief, the given label and the log
# of the refitted belief: before there is a refit, and after. Then their standard deviations.
_FIRST_MEANS, _LATER_MEANS = (0.35, 0.45, 0.4), (0.25, 0.1, 0.6, 0.5)
_DEVIATIONS = (0.3, 0.3, 0.8, 0.3)
# Held-out likelihoods are noisy, so their square roots weigh the candidates.
_TEMPER = 0.5
# Directions with less than this share of the kernel's largest spread are dropped.
_NEGLIGIBLE = 3e-3


class Rows(NamedTuple):
    """What the fit without checks knew of some rows.

    Attributes:
        belief: `[N, K]`, the held-out chances of the true class from the features alone.
        likelihood: `[N, K]`, the chance of the row's labels or votes, given each class.
        given: The code of its label.
    """

    belief: np.ndarray
    likelihood: np.ndarray
    given: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(values[rows] for values in self))

    def terms(self, refitted: np.ndarray | None) -> np.ndarray:
        """`[J, N, K]`: the signs of each class that have one coefficient for all classes."""
        floor = belief_floor(self.belief.shape[1])
        terms = [
            np.log(posterior(self.belief, self.likelihood) + floor / 10),
            np.log(self.belief + floor),
            np.eye(self.belief.shape[1])[self.given],
        ]
        return np.stack(terms if refitted is None else [*terms, np.log(refitted + floor)])

    def traits(self) -> np.ndarray:
        """`[N, 2K + 1]`: what has a coefficient for each class, scaled by its prior."""
        label = np.eye(self.belief.shape[1])[self.given]
        parts = (np.ones((len(label), 1)), label, self.belief)
        variances = (_OVERALL, _BY_LABEL, _BY_BELIEF)
        return np.hstack([v**0.5 * part for v, part in zip(variances, parts, strict=True)])


class Candidate(NamedTuple):
    """One strength's coefficients: of the terms, `[fits, J]`, and of the checks, `[fits, m, K]`.

    There is a fit without each fold, and then a full one.
    """

    strength: float
    shared: np.ndarray
    by_check: np.ndarray


class Mistakes(NamedTuple):
    """The candidates, the checked rows' traits, and the weights of the old model and each new."""

    candidates: list[Candidate]
    traits: np.ndarray
    trust: np.ndarray

    def each(
        self, fit: int, rows: Rows, refitted: np.ndarray | None, similarity: np.ndarray | None
    ) -> list[np.ndarray]:
        """Each candidate's chances of the true class, `[N, K]`, in one of its fits."""
        terms, traits, found = rows.terms(refitted), rows.traits(), []
        for strength, shared, by_check in self.candidates:
            logits = np.tensordot(shared[fit], terms, 1)
            logits += np.linalg.multi_dot([traits, self.traits.T, by_check[fit]])
            if similarity is not None:
                logits += similarity @ (strength * by_check[fit]).astype(similarity.dtype)
            found.append(softmax(logits, axis=1))
        return found

    def mixed(self, before: np.ndarray, each: list[np.ndarray]) -> np.ndarray:
        return np.tensordot(self.trust, np.stack([before, *each]), 1)


def fit_mistakes(
    rows: Rows,
    refitted: np.ndarray | None,
    before: np.ndarray,
    similarity: np.ndarray | None,
    truth: np.ndarray,
    folds: np.ndarray,
) -> Mistakes:
    """Learns from `m` checked rows.

    Args:
        refitted: `[m, K]`, the belief after a refit that did not see the row's answer, if any.
        before: `[m, K]`, the chances that the model so far gave, likewise.
        similarity: `[m, m]`, a covariance of the features, if there are any.
        truth: The answers' codes.
        folds: Each row's fold.
    """
    terms, traits = rows.terms(refitted), rows.traits()
    means = np.array(_FIRST_MEANS if refitted is None else _LATER_MEANS)
    deviations = np.array(_DEVIATIONS[: len(means)])
    offset, targets = np.tensordot(means, terms, 1), np.eye(before.shape[1])[truth]
    seen = 1.0 * (folds != np.arange(FOLDS + 1)[:, None])
    scaled, candidates = deviations[:, None, None] * terms, []
    for strength in (0.0,) if similarity is None else _STRENGTHS:
        if similarity is None:
            directions, roots, _ = np.linalg.svd(traits, full_matrices=False)
        else:
            variances, directions = np.linalg.eigh(traits @ traits.T + strength * similarity)
            roots = np.sqrt(variances.clip(0))
        kept = roots > _NEGLIGIBLE * roots.max()
        roots, directions = roots[kept], directions[:, kept]
        shared, own = Regression(offset, scaled, directions * roots, targets, seen).fit()
        candidates.append(
            Candidate(strength, means + deviations * shared, directions / roots @ own)
        )

    unweighed = Mistakes(candidates, traits, np.empty(0))
    held_out = np.stack([before] * (len(candidates) + 1))
    for fold in range(FOLDS):
        each = np.stack(unweighed.each(fold, rows, refitted, similarity))
        held_out[1:, folds == fold] = each[:, folds == fold]
    fit = np.log(held_out[:, np.arange(len(truth)), truth] + 1e-6).sum(axis=1)
    return Mistakes(candidates, traits, softmax(_TEMPER * fit))


def guess_elsewhere(
    rows: Rows, refitted: np.ndarray, checked: np.ndarray, truth: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """The chances of the true class for rows `others`, whose similarity to the checks is unknown.

    The features reach them through `refitted`, the final model's held-out belief in every row.
    """
    before, folds = posterior(rows.belief, rows.likelihood), np.arange(len(checked)) % FOLDS
    mistakes = fit_mistakes(
        rows.take(checked), refitted[checked], before[checked], None, truth, folds
    )
    each = mistakes.each(FOLDS, rows.take(others), refitted[others], None)
    return mistakes.mixed(before[others], each)


def deal(groups: np.ndarray, checked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold: one for each group with a checked row, and `FOLDS` for the others."""
    held = np.unique(groups[checked])
    folds = np.full(groups.max() + 1, FOLDS)
    folds[held] = rng.permutation(len(held)) % FOLDS
    return folds[groups]


def cross_fitted_guess(
    rows: Rows, checked: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The chances of each row's true class, `[N, K]`, as a `Survey` needs them.

    An unchecked row gets the mean of the folds' fits. The full fit is a little better than those
    that the checked rows get, and the difference would bias the estimates.
    """
    folds = deal(np.arange(len(rows.given)), checked, rng)
    before = posterior(rows.belief, rows.likelihood)
    mistakes = fit_mistakes(rows.take(checked), None, before[checked], None, truth, folds[checked])
    guess = np.zeros_like(before)
    for fold in range(FOLDS):
        share = np.where(folds == FOLDS, 1 / FOLDS, folds == fold)
        guess += share[:, None] * mistakes.mixed(before, mistakes.each(fold, rows, None, None))
    return guess
