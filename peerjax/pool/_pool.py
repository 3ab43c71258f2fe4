"""Cross-fits the members on the noisy labels, and again on denoised ones."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from peerjax.inference import ClassNoise
from peerjax.inference.limits import MANY_CLASSES
from peerjax.pool._blend import Family, Stack, stack
from peerjax.pool._boosting import fit_boosting, is_worth_boosting, try_boosting
from peerjax.pool._custom import fit_custom
from peerjax.pool._members import FOCUSED, FORESTS, SMOOTH, Member
from peerjax.pool._networks import fit_networks, start_compiling
from peerjax.pool._ridge import kernel_ridge
from peerjax.pool._sample import Sample
from peerjax.pool._trial import Bar, is_worth_trials

POOL_STEPS = 3
# The nats of evidence that move the weights one nat from their prior. Denoised labels echo the
# noisy ones, so there the evidence counts for less.
_NOISY_PULL, _DENOISED_PULL = 3.0, 8.0
# From this many rows the first blend's weights are no matter of luck.
_SETTLING_ROWS = 20_000


def quick_scores(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """The held-out scores of the cheap members alone, which take every label as right."""
    members = [
        member.prepare(member.name, sample, rng).fit(sample.targets(), smoothing, noisy=True)
        for member in SMOOTH
        if (smoothing := member.smoothing(sample, noisy=True))
    ]
    return _as_labelled(members, sample).scores


def _as_labelled(members: list[Family], sample: Sample) -> Stack:
    identity = np.eye(sample.classes)
    certain = ClassNoise(identity).likelihood(sample.labels)
    return stack(members, sample, identity, certain, _NOISY_PULL)


class Pool:
    """Members cross-fitted on the sample's labels. `report` hears of each of `POOL_STEPS` steps.

    A `likelihood` is `[rows, classes]`: the chance of each row's evidence, given each true class.
    A `transition` is the matrix by which the sample's own labels are noisy.
    Members whose names hold one of the words in `without` are left out, to measure what they add.
    """

    def __init__(
        self,
        sample: Sample,
        rng: np.random.Generator,
        estimators: Sequence[Any] = (),
        report: Callable[[str], None] = lambda step: None,
        without: Collection[str] = (),
    ) -> None:
        self.sample, self._rng, self._report, self._without = sample, rng, report, without
        tries = is_worth_trials(sample)
        self._program = None if tries or sample.classes > MANY_CLASSES else start_compiling(sample)
        report("kernel models")
        self._members = self._prepared(SMOOTH)
        self._regressors = self._regress(self._members, sample.targets(), noisy=True)

        report("trees")
        forests, boosts = (
            self._prepared(FORESTS),
            is_worth_boosting(sample) and self._has("boosted"),
        )
        if forests and tries:
            bar = Bar(self._regressors, sample)
            forests = [
                (member, trees) for member, trees in forests if bar.is_cleared_by(trees.trial())
            ]
            boosts = boosts and bar.is_cleared_by(try_boosting(sample, rng))
            # A trial of the networks would cost their compiling, so the trees speak for them.
            self._program = start_compiling(sample) if forests or boosts else None
        self._members += forests
        self._regressors += self._regress(forests, sample.targets(), noisy=True)
        # These, like the networks, are not refitted.
        self._fixed = [
            fit_custom(model, f"{type(model).__name__} (estimators[{index}])", sample, rng)
            for index, model in enumerate(estimators)
        ]
        self._boosting = fit_boosting(sample, rng) if boosts else None
        self._fixed += [self._boosting.family] if self._boosting else []
        self._networks: list[Family] = []

    def ordinary(self) -> Stack:
        """The blend of the members that ignore noise, which takes every label as right."""
        return _as_labelled(self._regressors + self._fixed, self.sample)

    def add_networks(self, transition: np.ndarray) -> None:
        """Trains the members that need a first estimate of the noise, if they could get weight."""
        self._report("networks")
        if self._program is not None:
            found = fit_networks(self._program.result(), self.sample, transition, self._rng)
            self._networks = found[0 if self._has("peer-loss") else 1 :]

    def blend(self, transition: np.ndarray, likelihood: np.ndarray) -> Stack:
        """A score of the true class, in which no row's own label has a part."""
        members = self._regressors + self._networks + self._fixed
        return stack(members, self.sample, transition, likelihood, _NOISY_PULL)

    def refit(
        self, first: Stack, soft: np.ndarray, transition: np.ndarray, likelihood: np.ndarray
    ) -> Stack:
        """The blend after refitting on `soft`, each row's posterior of its true class.

        In a large sample, the costly members whose kind got no weight in `first` are left out.
        """

        def is_promising(family: Family) -> bool:
            return len(soft) < _SETTLING_ROWS or first.uses(family)

        targets = self.sample.targets(soft)
        fitted = zip(self._members, self._regressors, strict=True)
        kept = [one for one, family in fitted if one[0] in SMOOTH or is_promising(family)]
        refitted = self._regress(kept, targets, noisy=False)
        # Relevance has seen every label, so it must stay out of the scores that measure the noise.
        if self._boosting and is_promising(self._boosting.family):
            name, relevance = "focused Gaussian kernel", self._boosting.relevance
            focused = kernel_ridge(name, self.sample, self._rng, power=2, relevance=relevance)
            refitted.append(focused.fit(targets, FOCUSED, noisy=False))
        members = refitted + self._networks + self._fixed
        return stack(members, self.sample, transition, likelihood, _DENOISED_PULL)

    def smooth(self, targets: np.ndarray) -> list[Family]:
        """The ridge members alone, refitted cheaply on `targets` with any number of columns."""
        return [
            ridge.fit(targets.astype(np.float32), member.checked, noisy=False)
            for member, ridge in self._members
            if member.checked
        ]

    def similarity(self, rows: np.ndarray) -> np.ndarray:
        """`[all rows, rows]`: the ridge members' prior covariance, whose variances average 1."""
        kin = [(member.kinship, ridge) for member, ridge in self._members if member.kinship]
        total = sum(share for share, _ in kin)
        parts = (share / total * ridge.similarity(rows) for share, ridge in kin)
        return functools.reduce(np.add, parts)

    def _prepared(self, members: Sequence[Member]) -> list[tuple[Member, Any]]:
        suited = (member for member in members if member.smoothing(self.sample, noisy=True))
        suited = (member for member in suited if self._has(member.name))
        return [(member, member.prepare(member.name, self.sample, self._rng)) for member in suited]

    def _has(self, name: str) -> bool:
        return not any(word in name for word in self._without)

    def _regress(
        self, members: Sequence[tuple[Member, Any]], targets: np.ndarray, *, noisy: bool
    ) -> list[Family]:
        return [
            regressor.fit(targets, member.smoothing(self.sample, noisy=noisy), noisy=noisy)
            for member, regressor in members
        ]
