"""The user's own scikit-learn classifiers as members of the pool."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from peerjax.inference import score_columns
from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample


@dataclasses.dataclass(frozen=True)
class FoldModels:
    """`gain` times the sum of the folds' class scores."""

    models: list[Any]
    classes: int
    gain: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores = [_scores(model, features, self.classes) for model in self.models]
        return self.gain * np.sum(scores, axis=0)


def fit_custom(estimator: Any, name: str, sample: Sample, rng: np.random.Generator) -> Family:
    """Cross-fits clones on the encoded features. An unset `random_state` is drawn from `rng`."""
    unset = [
        key
        for key, value in estimator.get_params().items()
        if key.endswith("random_state") and value is None
    ]
    scores, models = np.zeros_like(sample.targets()), []
    for fold in range(FOLDS):
        held = sample.folds == fold
        if not held.any() or len(np.unique(sample.labels[~held])) < 2:
            continue
        model = clone(estimator).set_params(**dict.fromkeys(unset, int(rng.integers(2**31))))
        weighted = np.ptp(sample.weights) > 0 and has_fit_parameter(model, "sample_weight")
        extra = {"sample_weight": sample.weights[~held]} if weighted else {}
        models.append(model.fit(sample.features[~held], sample.labels[~held], **extra))
        scores[held] = _scores(model, sample.features[held], sample.classes)

    def build(coefficients: np.ndarray) -> FoldModels:
        return FoldModels(models, sample.classes, float(coefficients[0]) / len(models))

    return Family({name: 2.0}, scores[None], build, True)


def _scores(model: Any, features: np.ndarray, classes: int) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        found = model.predict_proba(features)
    else:
        found = model.decision_function(features)
        found = np.stack([-found, found], axis=1) if found.ndim == 1 else found
    scores = np.tile(np.minimum(found.min(axis=1, keepdims=True), 0), classes)
    scores[:, model.classes_] = found
    return score_columns(scores)
