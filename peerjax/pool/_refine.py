"""Refits the pool on what the checked rows teach, which gives new `Scores` and a better model."""

import dataclasses

import numpy as np

from peerjax.evidence import Evidence
from peerjax.inference import Refit, SoftmaxLink
from peerjax.inference.checks import PASSES, CheckedPosterior, Rows, spread_answers, teach
from peerjax.pool._blend import Family
from peerjax.pool._fit import Fit, extended, unlabelled
from peerjax.pool._progress import progress
from peerjax.pool._recipe import as_aim
from peerjax.pool._scorers import Blend, Posterior
from peerjax.pool._threads import blas_threads


def refine(fit: Fit, evidence: Evidence, rows: Rows, before: np.ndarray) -> Fit:
    """`rows` and the chances `before` are what the audit makes of `fit` without the checks."""
    checks, pool, learnt = evidence.checks, fit.pool, fit.table.rows[fit.learnt]
    if not len((lessons := checks.lessons(learnt)).rows):
        return fit

    with progress(PASSES + 1, fit.table.recipe.verbose) as announce, blas_threads(pool.sample):

        def smooth(targets: np.ndarray) -> list[Family]:
            announce("Learning from the checks")
            return pool.smooth(targets)

        taught = teach(
            rows.take(learnt),
            before[learnt],
            lessons,
            pool.sample.groups,
            pool.similarity,
            lambda targets: np.concatenate([family.scores for family in smooth(targets)]),
            fit.rng,
        )
        blend = _blend(smooth(taught.targets), taught.link.members, taught.link.bias)
    classes = len(checks.classes)
    refitted = Posterior(
        blend, SoftmaxLink(np.eye(classes), np.zeros(classes)), 1.0, np.zeros(classes)
    )
    model = CheckedPosterior(refitted, fit.predictor.posterior, checks.columns, taught.link.power)
    (belief,) = extended(fit.table, fit.learnt, checks.given, model, [taught.belief])
    guess = taught.guess
    if len(learnt) < len(before):
        guess = spread_answers(rows, before, checks.lessons(), belief)
        guess[learnt] = taught.guess
    weights = as_aim(fit.table.recipe, checks.classes).weights(belief, checks.certain(guess))
    scores = dataclasses.replace(
        fit.scores,
        refit=Refit(checks.classes, belief, guess, (belief * weights).argmax(1), len(checks.rows)),
        unlabelled=unlabelled(fit.table, evidence, model, classes),
    )
    predictor = dataclasses.replace(
        fit.predictor, posterior=model, class_weights=weights, classes=checks.classes
    )
    return fit._replace(scores=scores, predictor=predictor)


def _blend(families: list[Family], coefficients: np.ndarray, bias: np.ndarray) -> Blend:
    shares = np.split(coefficients, np.cumsum([len(family.priors) for family in families])[:-1])
    parts = [family.build(share) for family, share in zip(families, shares, strict=True)]
    return Blend(parts, [np.eye(len(bias))] * len(parts), bias)
