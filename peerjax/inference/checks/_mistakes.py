"""A noise model that depends on the features, learnt from the checked rows.

It predicts a row's true class from what the fit without checks made of it, its given label, and
its similarity to the checked rows: a Gaussian-process classifier, at its posterior mode. Several
strengths of the last part are fitted, and the checks weigh them, and the model that they would
replace, by how well each predicts answers that it did not see.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from peerjax._cores import multiply_on_cores
from peerjax.inference._likelihood import posterior
from peerjax.inference.checks import _chosen
from peerjax.inference.checks._posterior import belief_floor
from peerjax.inference.checks._record import Lessons, Part
from peerjax.inference.checks._regression import Regression

FOLDS = 5
# The noise model's work grows with the cube of its rows. Further checks still fix their own rows.
MAX_LESSONS = 1500
# Prior variances of a class's logit: overall, by given label, and along the belief.
_OVERALL, _BY_LABEL, _BY_BELIEF = 0.2, 0.2, 0.4
# Prior variances of the part that follows the features: nearly none, some, and much.
_STRENGTHS = (0.2, 3.0, 15.0)
# Prior means of the coefficients of the log posterior, the log belief, the given label and the log
# of the refitted belief: before there is a refit, and after. Then their standard deviations.
_FIRST_MEANS, _LATER_MEANS = (0.35, 0.45, 0.4), (0.25, 0.1, 0.6, 0.5)
_DEVIATIONS = (0.3, 0.3, 0.8, 0.3)
# With a panel's votes among the terms, the first three means are these shares of their usual size.
_WITH_VOTES = (0.5, 0.5, 0.0)
# Held-out likelihoods are noisy, so their square roots weigh the candidates.
_TEMPER = 0.5
# The model so far starts this many nats ahead, against sampled rows and against chosen ones.
_HEAD_START, _HEAD_START_IF_CHOSEN = 2.0, 3.0
# These many rows show how common mistakes are.
_LEVEL_ROWS = 20_000
# Directions with less than this share of the kernel's largest spread are dropped.
_NEGLIGIBLE = 3e-3


class Patterns(NamedTuple):
    """What the rows' votes, stated confidences and scale add to their one label.

    Attributes:
        terms: `[N, J, K]`, signs of each class that have one coefficient for all classes.
        traits: `[N, T]`, whose product is the likeness of two rows' votes.
        priors: `[J, 2]`, the mean and deviation of each term's coefficient.
    """

    terms: np.ndarray
    traits: np.ndarray
    priors: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Patterns":
        return Patterns(self.terms[rows], self.traits[rows], self.priors)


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
    patterns: Patterns | None = None

    def take(self, rows: np.ndarray | slice) -> "Rows":
        patterns = self.patterns and self.patterns.take(rows)
        return Rows(self.belief[rows], self.likelihood[rows], self.given[rows], patterns)

    def terms(self, refitted: np.ndarray | None) -> np.ndarray:
        """`[J, N, K]`: the signs of each class that have one coefficient for all classes."""
        floor = belief_floor(self.belief.shape[1])
        terms = [
            np.log(posterior(self.belief, self.likelihood) + floor / 10),
            np.log(self.belief + floor),
            np.eye(self.belief.shape[1])[self.given],
        ]
        terms += [] if refitted is None else [np.log(refitted + floor)]
        return np.stack([*terms, *(self.patterns.terms.swapaxes(0, 1) if self.patterns else ())])

    def priors(self, is_refitted: bool) -> np.ndarray:
        """`[2, J]`: the means and deviations of those coefficients."""
        means = np.array(_LATER_MEANS if is_refitted else _FIRST_MEANS)
        if self.vote_traits is not None:
            means[:3] *= _WITH_VOTES
        own = np.stack([means, _DEVIATIONS[: len(means)]])
        return own if self.patterns is None else np.hstack([own, self.patterns.priors.T])

    @property
    def vote_traits(self) -> np.ndarray | None:
        return self.patterns.traits if self.patterns and self.patterns.traits.size else None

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
    """The candidates, the checked rows, and the weights of the old model and each new.

    `shift` is added to the candidates' log-odds that a label is wrong.
    """

    candidates: list[Candidate]
    checked: Rows
    trust: np.ndarray
    shift: float = 0.0

    def each(
        self, fit: int, rows: Rows, refitted: np.ndarray | None, similarity: np.ndarray | None
    ) -> list[np.ndarray]:
        """Each candidate's chances of the true class, `[N, K]`, in one of its fits."""
        terms, traits, found = rows.terms(refitted), rows.traits(), []
        for strength, shared, by_check in self.candidates:
            logits = np.tensordot(shared[fit], terms, 1)
            logits += np.linalg.multi_dot([traits, self.checked.traits().T, by_check[fit]])
            if (votes := self.checked.vote_traits) is not None and rows.patterns is not None:
                logits += rows.patterns.traits @ (votes.T @ (strength * by_check[fit]))
            if similarity is not None:
                logits += similarity @ (strength * by_check[fit]).astype(similarity.dtype)
            found.append(softmax(logits, axis=1))
        return found

    def chances(
        self,
        fit: int,
        rows: Rows,
        before: np.ndarray,
        refitted: np.ndarray | None = None,
        similarity: np.ndarray | None = None,
    ) -> np.ndarray:
        """The candidates' chances and those from `before`, each by its weight."""
        each = self.each(fit, rows, refitted, similarity)
        each = [_chosen.shifted(one, rows.given, self.shift) for one in each]
        return np.tensordot(self.trust, np.stack([before, *each]), 1)


def fit_mistakes(
    rows: Rows,
    before: np.ndarray,
    part: Part,
    folds: np.ndarray,
    refitted: np.ndarray | None = None,
    similarity: np.ndarray | None = None,
) -> Mistakes:
    """Learns from the `m` checked rows of `part`, among all `N` `rows`.

    Args:
        before: `[N, K]`, the chances that the model so far gives without the row's answer.
        folds: Each row's fold.
        refitted: `[N, K]`, the belief after a refit, if there was one, likewise.
        similarity: `[N, m]`, a covariance of the features, if there are any.
    """

    def inputs(some: Any) -> tuple[Rows, Any, Any]:
        return rows.take(some), _some(refitted, some), _some(similarity, some)

    folds, given = folds[part.rows], rows.given[part.rows]
    found = _candidates(*inputs(part.rows), part.truth, folds)
    held_out = np.stack([before[part.rows]] * (len(found.candidates) + 1))
    for fold in range(FOLDS):
        held_out[1:, folds == fold] = found.each(fold, *inputs(part.rows[folds == fold]))
    is_old, wrong = np.arange(len(held_out)) == 0, given != part.truth
    if not part.is_chosen:
        fit = np.log(held_out[:, np.arange(len(given)), part.truth] + 1e-6).sum(axis=1)
        return found._replace(trust=softmax(_TEMPER * fit + _HEAD_START * is_old))
    fit = np.array([_chosen.fit_at_any_level(one, given, wrong) for one in held_out])
    trust = softmax(_TEMPER * fit + _HEAD_START_IF_CHOSEN * is_old)
    some = slice(None, None, -(-len(before) // _LEVEL_ROWS))
    after = np.tensordot(softmax(_TEMPER * fit[1:]), found.each(FOLDS, *inputs(some)), 1)
    shift = _chosen.shift_to_table(before[some], after, rows.given[some], wrong)
    return found._replace(trust=trust, shift=shift)


def _some(values: np.ndarray | None, rows: Any) -> np.ndarray | None:
    return None if values is None else values[rows]


def _candidates(
    rows: Rows,
    refitted: np.ndarray | None,
    similarity: np.ndarray | None,
    truth: np.ndarray,
    folds: np.ndarray,
) -> Mistakes:
    terms, traits = rows.terms(refitted), rows.traits()
    means, deviations = rows.priors(refitted is not None)
    if (votes := rows.vote_traits) is not None:
        similarity = votes @ votes.T + (0 if similarity is None else similarity)
    offset, targets = np.tensordot(means, terms, 1), np.eye(rows.belief.shape[1])[truth]
    seen = 1.0 * (folds != np.arange(FOLDS + 1)[:, None])
    scaled = deviations[:, None, None] * terms

    def candidate(strength: float) -> Candidate:
        if similarity is None:
            directions, roots, _ = np.linalg.svd(traits, full_matrices=False)
        else:
            variances, directions = np.linalg.eigh(traits @ traits.T + strength * similarity)
            roots = np.sqrt(variances.clip(0))
        kept = roots > _NEGLIGIBLE * roots.max()
        roots, directions = roots[kept], directions[:, kept]
        shared, own = Regression(offset, scaled, directions * roots, targets, seen).fit()
        return Candidate(strength, means + deviations * shared, directions / roots @ own)

    strengths = (0.0,) if similarity is None else _STRENGTHS
    return Mistakes(multiply_on_cores(candidate, strengths), rows, np.empty(0))


def spread_answers(
    rows: Rows, before: np.ndarray, lessons: Lessons, refitted: np.ndarray | None = None
) -> np.ndarray:
    """The chances of each row's true class, where the rows' similarity to the checks is unknown.

    No row's own answer has a part in them. The features reach them through the beliefs.
    """
    folds = deal(np.arange(len(before)), lessons.rows, np.random.default_rng(0))
    for part in lessons.parts(MAX_LESSONS):
        mistakes, after = fit_mistakes(rows, before, part, folds, refitted), np.empty_like(before)
        for fit in range(FOLDS + 1):
            some = np.flatnonzero(folds == fit)
            after[some] = mistakes.chances(
                fit, rows.take(some), before[some], _some(refitted, some)
            )
        before = after
    return before


def deal(groups: np.ndarray, checked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold: one for each group with a checked row, and `FOLDS` for the others."""
    held = np.unique(groups[checked])
    folds = np.full(groups.max() + 1, FOLDS)
    folds[held] = rng.permutation(len(held)) % FOLDS
    return folds[groups]


def cross_fitted_guess(rows: Rows, lessons: Lessons) -> np.ndarray:
    """The chances of each row's true class, `[N, K]`, as a `Survey` needs them.

    An unchecked row gets the mean of the folds' fits. The full fit is a little better than those
    that the checked rows get, and the difference would bias the estimates.
    """
    before = posterior(rows.belief, rows.likelihood)
    if not lessons.sampled:
        return before
    sampled = lessons.parts(len(lessons.rows))[-1]
    folds = deal(np.arange(len(rows.given)), sampled.rows, np.random.default_rng(0))
    mistakes, guess = fit_mistakes(rows, before, sampled, folds), np.zeros_like(before)
    for fold in range(FOLDS):
        share = np.where(folds == FOLDS, 1 / FOLDS, folds == fold)
        guess += share[:, None] * mistakes.chances(fold, rows, before)
    return guess
