"""Held-out scores that tell two samples apart, from which `peerjax.kappa` estimates a share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from peerjax.features import Encoded, Encoder, as_frame
from peerjax.pool._sample import FOLDS, deal
from peerjax.pool.copies import find_copies
from peerjax.pool.limits import MIN_ROWS

_TRAINING_ROWS = 15_000  # From each sample, for each fold.
# A model's weight follows its held-out likelihood to this power, so that close ones share it.
_TEMPERING = 0.25
# One row that a model finds impossible must not rule that model out.
_LEAST_CHANCE = 1e-4
_GOOD_ENOUGH = 0.98  # The share of the blend's AUC above chance at which the linear model will do.
# Fewer repeated rows than this share hardly narrow an interval.
_NOTABLE_REPEATS = 0.01
# scikit-learn 1.10 replaces C by its inverse.
_PENALTY = {"alpha": 10.0} if "alpha" in LogisticRegression().get_params() else {"C": 0.1}


class TwoSampleScores(NamedTuple):
    """Each row's chance of the component, each model's weight in it, and remarks."""

    values: np.ndarray
    weights: dict[str, float]
    notes: list[str]


def tell_apart(features: Any, in_component: Any, seed: int = 0) -> TwoSampleScores:
    """Scores each row of two samples by models that saw neither it nor a near-copy of it.

    Args:
        features: Both samples' rows, as one frame or array. Ids and free text are left out.
        in_component: For each row, whether it is from the component rather than the mixture.
        seed: Of the folds and the trees.

    >>> rows = np.random.default_rng(0).normal(size=(100, 2))
    >>> rows[:30] += 5  # So 40% of the mixture, the first 50 rows, is like the component.
    >>> scores = tell_apart(rows, np.arange(100) >= 50).values
    >>> bool(scores[:30].max() < scores[50:].min())
    True
    """
    notes: list[str] = []
    if not isinstance(features, Encoded):
        encoder, features = Encoder.fit_encode(
            as_frame(features), text_columns=(), image_columns=()
        )
        notes += encoder.notes
    in_component, rng = _as_sides(in_component, len(features)), np.random.default_rng(seed)
    groups = find_copies(features, any_size=True)
    if (repeats := 1 - (groups.max() + 1) / len(groups)) > _NOTABLE_REPEATS:
        notes.append(
            f"{repeats:.0%} of the rows repeat another. Such rows were kept in one fold; if they "
            f"are copies and not separate observations, the interval and bound are too narrow."
        )
    chances = {name: np.empty(len(features)) for name in _models(seed)}
    for train, held_out in _splits(deal(groups, in_component, rng), in_component, rng):
        for name, model in _models(seed).items():
            model.fit(features.dense[train], in_component[train])
            chances[name][held_out] = model.predict_proba(features.dense[held_out])[:, 1]
    table = np.stack(list(chances.values()))
    weights = _weigh(table, in_component)
    return TwoSampleScores(
        weights @ table, dict(zip(chances, weights.tolist(), strict=True)), notes
    )


def _as_sides(in_component: Any, rows: int) -> np.ndarray:
    sides = np.asarray(in_component)
    if sides.shape != (rows,) or not pd.Series(sides).isin([False, True]).all():
        raise ValueError(
            f"in_component must hold True or False for each of the {rows} rows, found shape "
            f"{sides.shape} of {sides.dtype}."
        )
    sides = sides.astype(bool)
    if (fewest := np.bincount(sides, minlength=2).min()) < MIN_ROWS:
        raise ValueError(f"in_component leaves one sample {fewest} rows; each needs {MIN_ROWS}.")
    return sides


def _models(seed: int) -> dict[str, Any]:
    """Small leaves and trees would follow chance differences between the samples."""
    return {
        "linear": LogisticRegression(**_PENALTY, max_iter=500),
        "extra_trees": ExtraTreesClassifier(100, min_samples_leaf=5, n_jobs=-1, random_state=seed),
        "boosting": HistGradientBoostingClassifier(
            max_leaf_nodes=12, l2_regularization=10, early_stopping=False, random_state=seed
        ),
    }


def _splits(
    fold: np.ndarray, in_component: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for held_out in (fold == one for one in np.unique(fold)):
        tables = [np.flatnonzero(~held_out & (in_component == side)) for side in (False, True)]
        if not all(map(len, tables)):
            raise ValueError("a table has too few distinct rows to learn a score from.")
        yield np.concatenate([rng.permutation(rows)[:_TRAINING_ROWS] for rows in tables]), held_out


def _weigh(chances: np.ndarray, in_component: np.ndarray) -> np.ndarray:
    """Each model's weight, given `chances` of `[models, rows]`. The first model is linear."""
    # Weighted like the training rows, in which a large sample is thinned.
    sizes = np.bincount(in_component)
    thinning = np.minimum(1, _TRAINING_ROWS * FOLDS / (FOLDS - 1) / sizes)[in_component.astype(int)]
    fits = (
        np.log(np.maximum(np.where(in_component, chances, 1 - chances), _LEAST_CHANCE)) @ thinning
    )
    weights = softmax(_TEMPERING * fits)
    # Flexible models also find small drifts between two runs, which read as less contamination.
    linear, blend = (
        roc_auc_score(in_component, one) - 0.5 for one in (chances[0], weights @ chances)
    )
    return np.eye(len(weights))[0] if linear >= _GOOD_ENOUGH * blend else weights
