"""A scorer for scikit-learn's searches that corrects for the noise in the validation labels."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest

from peerjax.evidence import as_known, as_weights, few, find_codes
from peerjax.inference.checks import collapse
from peerjax.inference.evaluation import Prediction, figure, unmix

_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "recall",
    "precision": "precision",
    "recall": "recall",
    "f1": "f1",
    "roc_auc": "auc",
}


@dataclasses.dataclass
class _Scorer:
    metric: str
    transition: np.ndarray
    classes: np.ndarray | None
    positive: Any
    weighted: bool | str | None = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        classes = np.asarray(estimator.classes_) if self.classes is None else self.classes
        as_known(classes, self.transition, None, None)
        truth = unmix(_codes(y, classes, "y"), self.transition)
        if sample_weight is not None:
            truth = truth * _as_shares(sample_weight, len(truth))[:, None]
        of = 1 if len(classes) == 2 and self.metric != "balanced_accuracy" else None
        if self.positive is not None and self.metric != "balanced_accuracy":
            (of,) = _codes([self.positive], classes, "positive")
        scores = _scores(estimator, X, classes) if self.metric == "roc_auc" else None
        prediction = Prediction(_codes(estimator.predict(X), classes, "The prediction"), scores)
        return figure(
            _METRICS[self.metric], of, prediction, functools.partial(collapse, truth)
        ).value

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Whether metadata routing passes the weights, as for scikit-learn's own scorers."""
        self.weighted = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="corrected_scorer")
        request.score.add_request(param="sample_weight", alias=self.weighted)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks each of them this."""
        return True


def corrected_scorer(noise: Any, metric: str = "accuracy", *, positive: Any = None) -> Any:
    """A `scoring=` for scikit-learn that estimates `metric` against the true labels.

    Every candidate is corrected by the same matrix: one estimated from each would flatter the weak
    ones. The score is not clipped to 1, as that would tie the best candidates. It takes
    `sample_weight` as scikit-learn's scorers do.

    Args:
        noise: A fitted `PeerClassifier`, or a transition matrix whose rows are the true classes.
        metric: `"accuracy"`, `"balanced_accuracy"`, `"precision"`, `"recall"`, `"f1"` or
            `"roc_auc"`.
        positive: The class that the last four are about. By default that is the later of two
            classes, and with more they are means over the classes.

    >>> from sklearn.dummy import DummyClassifier
    >>> X, given = np.zeros((10, 1)), [0] * 8 + [1] * 2
    >>> scorer = corrected_scorer([[0.8, 0.2], [0.2, 0.8]])
    >>> round(scorer(DummyClassifier().fit(X, given), X, given), 2)
    1.0
    """
    if metric not in _METRICS:
        raise ValueError(f"metric must be one of {', '.join(_METRICS)}, found {metric!r}.")
    classes = getattr(noise, "classes_", None)
    try:
        transition = np.asarray(getattr(noise, "transition_matrix_", noise), float)
    except (TypeError, ValueError):
        transition = np.empty(0)
    if transition.ndim != 2:
        raise ValueError(
            f"noise must be a fitted PeerClassifier or a transition matrix, found {noise!r}."
        )
    # A search turns an error in a scorer into a NaN, so the matrix is checked now as well.
    as_known(np.arange(len(transition)) if classes is None else classes, transition, None, None)
    return _Scorer(metric, transition, classes, positive)


def _as_shares(sample_weight: Any, rows: int) -> np.ndarray:
    weights = as_weights(sample_weight, pd.RangeIndex(rows))
    return weights / weights.mean()


def _codes(values: Any, classes: np.ndarray, name: str) -> np.ndarray:
    positions, distinct = pd.factorize(np.asarray(values).ravel(), use_na_sentinel=False)
    if ((codes := find_codes(distinct.tolist(), classes)) < 0).any():
        raise ValueError(f"{name} holds {few(distinct[codes < 0])}, not one of {few(classes)}.")
    return codes[positions]


def _scores(estimator: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    method = getattr(estimator, "predict_proba", None) or estimator.decision_function
    own = np.asarray(method(X), float)
    own = np.stack([-own, own], axis=1) if own.ndim == 1 else own
    scores = np.zeros((len(own), len(classes)))
    scores[:, _codes(estimator.classes_, classes, "The estimator")] = own
    return scores
