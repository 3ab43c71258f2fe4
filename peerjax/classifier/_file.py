"""Saving and loading a fitted classifier."""

import os

import numpy as np
from sklearn.utils.validation import check_is_fitted

from peerjax import storage
from peerjax.classifier._estimator import PeerClassifier


def save(model: PeerClassifier, path: str | os.PathLike[str]) -> None:
    """Writes a fitted `PeerClassifier`, with its audit, to exactly `path`, atomically.

    The file holds no pickle, so a model with your own `estimators` cannot go in it; use joblib.
    """
    if not isinstance(model, PeerClassifier):
        raise TypeError(f"model must be a PeerClassifier, found {type(model).__name__}.")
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
    if isinstance(model.random_state, np.random.RandomState):
        stored.parameters["random_state"] = None
    storage.write_model(stored, path)


def load(path: str | os.PathLike[str]) -> PeerClassifier:
    """Reads a model that `save` wrote, in this or any earlier release. It runs no code from it."""
    return PeerClassifier()._restore(storage.read_model(path))
