"""Saving and loading a fitted classifier, or an audit."""

import os
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from peerjax import storage
from peerjax.auditing import Audit
from peerjax.classifier._estimator import PeerClassifier


def save(model: PeerClassifier | Audit, path: str | os.PathLike[str]) -> None:
    """Writes a fitted `PeerClassifier` with its audit, or an `Audit`, to `path`, atomically.

    The file holds no pickle, so a model with your own `estimators` cannot go in it; use joblib.
    """
    if isinstance(model, Audit):
        return storage.write_model(storage.Stored(model.stored()), path)
    if not isinstance(model, PeerClassifier):
        raise TypeError(
            f"model must be a PeerClassifier or an Audit, found {type(model).__name__}."
        )
    check_is_fitted(model, "classes_")
    if model.estimators:
        raise ValueError(
            "A model with your own estimators cannot be saved without pickle; use joblib.dump."
        )
    for encoder in (model.text_encoder, model.image_encoder):
        if not isinstance(encoder, str | os.PathLike | None):
            raise ValueError(
                "A model with your own encoder object cannot be saved without pickle; use "
                "joblib.dump, or name the encoder by its folder."
            )
    stored = model._stored()
    if stored.parameters and isinstance(model.random_state, np.random.RandomState):
        stored.parameters["random_state"] = None
    return storage.write_model(stored, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Reads what `save` wrote, in this or any earlier release. It runs no code from the file."""
    stored = storage.read_model(path)
    return (
        Audit(*stored.audit or ())
        if stored.predictor is None
        else PeerClassifier()._restore(stored)
    )
