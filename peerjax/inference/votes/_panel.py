"""Several annotators' votes as the noise model of a table's labelled rows."""

import dataclasses
import functools

import numpy as np

from peerjax.inference import Known, Noise
from peerjax.inference.votes._chance import are_unrelated
from peerjax.inference.votes._noise import noise_of, up_to_chance
from peerjax.inference.votes._types import Shape, Votes
from peerjax.inference.votes._weigh import Verdict, weigh_votes

# The votes identify the annotators once this share of the items, or this many, have a second vote.
_OVERLAP_SHARE, _OVERLAP_ITEMS = 0.3, 1000
# On fewer such items, chance could explain even a good panel's agreement.
_ITEMS_TO_DOUBT = 30


@dataclasses.dataclass(frozen=True)
class Panel:
    """`item` is each row's. Rows share one only if each of them is a single vote."""

    votes: Votes
    shape: Shape
    item: np.ndarray

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """Each item's number of votes."""
        return np.bincount(self.votes.item, minlength=self.shape.items)

    @functools.cached_property
    def row(self) -> np.ndarray:
        """Each item's first row."""
        return np.unique(self.item, return_index=True)[1]

    @property
    def is_overlapping(self) -> bool:
        return bool((self.sizes > 1).sum() >= min(_OVERLAP_SHARE * len(self.sizes), _OVERLAP_ITEMS))

    @functools.cached_property
    def is_unrelated(self) -> bool:
        """Whether the votes may say nothing of the items, for all that their agreement shows."""
        is_testable = self.is_overlapping and (self.sizes > 1).sum() >= _ITEMS_TO_DOUBT
        return bool(is_testable) and are_unrelated(*self._cast)

    @property
    def shows_noise(self) -> bool:
        """Whether the votes need no features to tell how noisy they are."""
        return self.is_overlapping and not self.is_unrelated

    @functools.cached_property
    def alone(self) -> Verdict:
        """What the votes say without features or checks."""
        return weigh_votes(self.votes, self.shape)

    def consensus(self, *, plain: bool = False) -> np.ndarray:
        """A label for each item from the votes alone. Every class that got a vote has an item.

        A `plain` one knows of no scale, rule or shared error. Sheets of format 1 may be about that.
        """
        votes, single = self.votes, self.sizes[self.votes.item] == 1
        codes = np.zeros(self.shape.items, int)
        if not single.all():
            shape = self.shape._replace(scale=None)
            verdict = weigh_votes(votes, shape, as_people=True) if plain else self.alone
            codes = verdict.posterior.argmax(axis=1)
        codes[votes.item[single]] = votes.label[single]
        for absent in np.setdiff1d(votes.label, codes):
            voted = votes.item[votes.label == absent]
            spare = np.bincount(codes)[codes[voted]] > 1
            codes[np.bincount(voted, spare).argmax()] = absent
        return codes

    def known(self, labels: np.ndarray, known: Known) -> Known:
        """Adds the noise in `labels`, which second opinions identify even where classes overlap."""
        if not self.is_overlapping or known.transition is not None or known.trusted is not None:
            return known
        return known._replace(transition=self.noise(labels, self.alone).transition)

    def noise(self, labels: np.ndarray, verdict: Verdict) -> Noise:
        """The noise in the rows' `labels`."""
        errors = 1 - verdict.posterior[self.votes.item, self.votes.label].mean()
        found = noise_of(labels, verdict.posterior[self.item], errors)
        return up_to_chance(found, labels) if self.is_unrelated else found

    def weigh(
        self,
        rows: np.ndarray,
        belief: np.ndarray | None,
        transition: np.ndarray,
        checked: np.ndarray | None = None,
    ) -> Verdict:
        """Given the held-out `belief` in `rows`, if any, and the noise without annotators."""
        if belief is None:
            return self.alone if checked is None else weigh_votes(*self._cast, checked=checked)
        beliefs = np.tile(belief.mean(axis=0), (self.shape.items, 1))
        beliefs[self.item[rows]] = belief
        anchor = None if self.is_overlapping else transition
        return weigh_votes(*self._cast, belief=beliefs, transition=anchor, checked=checked)

    @property
    def _cast(self) -> tuple[Votes, Shape]:
        return self.votes, self.shape
