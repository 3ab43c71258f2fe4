"""Brings checked rows into a finished fit: a better model, a new audit and measured figures."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.classifier._cautions import caution
from peerjax.inference import Labels, SoftmaxLink, audit_table, posterior
from peerjax.inference.checks import (
    CheckedPosterior,
    Checks,
    Lessons,
    Rows,
    Survey,
    guess_elsewhere,
    measure_labels,
    summarize,
    teach,
    within_known,
)
from peerjax.inference.evaluation import Prediction, measured_scores
from peerjax.pool import Blend, Family, Pool, Posterior
from peerjax.storage import Fitted


class FirstFit(NamedTuple):
    """The fit without checks, and what a fit with them takes over from it.

    Attributes:
        features: The encoded table, of which `pool` learnt from `rows`.
        belief: `[N, K]`, each row's held-out chances of the true class, from its features.
        likelihood: `[N, K]`, the chance of each row's label or votes, given each class.
        plain: The plain model's held-out prediction for each row.
        decide: From held-out chances and soft true labels, both `[N, K]`, to the class weights.
    """

    fitted: Fitted
    pool: Pool
    features: Any
    rows: np.ndarray
    belief: np.ndarray
    likelihood: np.ndarray
    plain: np.ndarray
    decide: Callable[[np.ndarray, np.ndarray], np.ndarray]


def with_checks(first: FirstFit, checks: Checks, rng: np.random.Generator) -> Fitted:
    for note in checks.notes:
        caution(note)
    rows = Rows(checks.widened(first.belief), checks.widened(first.likelihood), checks.given)
    model, belief, guess = _refit(first, checks, rows, rng)
    guess = posterior(guess, _possible(first.fitted, checks))
    # The figures take the belief in which no row's own label echoes.
    rows = rows._replace(belief=checks.widened(first.fitted.oof_proba))
    soft, survey = checks.certain(guess), Survey(checks, rows)
    class_weights = first.decide(belief, soft)
    if checks.is_sample:
        predictions = {
            "peerjax": Prediction((belief * class_weights).argmax(axis=1)),
            "plain": Prediction(checks.columns[first.plain]),
        }
        figures = _measured(first.fitted, survey, predictions)
    else:
        figures = _still_assumed(first.fitted, checks, soft)
    return dataclasses.replace(
        first.fitted,
        posterior=model,
        class_weights=class_weights,
        classes=checks.classes,
        oof_proba=belief,
        label_issues=_issues(first.fitted.label_issues.index, checks, soft, guess),
        checks=summarize(survey, guess.argmax(axis=1), rows.belief),
        **figures,
    )


def _refit(
    first: FirstFit, checks: Checks, rows: Rows, rng: np.random.Generator
) -> tuple[CheckedPosterior, np.ndarray, np.ndarray]:
    """The final model, and every row's held-out chances without its labels and with them."""
    pool, classes = first.pool, len(checks.classes)

    def smooth(targets: np.ndarray) -> np.ndarray:
        return np.concatenate([family.scores for family in pool.smooth(targets)])

    lessons = _lessons(checks, first.rows)
    taught = teach(rows.take(first.rows), lessons, pool.sample.groups, pool.similarity, smooth, rng)
    blend = _blend(pool.smooth(taught.targets), taught.link.members, taught.link.bias)
    link, shares = SoftmaxLink(np.eye(classes), np.zeros(classes)), np.zeros(classes)
    model = CheckedPosterior(
        Posterior(blend, link, 1.0, shares),
        first.fitted.posterior,
        checks.columns,
        taught.link.power,
    )
    belief, guess = np.empty((2, *rows.belief.shape))
    belief[first.rows], guess[first.rows] = taught.belief, taught.guess
    if (unseen := np.setdiff1d(np.arange(len(belief)), first.rows)).size:
        belief[unseen] = model(first.features[unseen])
        guess[unseen] = guess_elsewhere(rows, belief, checks.rows, checks.truth, unseen)
    return model, belief, guess


def _possible(fitted: Fitted, checks: Checks) -> np.ndarray:
    """Each row's possible classes, `[N, K]`. A trusted label holds until a check breaks it."""
    allowed = np.ones((len(checks.classes),) * 2, bool)
    allowed[np.ix_(checks.columns, checks.columns)] = fitted.transition_upper.T > 0
    seen = checks.given[checks.rows]
    allowed[seen[~allowed[seen, checks.truth]]] = True
    return (allowed | np.eye(len(allowed), dtype=bool))[checks.given]


def _lessons(checks: Checks, learnt: np.ndarray) -> Lessons:
    """The checks on the rows `learnt`, by their positions among those."""
    is_sampled = np.isin(checks.rows, checks.sampled) & checks.is_sample
    order = np.argsort(~is_sampled, kind="stable")
    order = order[np.isin(checks.rows[order], learnt)]
    if not len(order):
        raise ValueError(
            "Every checked row has a sample weight of 0, so none can be learnt from; give them "
            "a positive weight."
        )
    rows = checks.rows[order]
    # In a thinned table, a check stands for fewer of the rows that are left.
    weights = 1 + (checks.weights()[rows] - 1).clip(0) * len(learnt) / len(checks.given)
    sampled = len(order) if checks.is_complete else int(is_sampled[order].sum())
    return Lessons(np.searchsorted(learnt, rows), checks.truth[order], weights, sampled)


def _blend(families: list[Family], coefficients: np.ndarray, bias: np.ndarray) -> Blend:
    shares = np.split(coefficients, np.cumsum([len(family.priors) for family in families])[:-1])
    parts = [family.build(share) for family, share in zip(families, shares, strict=True)]
    return Blend(parts, [np.eye(len(bias))] * len(parts), bias)


def _measured(fitted: Fitted, survey: Survey, predictions: dict[str, Prediction]) -> dict[str, Any]:
    found, classes = measure_labels(survey), range(len(survey.checks.classes))
    errors = [("accuracy", None), *(("error", of) for of in classes)]
    further = [(metric, of) for metric in ("precision", "recall") for of in classes]
    tables = [measured_scores(predictions, wanted, survey) for wanted in (errors, further)]
    return {
        "basis": "checked",
        # Checks tell overlap from noise. They cannot give the features a signal.
        "status": "ok" if fitted.status == "overlap" else fitted.status,
        "wrong_share": found.wrong_share,
        "transition_matrix": found.transition,
        "transition_lower": found.lower,
        "transition_upper": found.upper,
        "class_prior": found.class_prior,
        "evaluation": pd.concat(tables, ignore_index=True),
    }


def _still_assumed(fitted: Fitted, checks: Checks, soft: np.ndarray) -> dict[str, Any]:
    """The figures from before the checks. Nothing is known of the rates of a new class."""
    size, old = len(checks.classes), np.ix_(checks.columns, checks.columns)
    transition, lower, upper = np.eye(size), np.zeros((size, size)), np.ones((size, size))
    transition[old] = fitted.transition_matrix
    lower[old], upper[old] = fitted.transition_lower, fitted.transition_upper
    return {
        "wrong_share": within_known(fitted.wrong_share, checks, checks.given),
        "transition_matrix": transition,
        "transition_lower": lower,
        "transition_upper": upper,
        "class_prior": soft.mean(axis=0),
    }


def _issues(index: pd.Index, checks: Checks, soft: np.ndarray, guess: np.ndarray) -> pd.DataFrame:
    """The audit again. A checked row is settled, so it is never flagged."""
    issues = audit_table(soft.copy(), guess, Labels(checks.classes, checks.given), index)
    is_checked = np.isin(np.arange(len(soft)), checks.rows)
    return issues.assign(
        flagged=issues["flagged"] & ~is_checked,
        best_label=checks.classes[soft.argmax(axis=1)],
        checked=is_checked,
    )
