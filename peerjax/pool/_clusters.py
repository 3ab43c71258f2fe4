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


def cluster_ridge(sample: Sample, name: str, count: int, rng: np.random.Generator) -> Ridge:
    """Fits a Gaussian mixture to the leading principal components, without the labels."""
    directions = sample.directions[:, : max(8, 2 * sample.classes)]
    points = sample.features[rng.permutation(len(sample.labels))[:2000]] @ directions
    mixture = GaussianMixture(
        min(count, len(points)),
        covariance_type="diag",
        reg_covar=0.02,
        max_iter=30,
        n_init=3,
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
