"""The annotators' ratings, and how the votes stand to the advice, in the caller's own names."""

from typing import Any

import numpy as np
import pandas as pd

from peerjax.auditing._assume import Assumed, checked_items
from peerjax.auditing._audit import lone_rating
from peerjax.evidence import Evidence, Voters
from peerjax.inference.checks import MIN_SAMPLE, Survey
from peerjax.inference.votes import Verdict, Votes, accuracies, krippendorff_alpha, tallies
from peerjax.tables import counted, listing, quote

# An item whose votes differ is disputed until its label is this likely.
_SETTLED = 0.9
# Beyond these digits a float32 score is rounding error, which would hide an exact 0.
_DIGITS = 6
# An answer that only one annotator gives may be a typo, until they have given it this often.
_HABIT = 10
_RATING = ["accuracy", "lower", "upper"]
# A mistake is named if the annotator makes it on this share of a class.
_USUAL_MISTAKE = 0.25


def ratings(
    evidence: Evidence,
    assumed: Assumed,
    survey: Survey | None,
    rows: pd.DataFrame,
    chances: np.ndarray,
    figures: dict[str, Any],
) -> dict[str, Any] | None:
    """`Findings.ratings`. With few second votes, the ratings rest on the assumed wrong share."""
    verdict, assumed_share = assumed.verdict, assumed.noise.wrong_share
    if (voters := evidence.voters) is None:
        return None
    panel, classes, checks = voters.panel, evidence.labels.classes, evidence.checks
    (item, who, label, _), sizes = voters.votes, panel.sizes
    pairs, counts = (sizes * (sizes - 1)).sum(), tallies(voters.votes, panel.shape)
    advised = pd.Index(checks.classes).get_indexer(rows["label"].iloc[evidence.labelled])
    votes, backers = np.zeros((2, len(rows)), int)
    votes[evidence.labelled] = sizes[voters.item]
    backers[evidence.labelled] = checks.widened(counts)[voters.item, advised] * (advised >= 0)
    if verdict is None:
        annotators = lone_rating(voters.names[0], len(item), figures["wrong_share"])
        confusion = figures["transition_matrix"][None, *np.ix_(checks.columns, checks.columns)]
        notes = ["There is a single annotator, so only the features can question a label."]
    else:
        annotators, confusion = _annotators(voters, verdict), verdict.confusion
        notes = [*_own_spelling(voters, classes), *_notes(voters, verdict)]
        if not panel.is_overlapping and assumed_share[2] < 1:
            annotators = _widened(annotators, *assumed_share)
        elif not pairs or (panel.is_unrelated and figures["status"] == "no_signal"):
            # Neither features nor peers can question a vote.
            annotators = annotators.assign(accuracy=np.nan, lower=0.0, upper=1.0)
        elif panel.is_unrelated:  # All may guess, or one alone may be right.
            annotators = annotators.assign(lower=0.0, upper=1.0)
    if len(checks.rows):
        truth = checked_items(evidence)[item]
        for name, chosen in (("checked", truth >= 0), ("right", truth == label)):
            annotators[name] = np.bincount(who[chosen], minlength=len(annotators))
        if verdict is not None:
            annotators, confusion = _by_checks(evidence, survey, chances, annotators, confusion)
    mix_ups = _mix_ups(evidence, confusion, figures["class_prior"][checks.columns])
    annotators["mix_up"] = np.where(annotators["accuracy"].isna(), "", mix_ups)
    return {
        "annotators": annotators,
        "confusion": confusion,
        "votes": votes,
        "agreement": backers / np.where(votes > 0, votes, np.nan),
        "disputed": (backers < votes) & ~(rows["confidence"].to_numpy() >= _SETTLED),
        "pair_agreement": float((counts * (counts - 1)).sum() / pairs) if pairs else np.nan,
        "alpha": krippendorff_alpha(counts, evidence.scale),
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
        "worth": verdict.worth,
    }
    return pd.DataFrame(columns, names)


def _by_checks(
    evidence: Evidence,
    survey: Survey | None,
    chances: np.ndarray,
    annotators: pd.DataFrame,
    confusion: np.ndarray,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Measures those who have enough sampled votes, and moves the rest with the rows' `chances`."""
    checks, cast, size = evidence.checks, evidence.cast, len(annotators)
    item, who, label, _ = cast.votes
    found = annotators[_RATING].to_numpy(copy=True)
    is_rated = ~np.isnan(found[:, 0])
    accuracy, lower, upper = accuracies(who, chances[cast.row[item], checks.columns[label]], size)
    moved = accuracy, np.minimum(found[:, 1], lower), np.maximum(found[:, 2], upper)
    found[is_rated], confusion = np.transpose(moved)[is_rated], confusion.copy()

    known = checks.rows if survey is None or checks.is_complete else checks.sampled
    is_known = np.bincount(who[np.isin(item, cast.item[known])], minlength=size) >= MIN_SAMPLE
    hits = (annotators["right"] / annotators["checked"]).to_numpy()
    for one in np.flatnonzero(is_known):
        if survey is None:  # Chosen rows measure nothing, but a range should not ignore them.
            found[one, 1:] = min(found[one, 1], hits[one]), max(found[one, 2], hits[one])
        else:
            found[one], confusion[one] = _measured(evidence, survey, who == one, confusion[one])
    basis = np.where(is_known & (survey is not None), "checked", "assumed").astype(object)
    return annotators.assign(**dict(zip(_RATING, found.T, strict=True)), basis=basis), confusion


def _measured(
    evidence: Evidence, survey: Survey, is_own: np.ndarray, assumed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The accuracy of some votes with its range, and their matrix, in which `assumed` is a vote."""
    cast, columns = evidence.cast, evidence.checks.columns
    said = tallies(Votes(*(part[is_own] for part in cast.votes)), cast.shape)
    # Rows that are votes on one item share that item's votes.
    said = (said / np.bincount(cast.item)[:, None])[cast.item]
    each, votes = np.arange(len(said)), said.sum(axis=1, keepdims=True)
    (rating,) = survey.ratios(evidence.checks.widened(said)[None], votes, each)
    counts = (survey.truth[:, columns].T @ said).clip(0)
    totals = counts.sum(axis=1, keepdims=True)
    if not np.allclose(assumed.sum(axis=1), 1, atol=1e-3):  # A rule's rows leave room for silence.
        totals = np.maximum(totals, survey.truth.sum(axis=0)[columns, None])
    return rating, (counts + assumed) / (totals + 1)


def _mix_ups(evidence: Evidence, confusion: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each annotator's costliest mistake, if it is a habit."""
    classes = len(prior)
    rates = np.where(np.eye(classes, dtype=bool), 0, confusion).reshape(len(confusion), -1)
    worst = (np.repeat(prior, classes) * rates * (rates >= _USUAL_MISTAKE)).argmax(axis=1)
    names = np.array(evidence.spell(evidence.labels.classes), object)
    texts = names[worst // classes] + " as " + names[worst % classes]
    return np.where(rates[np.arange(len(rates)), worst] >= _USUAL_MISTAKE, texts, "")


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
        if np.count_nonzero(counts[who]) == 1:  # A rule has one answer.
            continue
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
    if voters.panel.is_unrelated:
        notes.append(
            "The annotators agree no more than chance could explain, so their consensus may say "
            "nothing. If their votes came from separate files, see whether the rows line up."
        )
    if len(echoing := names[verdict.flag == "redundant"]):
        notes.append(
            f"Some annotators err together, and so count as fewer ({listing(echoing, 3)}). Without "
            "checks, each confidence assumes that the others' mistakes are not shared."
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
