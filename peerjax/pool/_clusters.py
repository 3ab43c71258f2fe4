"""Members that give each cluster of the unlabelled rows one score.

Where classes form clusters, that needs very few labels, which matters most under heavy noise.
"""

import functools
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from peerjax.pool._ridge import Ridge
from peerjax.pool._sample import Sample
from peerjax.pool._scorers import Clusters, Linear, memberships

# The mixture sees two components a class, but at least this many, in this many rows.
_FEWEST_DIRECTIONS, _ROWS = 8, 2000
# In units of an encoded column's variance. It keeps a cluster from collapsing on a discrete value.
_LEAST_VARIANCE = 0.02
# A rough mixture will do, since the ridge only needs its clusters to be fairly pure.
_ITERATIONS, _STARTS = 30, 3


def cluster_ridge(
    name: str, sample: Sample, rng: np.random.Generator, *, fine: bool = False
) -> Ridge:
    """Fits a Gaussian mixture to the leading principal components, without the labels.

    It has a cluster for each class or, if `fine`, two and a spare.
    """
    count = 2 * sample.classes + 1 if fine else sample.classes
    directions = sample.directions[:, : max(_FEWEST_DIRECTIONS, 2 * sample.classes)]
    points = sample.features[rng.permutation(len(sample.labels))[:_ROWS]] @ directions
    mixture = GaussianMixture(
        min(count, len(points)),
        covariance_type="diag",
        reg_covar=_LEAST_VARIANCE,
        max_iter=_ITERATIONS,
        n_init=_STARTS,
        init_params="k-means++",
        random_state=rng.integers(2**31),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture.fit(points.astype(float))
    means, precisions = mixture.means_, mixture.precisions_
    logits = Linear(
        np.hstack([means * precisions, -precisions / 2]).T,
        np.log(mixture.weights_) + (np.log(precisions) - means**2 * precisions).sum(axis=1) / 2,
    )
    expand = functools.partial(memberships, directions, logits)
    wrap = functools.partial(Clusters, directions, logits)
    return Ridge(name, sample, expand, np.eye(len(means)), wrap, tilt=0.0)
