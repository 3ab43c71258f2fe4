"""A verdict on the votes, as tables and sentences in the caller's own names."""

from typing import Any

import numpy as np
import pandas as pd

from peerjax.classifier._votes_table import Ballots
from peerjax.inference.votes import Verdict
from peerjax.tables import counted, listing, quote

# The votes identify the annotators once this share of the items, or this many, have a second vote.
_OVERLAP_SHARE, _OVERLAP_ITEMS = 0.3, 1000
# An item whose votes differ is disputed until its label is this likely.
_SETTLED = 0.9
# Beyond these digits a float32 score is rounding error, which would hide an exact 0.
_DIGITS = 6
# An answer that only one annotator gives may be a typo, until they have given it this often.
_HABIT = 10
# The entries of a record that have a value for each item.
BY_ITEM = ("label", "confidence", "votes", "agreement", "disputed")


def is_overlapping(ballots: Ballots) -> bool:
    sizes = ballots.sizes
    return bool((sizes > 1).sum() >= min(_OVERLAP_SHARE * (sizes > 0).sum(), _OVERLAP_ITEMS))


def describe(
    ballots: Ballots,
    verdict: Verdict,
    checked: np.ndarray,
    wrong_share: tuple[float, float, float] | None = None,
) -> dict[str, Any]:
    """Plain arrays by item, a frame by annotator, and notes.

    `wrong_share` is the estimate and range of the noise that the ratings rest on if few items have
    a second vote. `checked` holds each item's true class, or -1.
    """
    item, _, label, _ = ballots.votes
    sizes, (items, _, classes) = ballots.sizes, ballots.shape
    tallies = np.bincount(item * classes + label, minlength=items * classes).reshape(items, -1)
    best = np.where(checked >= 0, checked, verdict.posterior.argmax(axis=1))
    confidence = np.where(checked >= 0, 1, verdict.posterior.max(axis=1))
    backers = tallies[np.arange(items), best]
    pairs = (sizes * (sizes - 1)).sum()
    annotators = _annotators(ballots, verdict, checked)
    if wrong_share is not None and not is_overlapping(ballots):
        annotators = _widened(annotators, *wrong_share)
        if wrong_share[2] == 1 and not pairs:  # Neither features nor peers can question a vote.
            annotators = annotators.assign(accuracy=np.nan, lower=0.0, upper=1.0)
            confidence = np.where(checked >= 0, 1, np.nan)
    return {
        "annotators": annotators,
        "confusion": verdict.confusion,
        "label": ballots.classes[best],
        "confidence": confidence,
        "votes": sizes,
        "agreement": backers / np.where(sizes > 0, sizes, np.nan),
        "disputed": (backers < sizes) & (confidence < _SETTLED),
        "pair_agreement": float((tallies * (tallies - 1)).sum() / pairs) if pairs else np.nan,
        "notes": [*ballots.notes, *_own_spelling(ballots), *_notes(ballots, verdict)],
    }


def _annotators(ballots: Ballots, verdict: Verdict, checked: np.ndarray) -> pd.DataFrame:
    item, who, label, _ = ballots.votes
    names, rated = ballots.annotators, verdict.scored > 0
    columns = {
        "votes": np.bincount(who, minlength=len(names)),
        "accuracy": verdict.accuracy,
        "lower": np.where(rated, verdict.lower, 0),
        "upper": np.where(rated, verdict.upper, 1),
        "peer_score": verdict.peer_score.astype(float).round(_DIGITS) + 0.0,
        "flag": verdict.flag,
        "twin": np.where(verdict.twin >= 0, names.astype(str).to_numpy(object)[verdict.twin], ""),
    }
    if (checked >= 0).any():
        for name, chosen in (("checked", checked[item] >= 0), ("right", checked[item] == label)):
            columns[name] = np.bincount(who[chosen], minlength=len(names))
    return pd.DataFrame(columns, names)


def _widened(annotators: pd.DataFrame, share: float, least: float, most: float) -> pd.DataFrame:
    """Adds the doubt about how noisy the labels are as a whole to each annotator's own."""
    accuracy = annotators["accuracy"]
    below = np.hypot(accuracy - annotators["lower"], most - share)
    above = np.hypot(annotators["upper"] - accuracy, share - least)
    return annotators.assign(lower=(accuracy - below).clip(0), upper=(accuracy + above).clip(0, 1))


def _own_spelling(ballots: Ballots) -> list[str]:
    """A note on the first annotator who seems to have a name of their own for a class."""
    votes, (_, annotators, classes) = ballots.votes, ballots.shape
    counts = np.zeros((annotators, classes), int)
    np.add.at(counts, (votes.annotator, votes.label), 1)
    for own in np.flatnonzero((np.count_nonzero(counts, axis=0) == 1) & (counts.max(0) >= _HABIT)):
        who = counts[:, own].argmax()
        shared = np.isin(votes.item, votes.item[votes.label == own]) & (votes.annotator != who)
        theirs = np.bincount(votes.label[shared], minlength=classes)
        usual = theirs.argmax()
        if theirs[usual] >= max(_HABIT, theirs.sum() / 2) and not counts[who, usual]:
            own_name, usual_name = map(quote, ballots.classes[[own, usual]].tolist())
            return [
                f"Only {quote(ballots.annotators[who])} answers {own_name}, and on those items "
                f"the others answer {usual_name}. If these are one class, spell them alike."
            ]
    return []


def _notes(ballots: Ballots, verdict: Verdict) -> list[str]:
    names, notes = ballots.annotators, []
    if len(names) == 1:
        notes.append("There is a single annotator, so only the features can question a label.")
    elif verdict.alike:
        notes.append(
            "Few items have a second vote, and the features do not tell the annotators apart, so "
            "all are weighed alike."
        )
    if len(alone := names[verdict.scored == 0]):
        notes.append(
            f"Not rated, for sharing no item with anyone: {counted(len(alone), 'annotator')} "
            f"({listing(alone, 3)}). They are taken to be as accurate as the rest."
        )
    differ = (ballots.votes.label != verdict.posterior.argmax(axis=1)[ballots.votes.item]).any()
    if np.count_nonzero(verdict.scored) == 2 and is_overlapping(ballots) and differ:
        notes.append(
            "With two annotators, the votes cannot say which is wrong when they differ. Features, "
            "checked items or a third annotator can."
        )
    return notes
