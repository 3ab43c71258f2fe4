"""`aggregate`: one label for each item from several annotators' votes."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from peerjax.classifier._cautions import caution
from peerjax.classifier._estimator import PeerClassifier
from peerjax.classifier._votes import by_item, check_items
from peerjax.classifier._votes_record import BY_ITEM, describe, is_overlapping
from peerjax.classifier._votes_table import (
    Ballots,
    is_long,
    read_long,
    read_wide,
    row_counters,
    vote_columns,
)
from peerjax.features import as_frame, has_names
from peerjax.inference.votes import weigh_votes
from peerjax.tables import counted, listing, quote

# Fewer items with both features and votes teach a model nothing that the votes do not.
_LEAST_ITEMS = 20


@dataclasses.dataclass(frozen=True)
class Consensus:
    """What `aggregate` found. Every figure assumes that annotators err independently.

    Attributes:
        labels: By item: the `label`, the `confidence` that it is right, the number of `votes`,
            their `agreement` with the label, and whether the item is still `disputed`.
        annotators: By annotator: their `votes`; their `accuracy`, with a 95% range from `lower` to
            `upper`; their `peer_score`; a `flag` if they seem not to answer honestly (`"guesses"`,
            `"constant"`, `"inverts"` or `"copies"`); and the `twin` of one who copies.
        probabilities: By item, the chance of each class.
        confusion: By annotator and true class, the chance of each answer.
        pair_agreement: How often two votes on one item agree.
        notes: Sentences on whatever was left out or could not be estimated.
    """

    labels: pd.DataFrame
    annotators: pd.DataFrame
    probabilities: pd.DataFrame = dataclasses.field(repr=False)
    confusion: pd.DataFrame = dataclasses.field(repr=False)
    pair_agreement: float
    notes: list[str]


def aggregate(
    votes: Any, X: Any = None, *, checked: Any = None, model: PeerClassifier | None = None
) -> Consensus:
    """A label and a confidence for each item, and a rating for each annotator.

    Mistakes that all annotators share look like agreement, and stay invisible without checks.

    Args:
        votes: A long table with the columns `item`, `annotator` and `label` (or `task`, `worker`
            and `label`); or a wide one, with a row for each item, a column for each annotator and
            gaps where there is no vote. An annotator's last vote on an item counts.
        X: Features, indexed by item. A classifier's held-out scores then join the votes. Items
            that lack either features or votes are labelled from the other.
        checked: The true labels of some items, as a Series or a dict by item.
        model: A `PeerClassifier` whose settings are used on `X`. It is not changed.

    >>> votes = pd.DataFrame({"ann": list("xxyy"), "bob": list("xxyx"), "cy": [*"xyy", None]})
    >>> aggregate(votes).labels["label"].tolist()[:3]
    ['x', 'x', 'y']
    """
    ballots = _read(votes)
    belief = transition = wrong_share = None
    if X is None:
        _check_overlap(ballots)
    else:
        model = PeerClassifier() if model is None else model
        ballots, belief, transition, wrong_share = _believe(ballots, as_frame(X), model)
    truths = _read_checked(ballots, checked)
    verdict = weigh_votes(
        ballots.votes, ballots.shape, belief=belief, transition=transition, checked=truths
    )
    record = describe(ballots, verdict, truths, wrong_share)

    classes, chances = ballots.classes, verdict.posterior
    chances[truths >= 0] = np.eye(len(classes))[truths[truths >= 0]]
    labels = pd.DataFrame({name: record[name] for name in BY_ITEM}, ballots.items)
    notes = record["notes"]
    if belief is None and (silent := (record["votes"] == 0) & (truths < 0)).any():
        labels["label"] = labels["label"].convert_dtypes()
        labels.loc[silent, ["label", "confidence"]] = None
        chances[silent] = np.nan
        named = f"{counted(silent.sum(), 'item')} ({listing(ballots.items[silent], 3)})"
        notes.append(f"There is no vote, and so no label, for {named}.")
    for note in notes:
        caution(note)
    rows = pd.MultiIndex.from_product([ballots.annotators, classes], names=["annotator", "true"])
    return Consensus(
        labels=labels,
        annotators=record["annotators"],
        probabilities=pd.DataFrame(chances, ballots.items, classes),
        confusion=pd.DataFrame(record["confusion"].reshape(len(rows), -1), rows, classes),
        pair_agreement=record["pair_agreement"],
        notes=notes,
    )


def _read(votes: Any) -> Ballots:
    if has_names(votes):
        table = as_frame(votes)
    elif isinstance(votes, dict) or np.asarray(votes, object).ndim == 2:
        table = pd.DataFrame(votes)
    else:
        raise ValueError(
            "votes must be a table with the columns item, annotator and label, or with a column "
            f"for each annotator; found {type(votes).__name__}."
        )
    if is_long(table):
        return read_long(table)
    item, counters = vote_columns(table.columns).get("item"), row_counters(table)
    if (item := next(iter(counters), None) if item is None else item) is not None:
        table = table.set_index(item).drop(columns=counters, errors="ignore")
    if table.index.has_duplicates:
        raise ValueError(
            f"votes has several rows for the item {quote(table.index[table.index.duplicated()][0])}"
            " but no column named annotator; name that column, or give one row for each item."
        )
    return read_wide(table)


def _check_overlap(ballots: Ballots) -> None:
    if ballots.sizes.max() > 1:
        return
    cause = "No two annotators share an item"
    if len(ballots.annotators) == 1:
        cause = f"There is a single annotator, {quote(ballots.annotators[0])}"
    raise ValueError(
        f"{cause}, so the votes alone cannot say how reliable they are; collect a second vote on "
        "some items, or give the items' features."
    )


def _believe(
    ballots: Ballots, frame: pd.DataFrame, model: PeerClassifier
) -> tuple[Ballots, np.ndarray, np.ndarray | None, tuple[float, float, float]]:
    """The ballots on every item, their beliefs, and the noise if the votes cannot identify it."""
    from peerjax.classifier._fit import first_fit  # Votes alone need no pool.

    check_items(frame.index)
    voted = ballots.items[ballots.sizes > 0]
    both = frame.index.isin(voted)
    taught = ballots.on(frame.index[both]).trimmed()
    if both.sum() < _LEAST_ITEMS or len(np.unique(taught.votes.label)) < 2:
        raise ValueError(
            f"X has features for {both.sum()} of the {counted(len(voted), 'item')} with votes, and "
            f"at least {_LEAST_ITEMS} in two classes are needed. X must be indexed by item: its "
            f"index starts {frame.index[:3].tolist()}, and the items {voted[:3].tolist()}."
        )
    given = by_item(taught)
    rng = np.random.default_rng(check_random_state(model.random_state).randint(2**31))
    first = first_fit(model, frame[both], given.labels, None, None, rng, given)
    fitted, notes = first.fitted, [*ballots.notes, *first.fitted.encoder.notes]
    if fitted.status == "no_signal":
        notes.append("The features do not predict the votes better than chance.")

    extra = frame.index.difference(ballots.items, sort=False)
    ballots = ballots.on(ballots.items.append(extra).rename(ballots.items.name))
    places, classes = ballots.items.get_indexer(frame.index), len(ballots.classes)
    # A class may have votes only on items without features.
    known = pd.Index(ballots.classes).get_indexer(taught.classes)
    shares = np.bincount(ballots.votes.label, minlength=classes) / len(ballots.votes.label)
    belief = np.tile(shares, (len(ballots.items), 1))
    belief[np.ix_(places[both], known)] = first.belief
    if not both.all():
        unvoted = fitted.encoder.encode(frame[~both])
        belief[np.ix_(places[~both], known)] = fitted.posterior(unvoted)
        notes.append(_labelled_from("features", frame.index[~both]))
    if len(bare := ballots.items.difference(frame.index, sort=False)):
        notes.append(_labelled_from("votes", bare))
    transition = np.eye(classes)
    transition[np.ix_(known, known)] = fitted.transition_matrix
    anchor = None if is_overlapping(ballots) else transition
    return ballots._replace(notes=notes), belief, anchor, fitted.wrong_share


def _labelled_from(source: str, items: pd.Index) -> str:
    return f"Labelled from the {source} alone: {counted(len(items), 'item')} ({listing(items, 3)})."


def _read_checked(ballots: Ballots, checked: Any) -> np.ndarray:
    """Each item's true class, or -1."""
    truths = np.full(len(ballots.items), -1)
    if checked is None:
        return truths
    if isinstance(checked, pd.DataFrame) and "checked_label" in checked:
        checked = checked["checked_label"]
    if not isinstance(checked, pd.Series | dict):
        raise ValueError(
            f"checked must be a Series of true labels by item, found {type(checked).__name__}."
        )
    answers = pd.Series(checked).dropna()
    places = ballots.items.get_indexer(answers.index)
    codes = pd.Index(ballots.classes).get_indexer(answers)
    if (places < 0).any():
        raise ValueError(f"checked names unknown items: {listing(answers.index[places < 0], 3)}.")
    if (codes < 0).any():
        raise ValueError(
            f"checked has the label {answers[codes < 0].tolist()[0]!r}, which nobody voted for; "
            f"the classes are {ballots.classes.tolist()}."
        )
    truths[places] = codes
    if (differ := truths[places] != codes).any():
        raise ValueError(f"checked has two labels for the item {quote(answers.index[differ][0])}.")
    return truths
