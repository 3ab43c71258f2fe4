"""The members that regress on any targets: how each is made, when, and how it is smoothed."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from peerjax.inference.limits import MANY_CLASSES
from peerjax.pool._blend import Family
from peerjax.pool._class_means import ClassMeans
from peerjax.pool._clusters import cluster_ridge
from peerjax.pool._forest import Trees
from peerjax.pool._ridge import kernel_ridge, linear_ridge
from peerjax.pool._sample import Sample
from peerjax.pool._sparse import sparse_ridge

# Each amount of smoothing makes one member, and maps to its weight before any evidence.
Smoothing = Mapping[float, float]

# With more classes, least squares lets some hide behind others.
_CLASSES_WORTH_MEANS = 12


class Regressor(Protocol):
    """Holds whatever does not depend on the targets, so that a refit is cheap."""

    def fit(self, targets: np.ndarray, smoothing: Smoothing, /, *, noisy: bool) -> Family: ...


@dataclasses.dataclass(frozen=True)
class Member:
    """One kind of regressor in the pool.

    Attributes:
        noisy: Its smoothing on the labels as given, which favours smooth fits.
        denoised: Its smoothing in the refit, which needs less.
        many: Its smoothing in both with over `MANY_CLASSES`; if empty, it is left out there.
        checked: Its smoothing for `Pool.smooth`; if empty, it has no part in that.
        kinship: Its share of `Pool.similarity`, on any scale. Only a ridge has one.
    """

    name: str
    prepare: Callable[[str, Sample, np.random.Generator], Regressor]
    noisy: Smoothing
    denoised: Smoothing
    many: Smoothing = dataclasses.field(default_factory=dict)
    checked: Smoothing = dataclasses.field(default_factory=dict)
    kinship: float = 0.0
    suits: Callable[[Sample], bool] = lambda sample: True

    def smoothing(self, sample: Sample, *, noisy: bool) -> Smoothing:
        """Empty if the member does not suit the sample."""
        if not self.suits(sample):
            return {}
        return (
            self.many if sample.classes > MANY_CLASSES else self.noisy if noisy else self.denoised
        )


# These are cheap and always fitted. The trees must then show that they add something.
SMOOTH = (
    Member(
        "linear",
        linear_ridge,
        noisy={1: 0.3, 10: 1, 100: 2},
        denoised={1: 0.5, 30: 1},
        many={3: 1},
        checked={1: 1, 10: 1},
        kinship=2,
    ),
    Member(
        "Laplace kernel",
        functools.partial(kernel_ridge, power=1),
        noisy={0.3: 0.1, 3: 1, 30: 3, 200: 2},
        denoised={0.3: 1, 3: 1.5, 30: 1},
        checked={0.1: 1, 1: 1},
        kinship=1,
    ),
    Member(
        "Gaussian kernel",
        functools.partial(kernel_ridge, power=2),
        noisy={0.3: 0.1, 3: 0.5, 30: 2},
        denoised={0.3: 0.5, 2: 1, 10: 1},
        many={0.3: 1},
        checked={0.3: 1, 3: 1},
        kinship=1,
    ),
    Member("coarse clusters", cluster_ridge, noisy={10: 2}, denoised={3: 1}),
    Member(
        "fine clusters", functools.partial(cluster_ridge, fine=True), noisy={10: 2}, denoised={3: 1}
    ),
    Member(
        "sparse linear",
        sparse_ridge,
        noisy={1: 6, 10: 10},
        denoised={1: 8, 10: 4},
        many={1: 4},
        checked={1: 1, 10: 1},
        kinship=2,
        suits=lambda sample: sample.sparse is not None and sample.sparse.nnz > 0,
    ),
    Member(
        "class means",
        ClassMeans,
        noisy={0.3: 1, 30: 1},
        denoised={0.3: 1, 30: 1},
        many={0.3: 2, 30: 2},
        suits=lambda sample: sample.classes > _CLASSES_WORTH_MEANS,
    ),
)
FORESTS = (
    Member(
        "oblique trees",
        functools.partial(Trees, oblique=True),
        noisy={20: 0.7, 300: 2},
        denoised={2: 1, 30: 1.5},
    ),
    Member(
        "trees",
        functools.partial(Trees, oblique=False),
        noisy={5: 0.2, 80: 1},
        denoised={2: 0.7, 30: 1},
    ),
)
# The refit's kernel on the columns that boosting found useful.
FOCUSED: Smoothing = {0.3: 0.5, 3: 0.7}
