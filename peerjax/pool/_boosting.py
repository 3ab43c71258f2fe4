"""Boosted trees, which find the sharp effects and few useful columns of larger real tables.

Each tree picks its cuts on a small draw of rows and its leaf values on all of the fold's rows.
One tree serves every class, and least squares keeps label noise from changing the ranking.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeRegressor

from peerjax._cores import map_on_cores
from peerjax.pool._blend import Family
from peerjax.pool._forest import fit_tree, flatten
from peerjax.pool._sample import FOLDS, Sample
from peerjax.pool._scorers import Forest

# One member stops after each of these numbers of trees, with this prior weight.
_STAGES = {15: 0.4, 30: 0.5, 60: 0.4}
# The rate rises from the first to the second as the rows' logarithm does: more rows, surer steps.
_RATES, _LOG_ROWS = (0.14, 0.25), (3.5, 4.5)
_DEPTH, _DRAW, _LEAF_ROWS = 4, 4000, 8
# A leaf's value is shrunk as if it held this many more rows with no residual.
_LEAF_PENALTY = 30.0
# A cut is sought in half of the columns, but in at most this multiple of their root, or this many.
_TRIED_PER_ROOT, _MOST_TRIED = 2.5, 60
# Cuts chosen on fewer rows follow the noise, and shallow trees cannot part more classes.
_FEWEST_ROWS, _MOST_CLASSES = 600, 12
_TRIAL_TREES = 8
# Later trees mostly fit noise, which every column does equally well.
_EARLY_TREES = 20


class Boosting(NamedTuple):
    """The members, and how much each column helped them."""

    family: Family
    relevance: np.ndarray


class _Boosted(NamedTuple):
    """One fold's trees, each tree's values by node, and each stage's scores of the held rows."""

    trees: list[Any]
    values: list[np.ndarray]
    held_out: np.ndarray


def is_worth_boosting(sample: Sample) -> bool:
    return len(sample.labels) >= _FEWEST_ROWS and sample.classes <= _MOST_CLASSES


def try_boosting(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """One fold's held-out scores after a few trees, and NaN for the other rows."""
    held, scores = sample.folds == sample.folds[0], np.full_like(sample.targets(), np.nan)
    if not held.all():
        scores[held] = _boost(sample, held, rng, [_TRIAL_TREES]).held_out[0]
    return scores


def fit_boosting(sample: Sample, rng: np.random.Generator) -> Boosting:
    """Cross-fits on the noisy labels. New rows get the mean of the folds' models."""
    folds = [fold for fold in range(FOLDS) if 0 < np.mean(sample.folds == fold) < 1]
    rngs = {fold: np.random.default_rng(rng.integers(2**31)) for fold in folds}
    models = map_on_cores(
        lambda fold: _boost(sample, sample.folds == fold, rngs[fold], [*_STAGES]), folds
    )
    scores = np.zeros((len(_STAGES), *sample.targets().shape), np.float32)
    for fold, model in zip(folds, models, strict=True):
        scores[:, sample.folds == fold] = model.held_out

    def build(coefficients: np.ndarray) -> Forest:
        gains = coefficients @ (np.arange(max(_STAGES)) < np.c_[[*_STAGES]]) / len(models)
        used = [(model, index) for model in models for index in np.flatnonzero(gains)]
        values = np.concatenate([gains[index] * model.values[index] for model, index in used])
        splits = flatten([model.trees[index] for model, index in used])
        return Forest(sample.directions[:, :0], *splits, values.astype(np.float32))

    priors = {f"boosted trees, {count} rounds": prior for count, prior in _STAGES.items()}
    early = [tree for model in models for tree in model.trees[:_EARLY_TREES]]
    relevance = np.sum([tree.compute_feature_importances(False) for tree in early], axis=0)
    return Boosting(Family(priors, scores, build, True), relevance)


def _boost(
    sample: Sample, held: np.ndarray, rng: np.random.Generator, stops: list[int]
) -> _Boosted:
    features = np.ascontiguousarray(sample.features, np.float32)
    train, weights, targets = np.flatnonzero(~held), sample.weights * ~held, sample.targets()
    targets -= np.average(targets, 0, weights)
    draw = min(_DRAW, -(-len(train) // 2))
    rate = np.interp(np.log10(len(train)), _LOG_ROWS, _RATES)
    columns = features.shape[1]
    tried = round(min(0.5 * columns + 0.5, _TRIED_PER_ROOT * np.sqrt(columns), _MOST_TRIED))
    trees, values, stages, fitted = [], [], [], np.zeros_like(targets)
    pointers = np.arange(len(held) + 1)
    for count in range(1, max(stops) + 1):
        rows, residual = rng.choice(train, draw, replace=False), targets - fitted
        model = DecisionTreeRegressor(
            max_depth=_DEPTH,
            min_samples_leaf=_LEAF_ROWS,
            max_features=tried,
            random_state=rng.integers(2**31),
        )
        tree = fit_tree(model, features[rows], residual[rows], weights[rows])
        leaves = tree.apply(features)
        members = csr_array((weights, leaves, pointers), (len(held), tree.node_count)).T
        step = rate * (members @ residual) / (members.sum(axis=1)[:, None] + _LEAF_PENALTY)
        fitted += step[leaves]
        trees.append(tree)
        values.append(step)
        if count in stops:
            stages.append(fitted[held])
    return _Boosted(trees, values, np.stack(stages))
