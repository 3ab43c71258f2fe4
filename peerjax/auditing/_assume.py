"""What the labels and votes say before any answer overrules them."""

import dataclasses
from typing import NamedTuple

import numpy as np

from peerjax.evidence import Evidence
from peerjax.inference import ClassNoise, Noise, Scores, Status, assumed_chances, posterior
from peerjax.inference.checks import Checks, Patterns, Rows, Survey
from peerjax.inference.votes import Verdict, by_confidence, by_nearness, patterns


class Assumed(NamedTuple):
    """By labelled row, in the classes of the checks.

    Attributes:
        rows: The belief for advice, and a likelihood that has seen no answer.
        chances: Those of the true class. With votes, the answers have helped to rate the voters.
        unchecked: The same without the answers.
        verdict: On the votes, if there are several annotators.
        is_voted: Whether the votes add anything to the rows' own labels.
    """

    noise: Noise
    rows: Rows
    chances: np.ndarray
    unchecked: np.ndarray
    verdict: Verdict | None
    is_voted: bool

    def survey(self, evidence: Evidence, scores: Scores) -> Survey | None:
        """If the checks are a sample. It takes the belief in which no row's own label echoes."""
        checks = evidence.checks
        rows = self.rows._replace(belief=checks.widened(scores.held_out))
        return Survey.of(checks, rows, evidence.groups) if checks.is_sample else None


def assume(evidence: Evidence, scores: Scores) -> Assumed:
    checks, panel, given = evidence.checks, evidence.panel, evidence.given.codes
    belief, noise, verdict, is_voted = scores.for_advice, scores.noise, None, False
    if panel is not None:
        is_blind = scores.source == "shares"
        known = np.arange(len(given)), None if is_blind else belief, noise.transition
        verdict = unchecked = panel.weigh(*known)
        if len(checks.rows):
            verdict = panel.weigh(*known, checked_items(evidence))
        is_voted = panel.sizes.max() > 1 or not (is_blind or unchecked.alike)
        if panel.is_overlapping or (is_voted and is_blind):
            is_weak = noise.status == "no_signal" and (not is_blind or panel.is_unrelated)
            status: Status = "no_signal" if is_weak else "ok"
            noise = dataclasses.replace(panel.noise(given, unchecked), status=status)
    if panel is not None and verdict is not None and is_voted:
        chances = verdict.posterior[panel.item].astype(belief.dtype)
        likelihood = posterior(unchecked.posterior[panel.item], 1 / posterior(belief))
    else:
        if evidence.scale is not None and noise.status != "no_signal":
            noise = _with_rates(noise, by_nearness(noise.transition, evidence.scale, given, belief))
        chances = assumed_chances(belief, given, noise)
        likelihood = ClassNoise(noise.transition).likelihood(given)
    if evidence.sureness is not None:
        stated = _with_confidence(evidence, chances, noise, verdict if is_voted else None)
        likelihood, chances = posterior(likelihood, stated / posterior(chances)), stated
    rows = Rows(
        checks.widened(belief), checks.widened(likelihood), checks.given, _patterns(evidence)
    )
    chances = checks.widened(chances)
    before = posterior(rows.belief, rows.likelihood) if is_voted and len(checks.rows) else chances
    return Assumed(_widened(noise, checks), rows, chances, before, verdict, is_voted)


def checked_items(evidence: Evidence) -> np.ndarray:
    """Each item's answer, or -1. No vote compares with a class that only the answers have."""
    checks, voters = evidence.checks, evidence.voters
    item = np.arange(len(checks.given)) if voters is None else voters.item
    truths, codes = np.full(item.max() + 1, -1), np.full(len(checks.classes), -1)
    codes[checks.columns] = np.arange(len(checks.columns))
    truths[item[checks.rows]] = codes[checks.truth]
    return truths


def _with_confidence(
    evidence: Evidence, chances: np.ndarray, noise: Noise, verdict: Verdict | None
) -> np.ndarray:
    assert evidence.sureness is not None
    cast = evidence.cast
    alike = np.broadcast_to(noise.transition, (cast.shape.annotators, *noise.transition.shape))
    confusion = alike if verdict is None else verdict.confusion
    found = by_confidence(cast.votes, evidence.sureness, confusion, chances[cast.row])
    return found[cast.item].astype(chances.dtype)


def _patterns(evidence: Evidence) -> Patterns | None:
    """Only checks can say what they mean."""
    checks, is_plain = evidence.checks, evidence.sureness is None and evidence.scale is None
    if not len(checks.rows) or (is_plain and evidence.panel is None):
        return None
    cast = evidence.cast
    found = patterns(cast.votes, cast.shape, evidence.sureness).take(cast.item)
    terms = checks.widened(found.terms.reshape(-1, cast.shape.classes))
    return found._replace(terms=terms.reshape(*found.terms.shape[:2], len(checks.classes)))


def _with_rates(noise: Noise, transition: np.ndarray) -> Noise:
    ends = {
        "lower": np.minimum(noise.lower, transition),
        "upper": np.maximum(noise.upper, transition),
    }
    return dataclasses.replace(noise, transition=transition, **ends)


def _widened(noise: Noise, checks: Checks) -> Noise:
    """Nothing is known of the rates of a new class."""
    size, old = len(checks.classes), np.ix_(checks.columns, checks.columns)
    if size == len(checks.columns):
        return noise
    transition, lower, upper = np.eye(size), np.zeros((size, size)), np.ones((size, size))
    transition[old], lower[old], upper[old] = noise.transition, noise.lower, noise.upper
    most = checks.widened(noise.most_random[None])[0]
    return dataclasses.replace(
        noise, transition=transition, lower=lower, upper=upper, most_random=most
    )
