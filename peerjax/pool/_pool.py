"""Cross-fits every member on the noisy labels, and again on denoised ones."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from peerjax.inference import ClassNoise
from peerjax.pool._blend import Family, Stack, stack
from peerjax.pool._boosting import fit_boosting, is_worth_boosting
from peerjax.pool._clusters import cluster_ridge
from peerjax.pool._custom import fit_custom
from peerjax.pool._forest import fit_forest
from peerjax.pool._networks import fit_networks
from peerjax.pool._ridge import kernel_ridge, linear_ridge
from peerjax.pool._sample import Sample


class _Round(NamedTuple):
    """Each family's amounts of smoothing with their prior weights, and the pull to that prior."""

    ridges: tuple[dict[float, float], ...]  # linear, Laplace, Gaussian, coarse and fine clusters
    forests: tuple[dict[float, float], ...]  # oblique, plain
    pull: float


# Noisy labels favour smooth members until the evidence says otherwise.
_NOISY = _Round(
    ridges=(
        {1: 0.3, 10: 1, 100: 2},
        {0.3: 0.1, 3: 1, 30: 3, 200: 2},
        {0.3: 0.1, 3: 0.5, 30: 2},
        {10: 2},
        {10: 2},
    ),
    forests=({20: 0.7, 300: 2}, {5: 0.2, 80: 1}),
    pull=3.0,
)
# Denoised labels need less smoothing. They echo the noisy ones, so the evidence counts for less.
_DENOISED = _Round(
    ridges=({1: 0.5, 30: 1}, {0.3: 1, 3: 1.5, 30: 1}, {0.3: 0.5, 2: 1, 10: 1}, {3: 1}, {3: 1}),
    forests=({2: 1, 30: 1.5}, {2: 0.7, 30: 1}),
    pull=8.0,
)
_FOCUSED: dict[float, float] = {0.3: 0.5, 3: 0.7}

POOL_STEPS = 3


class Pool:
    """Members cross-fitted on the sample's labels. `report` hears of each of `POOL_STEPS` steps.

    A `likelihood` is `[rows, classes]`: the chance of each row's evidence, given each true class.
    A `transition` is the matrix by which the sample's own labels are noisy.
    """

    def __init__(
        self,
        sample: Sample,
        rng: np.random.Generator,
        estimators: Sequence[Any] = (),
        report: Callable[[str], None] = lambda step: None,
    ) -> None:
        self.sample, self._rng, self._report = sample, rng, report
        report("kernel models")
        self._ridges = [
            linear_ridge(sample),
            kernel_ridge(sample, 1, rng),
            kernel_ridge(sample, 2, rng),
            cluster_ridge(sample, "coarse clusters", sample.classes, rng),
            cluster_ridge(sample, "fine clusters", 2 * sample.classes + 1, rng),
        ]
        report("trees")
        self._regressors = self._regress(sample.targets(), _NOISY, noisy=True)
        # These, like the networks, are not refitted.
        self._fixed = [
            fit_custom(model, f"{type(model).__name__} (estimators[{index}])", sample, rng)
            for index, model in enumerate(estimators)
        ]
        self._relevance = None
        if is_worth_boosting(sample):
            boosted, self._relevance = fit_boosting(sample, rng)
            self._fixed.append(boosted)
        self._networks: list[Family] = []

    def ordinary(self) -> Stack:
        """The blend of the members that ignore noise, which takes every label as right."""
        identity = np.eye(self.sample.classes)
        certain = ClassNoise(identity).likelihood(self.sample.labels)
        return stack(self._regressors + self._fixed, self.sample, identity, certain, _NOISY.pull)

    def add_networks(self, transition: np.ndarray, *, peer: bool = True) -> None:
        """Trains the members that need a first estimate of the noise."""
        self._report("networks")
        self._networks = fit_networks(self.sample, transition, self._rng)[0 if peer else 1 :]

    def blend(self, transition: np.ndarray, likelihood: np.ndarray) -> Stack:
        """A score of the true class, in which no row's own label has a part."""
        members = self._regressors + self._networks + self._fixed
        return stack(members, self.sample, transition, likelihood, _NOISY.pull)

    def refit(self, soft: np.ndarray, transition: np.ndarray, likelihood: np.ndarray) -> Stack:
        """The blend after refitting on `soft`, each row's posterior of its true class."""
        targets = self.sample.targets(soft)
        refitted = self._regress(targets, _DENOISED, noisy=False)
        # Relevance has seen every label, so it must stay out of the scores that measure the noise.
        if self._relevance is not None:
            focused = kernel_ridge(self.sample, 2, self._rng, self._relevance)
            refitted.append(focused.fit(targets, _FOCUSED, noisy=False))
        members = refitted + self._networks + self._fixed
        return stack(members, self.sample, transition, likelihood, _DENOISED.pull)

    def _regress(self, targets: np.ndarray, plan: _Round, *, noisy: bool) -> list[Family]:
        ridges = zip(self._ridges, plan.ridges, strict=True)
        forests = zip((True, False), plan.forests, strict=True)
        return [ridge.fit(targets, penalties, noisy=noisy) for ridge, penalties in ridges] + [
            fit_forest(self.sample, targets, strengths, self._rng, oblique=oblique, noisy=noisy)
            for oblique, strengths in forests
        ]
