"""From a table's features and labels, without the checks, to `Scores` and a model."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from peerjax.evidence import Evidence
from peerjax.inference import Known, Scores, count_patterns, fit_noise, tested_trust
from peerjax.kappa import standard_scores
from peerjax.pool._decide import decide
from peerjax.pool._described import Described
from peerjax.pool._learn import STEPS, Learner
from peerjax.pool._pool import Pool
from peerjax.pool._predictor import Predictor
from peerjax.pool._progress import progress
from peerjax.pool._recipe import as_aim, as_estimators
from peerjax.pool._sample import draw_sample
from peerjax.pool._threads import blas_threads

# Keeps the logarithm of a chance finite.
_LEAST_CHANCE = 1e-12

# From encoded rows to their chances of the true class.
Model = Callable[[Any], np.ndarray]


class Fit(NamedTuple):
    """The result, and what a refit takes over.

    Attributes:
        learnt: The positions in `table.features` of the rows of the pool's sample.
    """

    scores: Scores
    predictor: Predictor
    table: Described
    pool: Pool
    learnt: np.ndarray
    rng: np.random.Generator


def cross_fit(table: Described, evidence: Evidence) -> Fit:
    """The checks only keep their rows in the sample of a very large table."""
    recipe, labels, panel = table.recipe, evidence.given, evidence.panel
    rng, known = np.random.default_rng(table.seed), recipe.known(labels.classes)
    known = known if panel is None else panel.known(labels.codes, known)
    codes, keep = labels.codes[table.rows], np.isin(table.rows, evidence.checks.rows)
    learnt, sample = draw_sample(
        table.features,
        codes,
        table.weights,
        table.groups,
        rng,
        table.copies,
        keep,
        len(labels.classes),
    )
    rows, patterns = table.rows[learnt], count_patterns(table.features.dense)

    def weigh(belief: np.ndarray, transition: np.ndarray) -> np.ndarray:
        assert panel is not None
        return panel.weigh(rows, belief, transition).likelihood[panel.item[rows]]

    def everywhere(model: Model, *held_out: np.ndarray) -> list[np.ndarray]:
        return extended(table, learnt, labels.codes, model, held_out)

    with progress(STEPS + 1, recipe.verbose) as announce, blas_threads(sample):

        def report(step: str) -> None:
            announce(f"Fitting {step}")

        pool = Pool(sample, rng, as_estimators(recipe.estimators), report)
        learner = Learner(pool, known, patterns, report)
        learned = learner.learn(None if panel is None else weigh)
        seen = labels._replace(codes=sample.labels[sample.distinct])
        known, notes = tested_trust(learned.scores[sample.distinct], seen, known)
        if notes:
            learner = Learner(pool, known, patterns)
            learned = learner.learn(None if panel is None else weigh)
        plain = learner.learn_plain(learned.noise)
        announce("Scoring every row")
        held_out, sharpened = everywhere(learned.posterior, learned.held_out, learned.for_audit)

    aim = as_aim(recipe, evidence.checks.classes)
    class_weights, stand_in = decide(aim, learned, sample.distinct)
    plain_stand_in, plain_codes = decide(aim, plain, sample.distinct)[1], np.full(len(held_out), -1)
    plain_codes[rows] = (plain.held_out * plain_stand_in).argmax(axis=1)
    if evidence.checks.is_sample:  # Only checks score the rows that the pool left out.
        plain_codes = (everywhere(plain.posterior, plain.held_out)[0] * plain_stand_in).argmax(1)
    scores = Scores(
        held_out=held_out,
        noise=learned.noise,
        source="pool",
        sharpened=sharpened,
        counted=rows[sample.distinct],
        prior=known.prior,
        predictions={"peerjax": (held_out * stand_in).argmax(axis=1), "plain": plain_codes},
        unlabelled=unlabelled(table, evidence, learned.posterior, len(labels.classes)),
        notes=notes,
    )
    if np.ptp(sample.weights):
        scores = _unweighted(scores, labels.codes, rows[sample.single], known, patterns)
    predictor = Predictor(
        column_names=[str(name) for name in table.columns],
        has_names=all(isinstance(name, str) for name in table.columns),
        encoder=table.encoder,
        posterior=learned.posterior,
        class_weights=class_weights,
        classes=labels.classes,
        pool_weights=learned.weights,
    )
    return Fit(scores, predictor, table, pool, learnt, rng)


def _unweighted(
    scores: Scores, codes: np.ndarray, counted: np.ndarray, known: Known, patterns: int
) -> Scores:
    """Weights shape the model, but an audit counts the rows equally, so it calibrates anew."""
    standard = standard_scores(np.log(scores.held_out.astype(float) + _LEAST_CHANCE))
    fit = fit_noise(standard[counted], codes[counted], scores.held_out.shape[1], known, patterns)
    return dataclasses.replace(
        scores, held_out=fit.link(standard), noise=fit.noise, sharpened=None, counted=counted
    )


def extended(
    table: Described,
    learnt: np.ndarray,
    codes: np.ndarray,
    model: Model,
    held_out: Sequence[np.ndarray],
) -> list[np.ndarray]:
    """Chances of the sample's rows, with the model's own for the labelled rows that it never saw.

    A row without features gets the shares of the labels `codes`.
    """
    if len(learnt) == len(codes):
        return list(held_out)
    unseen = np.setdiff1d(np.arange(len(table.rows)), learnt, assume_unique=True)
    shares = np.bincount(codes, minlength=held_out[0].shape[1]) / len(codes)
    found = np.tile(shares.astype(held_out[0].dtype), (len(held_out), len(codes), 1))
    found[:, table.rows[learnt]] = held_out
    if len(unseen):
        found[:, table.rows[unseen]] = model(table.features[unseen])
    return list(found)


def unlabelled(table: Described, evidence: Evidence, model: Model, classes: int) -> np.ndarray:
    """The model's chances for the rows with no label, or NaN where it has no features to go by."""
    found = np.full((len(evidence.gaps), classes), np.nan)
    if table.gap_features is not None:
        found[table.gaps] = model(table.gap_features)
        found[table.gaps[table.gap_features.unreadable]] = np.nan
    return found
