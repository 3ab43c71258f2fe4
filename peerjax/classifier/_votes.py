"""Votes as the classifier's labels: a provisional label for the pool, then a likelihood."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.classifier._inputs import as_labels
from peerjax.classifier._votes_record import describe, is_overlapping
from peerjax.classifier._votes_table import Ballots, gather, is_long, read_long, read_wide
from peerjax.features import as_frame, has_names
from peerjax.inference.votes import consensus, weigh_votes
from peerjax.tables import counted, listing


class Weighed(NamedTuple):
    """`likelihood` is `[rows, K]`, and `record` is what a fitted model keeps of its votes."""

    likelihood: np.ndarray
    record: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class GivenVotes:
    """The votes on the rows of a frame.

    Attributes:
        item: Each row's item. Rows share one only if each of them is a single vote.
        codes: The label that the pool learns from: the row's own, or its votes' consensus.
    """

    ballots: Ballots
    item: np.ndarray
    codes: np.ndarray

    @property
    def classes(self) -> np.ndarray:
        return self.ballots.classes

    @property
    def groups(self) -> np.ndarray | None:
        """The rows that must be held out together, if there are any."""
        return None if len(self.item) == len(self.ballots.items) else self.item

    @property
    def overlapping(self) -> bool:
        """Whether the votes identify the annotators without any help from the features."""
        return is_overlapping(self.ballots)

    def weigh(
        self,
        belief: np.ndarray,
        transition: np.ndarray,
        checked: np.ndarray | None = None,
        *,
        rows: Any = slice(None),
        wrong_share: tuple[float, float, float] | None = None,
    ) -> Weighed:
        """Joins the votes with the held-out `belief` of `rows`, and gives those rows' likelihood.

        `transition` and `wrong_share` are the noise in `codes`, as estimated without annotators.
        `checked` holds the true class of each of `rows`, or -1.
        """
        shape, item = self.ballots.shape, self.item[rows]
        beliefs = np.tile(belief.mean(axis=0), (shape.items, 1))
        beliefs[item] = belief
        truths = np.full(shape.items, -1)
        if checked is not None:
            truths[item[checked >= 0]] = checked[checked >= 0]
        anchor = None if self.overlapping else transition
        verdict = weigh_votes(
            self.ballots.votes, shape, belief=beliefs, transition=anchor, checked=truths
        )
        record = describe(self.ballots, verdict, truths, wrong_share)
        by_row = {name: record[name][self.item] for name in ("votes", "agreement", "disputed")}
        return Weighed(verdict.likelihood[item], record | by_row)


def as_votes(y: Any, frame: pd.DataFrame, annotator: Any = None) -> GivenVotes | None:
    """The votes in `fit`'s arguments, or `None` if there is just a label for each row."""
    is_table = has_names(y) and len(y.columns) > 1
    if annotator is not None:
        if is_table:
            raise ValueError("y is a table of votes, which names its annotators; omit annotator.")
        return _one_each(y, frame, annotator)
    if not is_table:
        return None
    if is_long(table := as_frame(y)):
        ballots = read_long(table, frame.index.name)
        check_items(frame.index)
        if len(strays := ballots.items.difference(frame.index, sort=False)):
            raise ValueError(
                f"y has votes on {counted(len(strays), 'item')} that X's index lacks "
                f"({listing(strays, 3)}); index X by item, and drop the votes without features."
            )
        ballots = ballots.on(frame.index)
    elif len(table) != len(frame):
        raise ValueError(f"y has votes on {len(table)} rows, but X has {len(frame)}.")
    else:
        ballots = read_wide(table.set_axis(frame.index))
    _check_voted(ballots.sizes, frame.index)
    return GivenVotes(ballots, np.arange(len(frame)), provisional_labels(ballots))


def check_items(index: pd.Index) -> None:
    if index.has_duplicates:
        repeated = index[index.duplicated()].unique()
        raise ValueError(f"X has several rows for the item {listing(repeated, 3)}; keep one each.")


def provisional_labels(ballots: Ballots) -> np.ndarray:
    """The consensus of the votes alone, in which every class that got a vote has an item."""
    votes = ballots.votes
    alone = ballots.sizes[votes.item] == 1
    codes = np.zeros(len(ballots.items), int) if alone.all() else consensus(votes, ballots.shape)
    codes[votes.item[alone]] = votes.label[alone]
    for absent in np.setdiff1d(votes.label, codes):
        voted = votes.item[votes.label == absent]
        spare = np.bincount(codes)[codes[voted]] > 1
        codes[np.bincount(voted, spare).argmax()] = absent
    return codes


def _one_each(y: Any, frame: pd.DataFrame, annotator: Any) -> GivenVotes:
    """Rows that agree in both index and features are one item's votes."""
    for name, values in (("y", y), ("annotator", annotator)):
        if np.shape(values) not in ((len(frame),), (len(frame), 1)):
            raise ValueError(
                f"{name} must have one value for each of the {len(frame)} rows of X, found "
                f"{values if np.isscalar(values) else np.shape(values)!r}."
            )
    item = np.arange(len(frame))
    if frame.index.has_duplicates:
        item = pd.factorize(pd.util.hash_pandas_object(frame, index=True))[0]
    items = frame.index[np.unique(item, return_index=True)[1]]
    names = pd.Series(np.asarray(annotator, object).ravel())
    labels = as_labels(y, frame.index)
    ballots = gather(item, items, names, pd.Series(labels.codes))
    votes = ballots.votes._replace(label=ballots.classes[ballots.votes.label])
    return GivenVotes(ballots._replace(votes=votes, classes=labels.classes), item, labels.codes)


def _check_voted(sizes: np.ndarray, index: pd.Index) -> None:
    if len(silent := index[sizes == 0]):
        raise ValueError(
            f"y has no vote on {counted(len(silent), 'row')} of X ({listing(silent, 3)}); drop "
            "such rows, or use peerjax.aggregate, which labels them from their features."
        )
