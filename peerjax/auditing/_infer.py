"""From evidence and scores to every label and figure of an audit. It trains nothing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.auditing._assume import Assumed, assume
from peerjax.auditing._notes import cautions
from peerjax.auditing._ratings import ratings
from peerjax.auditing._scoring import first_accuracy, own_scores
from peerjax.evidence import Evidence
from peerjax.inference import Advice, Noise, Restraint, Scores, advise, assumed_after, posterior
from peerjax.inference.checks import (
    Checks,
    Survey,
    measure_labels,
    spread_answers,
    summarize,
    within_known,
    wrong_left,
)
from peerjax.storage import Findings

# A row is flagged above this chance of a wrong label. Under overlap the rates may be inflated.
_FLAG_ABOVE = {"ok": 0.5, "overlap": 0.8, "no_signal": 1.0}
# Advice that is less sure than this is a lead to check.
_SURE = 0.8
_ACTIONS = np.array(["keep", "relabel", "check"], object)


class Inferred(NamedTuple):
    """The findings, and what lies behind them but is not stored.

    Attributes:
        chances: Every row's chances of the true class, or NaN where nothing is known.
        advice: For the labelled rows.
    """

    findings: Findings
    chances: np.ndarray
    advice: Advice


def infer(evidence: Evidence, scores: Scores, assumed: Assumed | None = None) -> Inferred:
    """`assumed` is `assume` of the same arguments, if the caller has it."""
    checks, assumed = evidence.checks, assumed or assume(evidence, scores)
    survey, guess = assumed.survey(evidence, scores), _guess(checks, scores, assumed)
    chances = checks.certain(guess)
    advice, first, unaided, is_held = _advice(checks, scores, assumed, guess, chances)
    if survey is None:
        figures = _assumed_figures(checks, scores, assumed, advice)
    else:
        figures = _measured_figures(survey, assumed.noise)
    is_informed = survey is not None or (assumed.is_voted and not evidence.cast.is_unrelated)
    status = "ok" if is_informed else figures["status"]
    every = _with_gaps(evidence, scores, chances)
    if survey is None:
        gains, is_changed = advice.confidence - (1 - advice.p_wrong), advice.label != checks.given
        after = assumed_after(figures["wrong_share"], gains, is_changed)
        # A blank, -1, is right where no class fits.
        after = within_known(after, checks, advice.label % len(checks.with_unfit.classes))
    else:
        after = wrong_left(Survey(checks, guess, evidence.groups), unaided)
    rows = _rows(evidence, every, advice, is_held, status)
    rated = ratings(evidence, assumed, survey, rows, chances, figures)
    record = None
    if len(checks.known):
        record = summarize(checks, survey, after, first, checks.widened(scores.held_out))
        record["accuracy_first"] = first_accuracy(evidence, scores, survey)
    findings = Findings(
        rows=rows,
        wrong_after=after,
        classes=checks.classes,
        evaluation=own_scores(evidence, scores, assumed.noise, survey),
        checks=record,
        ratings=rated,
        notes=[*cautions(evidence, scores, figures["status"]), *(rated or {}).get("notes", [])],
        **figures,
    )
    return Inferred(findings, every, advice)


def _guess(checks: Checks, scores: Scores, assumed: Assumed) -> np.ndarray:
    """Each row's chances of the true class, given every answer but its own."""
    guess, belief, refit = assumed.chances, None, scores.refit
    if refit is not None:
        guess, belief = (checks.widened(one, refit.classes) for one in (refit.guess, refit.belief))
    if len(checks.rows) > (refit.checks if refit else 0):
        guess = spread_answers(assumed.rows, guess, checks.lessons(), belief)
    if not len(checks.rows):
        return guess
    # A trusted label holds until a check breaks it.
    allowed, seen = assumed.noise.upper.T > 0, checks.given[checks.rows]
    allowed[seen[~allowed[seen, checks.truth]]] = True
    return posterior(guess, (allowed | np.eye(len(allowed), dtype=bool))[checks.given])


class _Advised(NamedTuple):
    """The advice, its labels before any check and without each row's own, and the rows held."""

    advice: Advice
    first: np.ndarray
    unaided: np.ndarray
    is_held: np.ndarray


def _advice(
    checks: Checks, scores: Scores, assumed: Assumed, guess: np.ndarray, chances: np.ndarray
) -> _Advised:
    belief, given = guess + assumed.rows.belief, checks.given
    advice = unaided = first = advise(guess, belief, given)
    if len(checks.rows):
        advice, first = (advise(one, belief, given) for one in (chances, assumed.unchecked))
    is_told = scores.prior is not None or (scores.noise.lower == scores.noise.upper).any()
    was_held = is_held = np.zeros(len(given), bool)
    if not (assumed.is_voted or is_told):
        restraint = Restraint(first, assumed.rows.belief, assumed.noise, given)
        was_held, is_held = restraint.held_back(first), restraint.held_back(unaided, checks)
    before, own = first.keeping(given, was_held).label, unaided.keeping(given, is_held).label
    is_open = is_held & ~np.isin(np.arange(len(given)), checks.known)
    return _Advised(advice.keeping(given, is_open).without(checks.unfit), before, own, is_open)


def _assumed_figures(
    checks: Checks, scores: Scores, assumed: Assumed, advice: Advice
) -> dict[str, Any]:
    """Chosen rows measure nothing, but the mistakes that they turn up count."""
    noise, (share, lower, upper) = assumed.noise, assumed.noise.wrong_share
    expected = 1 - assumed.chances[np.arange(len(checks.given)), checks.given].mean(dtype=float)
    found = advice.p_wrong.mean() - expected if len(checks.known) else 0
    moved = max(share + found, lower), lower, upper + max(found, 0)
    truth = posterior(checks.widened(scores.held_out), assumed.rows.likelihood)
    prior = checks.certain(truth)[scores.counting]
    return {
        "basis": "assumed",
        "status": noise.status,
        "wrong_share": within_known(moved, checks, checks.given),
        "transition_matrix": noise.transition,
        "transition_lower": noise.lower,
        "transition_upper": noise.upper,
        "class_prior": (
            prior.mean(axis=0, dtype=float)
            if scores.prior is None
            else checks.widened(scores.prior[None])[0]
        ),
    }


def _measured_figures(survey: Survey, noise: Noise) -> dict[str, Any]:
    found = measure_labels(survey)
    return {
        "basis": "checked",
        # Checks tell overlap from noise. They cannot give the features a signal.
        "status": "ok" if noise.status == "overlap" else noise.status,
        "wrong_share": found.wrong_share,
        "transition_matrix": found.transition,
        "transition_lower": found.lower,
        "transition_upper": found.upper,
        "class_prior": found.class_prior,
    }


def _with_gaps(evidence: Evidence, scores: Scores, chances: np.ndarray) -> np.ndarray:
    gaps, checks = evidence.gaps, evidence.checks
    if not len(gaps):
        return chances
    every = np.full((len(evidence.index), chances.shape[1]), np.nan)
    every[evidence.labelled] = chances
    if scores.unlabelled is not None:
        classes = scores.refit.classes if scores.refit else evidence.labels.classes
        every[gaps] = checks.widened(scores.unlabelled, classes)
    answered = gaps[evidence.answered.truth[gaps] >= 0]
    every[answered] = np.eye(chances.shape[1])[evidence.answered.truth[answered]]
    return every


def _rows(
    evidence: Evidence, chances: np.ndarray, advice: Advice, is_held: np.ndarray, status: str
) -> pd.DataFrame:
    checks, labelled, gaps = evidence.checks, evidence.labelled, evidence.gaps
    given, label, alternative = np.full((3, len(chances)), -1)
    confidence, doubt = np.full((2, len(chances)), np.nan)
    given[labelled] = checks.given
    label[labelled], confidence[labelled], doubt[labelled], alternative[labelled] = advice
    confidence[gaps] = chances[gaps].max(axis=1)
    label[gaps] = np.where(np.isnan(confidence[gaps]), -1, chances[gaps].argmax(axis=1))
    checked = evidence.answered.is_checked
    is_unfit = checked & (evidence.answered.truth < 0)
    label[is_unfit], confidence[is_unfit] = -1, 1
    if status == "no_signal":  # Nothing can question a label, and so nothing can vouch for one.
        confidence[(given >= 0) & ~checked] = np.nan
    flagged = (doubt > _FLAG_ABOVE[status]) & ~checked
    is_kept = (label == given) & (given >= 0) & ~flagged
    is_kept[labelled[is_held]] = False
    is_sure = (label != given) & (confidence >= _SURE)

    def named(codes: np.ndarray) -> Any:
        if codes.min() >= 0:
            return checks.classes[codes]
        return pd.array(checks.classes).take(codes, allow_fill=True)

    columns = {
        "given_label": named(given),
        "label": named(label),
        "confidence": confidence,
        "p_wrong": doubt,
        "action": _ACTIONS[np.select([is_kept, is_sure], [0, 1], 2)],
        "checked": checked,
        "flagged": flagged,
        "alternative_label": named(alternative),
    }
    return pd.DataFrame(columns, evidence.index)
