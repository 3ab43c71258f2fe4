"""Votes as the classifier's labels: a provisional label for the pool, then a likelihood."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from peerjax.classifier._cautions import NO_SIGNAL, caution, warn_of_status
from peerjax.classifier._inputs import as_labels
from peerjax.classifier._votes_record import BY_ITEM, describe, is_overlapping
from peerjax.classifier._votes_table import (
    Ballots,
    gather,
    is_long,
    read_long,
    read_wide,
    row_counters,
)
from peerjax.features import as_frame, has_names
from peerjax.inference import Known, Labels, Noise
from peerjax.inference.checks import Checks
from peerjax.inference.votes import Verdict, noise_of, weigh_votes
from peerjax.storage import Fitted
from peerjax.tables import counted, listing


class Weighed(NamedTuple):
    """The votes' last word on a fit.

    Attributes:
        likelihood: `[N, K]`, or `None` if the votes add nothing to the rows' own labels.
        noise: The noise in the provisional labels.
        record: What a fitted model keeps of its votes.
    """

    likelihood: np.ndarray | None
    noise: Noise
    record: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class GivenVotes:
    """The votes on the rows of a frame.

    Attributes:
        item: Each row's item. Rows share one only if each of them is a single vote.
        labels: What the pool first learns from: each row's own label, or its votes' consensus.
        alone: Each item's posterior from its votes alone, if enough items have a second vote.
    """

    ballots: Ballots
    item: np.ndarray
    labels: Labels
    alone: np.ndarray | None

    def grouped(self, groups: np.ndarray | None) -> np.ndarray | None:
        """Codes that hold both the rows of one of `groups` and those of one item together."""
        if len(self.item) == len(self.ballots.items):
            return groups
        if groups is None:
            return self.item
        links = sparse.csr_array((np.ones(len(groups)), (self.item, groups)))
        return connected_components(links @ links.T)[1][self.item]

    def known(self, known: Known) -> Known:
        """Adds the noise in `labels`, which second opinions identify even where classes overlap."""
        if self.alone is None or known.transition is not None or known.trusted is not None:
            return known
        return known._replace(transition=self._noise(self.alone).transition)

    def likelihood(
        self, rows: np.ndarray, belief: np.ndarray, transition: np.ndarray
    ) -> np.ndarray:
        """The likelihood of the votes on `rows`, given their held-out `belief`."""
        return self._weigh(rows, belief, transition).likelihood[self.item[rows]]

    def weigh(self, belief: np.ndarray, noise: Noise, checks: Checks | None) -> Weighed:
        """From every row's held-out `belief`, and the noise as estimated without annotators.

        Checks reach only the record. They are scored against the likelihood, which must not have
        seen them.
        """
        rows, truths = np.arange(len(belief)), np.full(len(self.ballots.items), -1)
        verdict = rated = self._weigh(rows, belief, noise.transition)
        if checks is not None:
            # A class that only the checks have is one that no vote can be compared with.
            voted = pd.Index(checks.columns).get_indexer(checks.truth)
            truths[self.item[checks.rows]] = voted
            rated = self._weigh(rows, belief, noise.transition, truths)
        record = describe(self.ballots, rated, truths, noise.wrong_share)
        record |= {name: record[name][self.item] for name in BY_ITEM}
        if self.alone is not None:
            joint = self._noise(verdict.posterior)
            is_blind = noise.status == "no_signal"
            noise = dataclasses.replace(joint, status=noise.status) if is_blind else joint
        adds_nothing = verdict.alike and self.ballots.sizes.max() == 1
        return Weighed(None if adds_nothing else verdict.likelihood[self.item], noise, record)

    def warn(self, fitted: Fitted) -> None:
        if self.alone is None:
            warn_of_status(fitted.status, fitted.basis)
        elif fitted.status == "no_signal":
            caution(f"{NO_SIGNAL}. The audit and the annotators' ratings rest on the votes alone.")
        for note in fitted.votes["notes"] if fitted.votes else ():
            caution(note)

    def _weigh(
        self,
        rows: np.ndarray,
        belief: np.ndarray,
        transition: np.ndarray,
        checked: np.ndarray | None = None,
    ) -> Verdict:
        votes, shape = self.ballots.votes, self.ballots.shape
        beliefs = np.tile(belief.mean(axis=0), (shape.items, 1))
        beliefs[self.item[rows]] = belief
        anchor = transition if self.alone is None else None
        return weigh_votes(votes, shape, belief=beliefs, transition=anchor, checked=checked)

    def _noise(self, truth: np.ndarray) -> Noise:
        errors = 1 - truth[self.ballots.votes.item, self.ballots.votes.label].mean()
        return noise_of(self.labels.codes, truth[self.item], errors)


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
        ballots = read_wide(table.drop(columns=row_counters(table)).set_axis(frame.index))
    _check_voted(ballots.sizes, frame.index)
    return by_item(ballots)


def check_items(index: pd.Index) -> None:
    if index.has_duplicates:
        repeated = index[index.duplicated()].unique()
        raise ValueError(f"X has several rows for the item {listing(repeated, 3)}; keep one each.")


def by_item(ballots: Ballots) -> GivenVotes:
    """A row for each item, labelled by the votes alone. Every class that got a vote has a row."""
    votes, single = ballots.votes, ballots.sizes[ballots.votes.item] == 1
    truth = None if single.all() else weigh_votes(votes, ballots.shape).posterior
    codes = np.zeros(len(ballots.items), int) if truth is None else truth.argmax(axis=1)
    codes[votes.item[single]] = votes.label[single]
    for absent in np.setdiff1d(votes.label, codes):
        voted = votes.item[votes.label == absent]
        spare = np.bincount(codes)[codes[voted]] > 1
        codes[np.bincount(voted, spare).argmax()] = absent
    alone = truth if is_overlapping(ballots) else None
    return GivenVotes(ballots, np.arange(len(codes)), Labels(ballots.classes, codes), alone)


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
    ballots = ballots._replace(votes=votes, classes=labels.classes)
    alone = weigh_votes(votes, ballots.shape).posterior if is_overlapping(ballots) else None
    return GivenVotes(ballots, item, labels, alone)


def _check_voted(sizes: np.ndarray, index: pd.Index) -> None:
    if len(silent := index[sizes == 0]):
        raise ValueError(
            f"y has no vote on {counted(len(silent), 'row')} of X ({listing(silent, 3)}); drop "
            "such rows, or use peerjax.aggregate, which labels them from their features."
        )
