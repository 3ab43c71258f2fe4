"""The user's own scikit-learn classifiers as members of the pool."""

import warnings
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample
from peerjax.pool._scorers import FoldModels, estimator_scores

# As much as the most trusted built-in members, since the user had a reason to add it.
_PRIOR = 2.0
# Enough rows to find a model's mean score.
_CENTRING_ROWS = 1000


def fit_custom(estimator: Any, name: str, sample: Sample, rng: np.random.Generator) -> Family:
    """Cross-fits clones on the dense features. An unset `random_state` is drawn from `rng`."""
    unset = [
        key
        for key, value in estimator.get_params().items()
        if key.endswith("random_state") and value is None
    ]
    weighted = np.ptp(sample.weights) > 0
    keyword = _weight_keyword(estimator) if weighted else None
    if weighted and keyword is None:
        warnings.warn(
            f"{name} takes no sample_weight, so it weighs all rows alike; use an estimator "
            f"whose fit has that argument.",
            stacklevel=2,
        )
    scores, models, centres = np.zeros_like(sample.targets()), [], []
    for fold in range(FOLDS):
        held = sample.folds == fold
        if not held.any() or len(np.unique(sample.labels[~held])) < 2:
            continue
        model = clone(estimator).set_params(**dict.fromkeys(unset, int(rng.integers(2**31))))
        extra = {keyword: sample.weights[~held]} if keyword else {}
        models.append(model.fit(sample.features[~held], sample.labels[~held], **extra))
        # A model's level follows the other folds' labels, and so leans against this fold's.
        some = sample.features[rng.permutation(np.flatnonzero(~held))[:_CENTRING_ROWS]]
        centres.append(estimator_scores(model, some, sample.classes).mean(axis=0))
        scores[held] = estimator_scores(model, sample.features[held], sample.classes) - centres[-1]
    if centres:
        scores += np.mean(centres, axis=0)

    def build(coefficients: np.ndarray) -> FoldModels:
        return FoldModels(models, sample.classes, float(coefficients[0]) / len(models))

    return Family({name: _PRIOR}, scores[None], build, True)


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` by which row weights reach the classifier, if there is one."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = _weight_keyword(last)
        return inner if get_config()["enable_metadata_routing"] else inner and f"{step}__{inner}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    # A search over settings hands its keywords on to the estimator that it tunes.
    is_search = hasattr(estimator, "cv") and hasattr(estimator, "refit")
    return _weight_keyword(estimator.estimator) if is_search else None
