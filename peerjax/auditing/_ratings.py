"""The annotators' ratings, and how the votes stand to the advice, in the caller's own names."""

from typing import Any

import numpy as np
import pandas as pd

from peerjax.auditing._assume import checked_items
from peerjax.auditing._audit import lone_rating
from peerjax.evidence import Evidence, Voters
from peerjax.inference import Range
from peerjax.inference.votes import Verdict
from peerjax.tables import counted, listing, quote

# An item whose votes differ is disputed until its label is this likely.
_SETTLED = 0.9
# Beyond these digits a float32 score is rounding error, which would hide an exact 0.
_DIGITS = 6
# An answer that only one annotator gives may be a typo, until they have given it this often.
_HABIT = 10


def ratings(
    evidence: Evidence,
    verdict: Verdict | None,
    rows: pd.DataFrame,
    figures: dict[str, Any],
    assumed_share: Range,
) -> dict[str, Any] | None:
    """`Findings.ratings`. With few second votes, the ratings rest on the `assumed_share`."""
    if (voters := evidence.voters) is None:
        return None
    panel, classes, checks = voters.panel, evidence.labels.classes, evidence.checks
    (item, who, label, _), sizes = voters.votes, panel.sizes
    pairs, cells = (sizes * (sizes - 1)).sum(), len(sizes) * len(checks.classes)
    tallies = np.bincount(item * len(checks.classes) + checks.columns[label], minlength=cells)
    advised = pd.Index(checks.classes).get_indexer(rows["label"].iloc[evidence.labelled])
    votes, backers = np.zeros((2, len(rows)), int)
    votes[evidence.labelled] = sizes[voters.item]
    backers[evidence.labelled] = tallies[voters.item * len(checks.classes) + advised]
    if verdict is None:
        annotators = lone_rating(voters.names[0], len(item), figures["wrong_share"])
        confusion = figures["transition_matrix"][None, *np.ix_(checks.columns, checks.columns)]
        notes = ["There is a single annotator, so only the features can question a label."]
    else:
        annotators, confusion = _annotators(voters, verdict), verdict.confusion
        notes = [*_own_spelling(voters, classes), *_notes(voters, verdict)]
        if not panel.is_overlapping and assumed_share[2] < 1:
            annotators = _widened(annotators, *assumed_share)
        elif not pairs:  # Neither features nor peers can question a vote.
            annotators = annotators.assign(accuracy=np.nan, lower=0.0, upper=1.0)
    if len(checks.rows):
        truth = checked_items(evidence)[item]
        for name, chosen in (("checked", truth >= 0), ("right", truth == label)):
            annotators[name] = np.bincount(who[chosen], minlength=len(annotators))
    return {
        "annotators": annotators,
        "confusion": confusion,
        "votes": votes,
        "agreement": backers / np.where(votes > 0, votes, np.nan),
        "disputed": (backers < votes) & (rows["confidence"].to_numpy() < _SETTLED),
        "pair_agreement": float((tallies * (tallies - 1)).sum() / pairs) if pairs else np.nan,
        "notes": notes,
    }


def _annotators(voters: Voters, verdict: Verdict) -> pd.DataFrame:
    names, rated = voters.names, verdict.scored > 0
    columns = {
        "votes": np.bincount(voters.votes.annotator, minlength=len(names)),
        "accuracy": verdict.accuracy,
        "lower": np.where(rated, verdict.lower, 0),
        "upper": np.where(rated, verdict.upper, 1),
        "peer_score": verdict.peer_score.astype(float).round(_DIGITS) + 0.0,
        "flag": verdict.flag,
        "twin": np.where(verdict.twin >= 0, names.astype(str).to_numpy(object)[verdict.twin], ""),
    }
    return pd.DataFrame(columns, names)


def _widened(annotators: pd.DataFrame, share: float, least: float, most: float) -> pd.DataFrame:
    """Adds the doubt about how noisy the labels are as a whole to each annotator's own."""
    accuracy = annotators["accuracy"]
    below = np.hypot(accuracy - annotators["lower"], most - share)
    above = np.hypot(annotators["upper"] - accuracy, share - least)
    return annotators.assign(lower=(accuracy - below).clip(0), upper=(accuracy + above).clip(0, 1))


def _own_spelling(voters: Voters, classes: np.ndarray) -> list[str]:
    """A note on the first annotator who seems to have a name of their own for a class."""
    votes, counts = voters.votes, np.zeros((len(voters.names), len(classes)), int)
    np.add.at(counts, (votes.annotator, votes.label), 1)
    for own in np.flatnonzero((np.count_nonzero(counts, axis=0) == 1) & (counts.max(0) >= _HABIT)):
        who = counts[:, own].argmax()
        shared = np.isin(votes.item, votes.item[votes.label == own]) & (votes.annotator != who)
        theirs = np.bincount(votes.label[shared], minlength=len(classes))
        usual = theirs.argmax()
        if theirs[usual] >= max(_HABIT, theirs.sum() / 2) and not counts[who, usual]:
            own_name, usual_name = map(quote, classes[[own, usual]].tolist())
            return [
                f"Only {quote(voters.names[who])} answers {own_name}, and on those items "
                f"the others answer {usual_name}. If these are one class, spell them alike."
            ]
    return []


def _notes(voters: Voters, verdict: Verdict) -> list[str]:
    names, notes = voters.names, []
    if verdict.alike:
        notes.append(
            "Few items have a second vote, and the features do not tell the annotators apart, so "
            "all are weighed alike."
        )
    if len(alone := names[verdict.scored == 0]):
        notes.append(
            f"Not rated, for sharing no item with anyone: {counted(len(alone), 'annotator')} "
            f"({listing(alone, 3)}). They are taken to be as accurate as the rest."
        )
    differ = (voters.votes.label != verdict.posterior.argmax(axis=1)[voters.votes.item]).any()
    if np.count_nonzero(verdict.scored) == 2 and voters.panel.is_overlapping and differ:
        notes.append(
            "With two annotators, the votes cannot say which is wrong when they differ. Features, "
            "checked items or a third annotator can."
        )
    return notes
