"""Accuracy and per-class error against the true labels, estimated without them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from peerjax.inference._evidence import ClassNoise, Labels, posterior
from peerjax.inference._noise import Noise

_DRAWS = 400


def evaluate(
    predictions: Mapping[str, np.ndarray],
    clean: np.ndarray,
    labels: Labels,
    noise: Noise,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Scores each model's held-out predictions on the same rows, none of them filtered out.

    The estimate counts each row by the posterior of its true class. The interval does not rely on
    that posterior: it unmixes resampled confusion counts by matrices drawn from the noise's
    interval. It treats the two as independent, which errs on the wide side.
    """
    identity = np.eye(len(labels.classes))
    soft = posterior(clean, ClassNoise(noise.transition).likelihood(labels.codes))
    unmixing = np.linalg.pinv(_draw_transitions(noise, rng), rcond=1e-3).mT
    tables = []
    for model, predicted in predictions.items():
        counts = identity[labels.codes].T @ identity[predicted]
        resampled = unmixing @ rng.gamma(counts + 0.5 / len(counts), size=(_DRAWS, *counts.shape))
        lower, upper = np.quantile(_metrics(resampled), [0.025, 0.975], axis=0)
        if noise.status == "no_signal":
            lower, upper = np.zeros_like(lower), np.ones_like(upper)
        estimate = _metrics(soft.T @ identity[predicted])
        columns = {
            "model": model,
            "metric": ["accuracy"] + ["error"] * len(counts),
            "label": pd.Series([None, *labels.classes.tolist()], dtype=object),
            "noisy": _metrics(counts),
            "estimate": estimate,
            "lower": np.minimum(lower, estimate),
            "upper": np.maximum(upper, estimate),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _metrics(confusion: np.ndarray) -> np.ndarray:
    """Accuracy, then each class's error, from counts `[..., class, prediction]`."""
    right, sizes = np.diagonal(confusion, axis1=-2, axis2=-1), confusion.sum(axis=-1)
    accuracy = right.sum(axis=-1, keepdims=True) / sizes.sum(axis=-1, keepdims=True)
    return np.concatenate([accuracy, 1 - right / np.maximum(sizes, 1e-9)], axis=-1).clip(0, 1)


def _draw_transitions(noise: Noise, rng: np.random.Generator) -> np.ndarray:
    """Draws each flip rate from a two-sided normal whose 95% range is the rate's interval."""
    identity, z = np.eye(len(noise.transition)), rng.normal(size=(_DRAWS, *noise.transition.shape))
    reach = np.where(z > 0, noise.upper - noise.transition, noise.transition - noise.lower)
    flips = np.maximum(noise.transition + z * reach / 2, 0) * (1 - identity)
    flips /= np.maximum(flips.sum(axis=2, keepdims=True), 1)
    return flips + identity * (1 - flips.sum(axis=2, keepdims=True))
