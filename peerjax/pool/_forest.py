"""Randomised trees with out-of-bag scores and hierarchical shrinkage, kept as flat arrays.

Shrinkage (Agarwal et al., 2022) damps each split by the size of the node that it divides, so one
forest gives members from nearly unpruned to very smooth.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from peerjax._cores import map_on_cores
from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample, deal
from peerjax.pool._scorers import Forest, with_projections

# Each deal of the rows into folds gives a tree a fold. A tree learns from this many of the folds.
_FOLDS_IN_BAG = 3
_MAX_BAG = 15_000
# The deals for tables under so many rows. A small table's trees vary more, and cost less.
_DEALS = {2500: 14, 20_000: 8, np.inf: 6}
_ROWS_WORTH_SEARCH = 8000
# A random cut is tried in this share of the columns, up to a limit. Projections need fewer tries.
_TRIED_SHARE, _OBLIQUE_TRIED_SHARE, _MOST_TRIED = 0.6, 0.33, 24
# For one column of targets, a tree has at most about this many leaves; fewer if it searches.
_LEAVES, _SEARCHED_LEAVES = 2000, 1500
# A trial's few trees vary a lot, so they are shrunk firmly.
_TRIAL_STRENGTH = 80.0


class Trees:
    """Grows a new forest for each set of targets.

    `oblique` lets the trees split on the leading principal components too.
    """

    def __init__(
        self, name: str, sample: Sample, rng: np.random.Generator, *, oblique: bool
    ) -> None:
        self._name, self._sample, self._rng, self._oblique = name, sample, rng, oblique
        count = max(2, int(np.sqrt(sample.features.shape[1]))) if oblique else 0
        self._directions = sample.directions[:, :count]

    def trial(self) -> np.ndarray:
        """Out-of-bag scores from a single deal."""
        return self.fit(self._sample.targets(), {_TRIAL_STRENGTH: 1}, noisy=True, deals=1).scores[0]

    def fit(
        self, targets: np.ndarray, strengths: Mapping[float, float], *, noisy: bool, deals: int = 0
    ) -> Family:
        """One member for each shrinkage strength, which maps to that member's prior weight."""
        rows, directions = len(targets), self._directions
        deals = deals or next(count for limit, count in _DEALS.items() if rows < limit)
        grown = self._grow(targets, deals)
        trees = [tree for tree, _, _ in grown]
        roots, children, feature, threshold = flatten(trees)
        means = _joined(trees, "value")[:, :, 0].astype(np.float32)
        counts = _joined(trees, "n_node_samples")
        values = _shrunk(roots, children, means, counts, np.array([*strengths]))
        values += np.average(targets, 0, self._sample.weights)

        scores = np.zeros((rows, *values.shape[1:]), np.float32)
        for root, (_, out_of_bag, leaves) in zip(roots, grown, strict=True):
            scores[out_of_bag] += values[root + leaves]
        scores /= (FOLDS - _FOLDS_IN_BAG) * deals

        def build(coefficients: np.ndarray) -> Forest:
            summed = np.tensordot(values, coefficients / len(roots), (1, 0)).astype(np.float32)
            return Forest(
                directions, roots, children, feature, threshold, summed * (children[:, :1] < 0)
            )

        priors = {f"{self._name}, shrinkage {key:g}": prior for key, prior in strengths.items()}
        return Family(priors, scores.swapaxes(0, 1), build, noisy)

    def _grow(self, targets: np.ndarray, deals: int) -> list[tuple[Any, np.ndarray, np.ndarray]]:
        """Each tree, which rows were out of its bag, and their leaves."""
        sample, rng, rows = self._sample, self._rng, len(targets)
        inputs = with_projections(sample.features, self._directions)
        options = _tree_options(rows, inputs.shape[1], targets.shape[1], self._oblique)

        def grow(start: tuple[np.ndarray, int]) -> tuple[Any, np.ndarray, np.ndarray]:
            in_bag, seed = start
            bag = np.flatnonzero(in_bag) if in_bag.any() else np.arange(rows)
            if len(bag) > _MAX_BAG:
                bag = np.sort(np.random.default_rng(seed).choice(bag, _MAX_BAG, replace=False))
            model = ExtraTreeRegressor(random_state=seed, **options)
            tree = fit_tree(model, inputs[bag], targets[bag], sample.weights[bag])
            return tree, ~in_bag, tree.apply(inputs[~in_bag]).astype(np.int32)

        dealt = [deal(sample.groups, sample.labels, rng) for _ in range(deals)]
        bags = [(folds + turn) % FOLDS < _FOLDS_IN_BAG for folds in dealt for turn in range(FOLDS)]
        seeds = rng.integers(2**31, size=len(bags)).tolist()
        return map_on_cores(grow, list(zip(bags, seeds, strict=True)))


def fit_tree(model: Any, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Any:
    """The fitted `tree_`. scikit-learn's checks would take longer than growing a small one."""
    given = None if (weights == 1).all() else weights
    with config_context(skip_parameter_validation=True):
        return model.fit(inputs, targets, given, check_input=False).tree_


def flatten(trees: list[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`Forest`'s roots, children, features and thresholds, from scikit-learn's trees."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.stack([_joined(trees, "children_left"), _joined(trees, "children_right")], axis=1)
    children = np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None])
    feature = _joined(trees, "feature").astype(np.int32)
    return roots, children.astype(np.int32), feature, _joined(trees, "threshold")


def _joined(trees: list[Any], name: str) -> np.ndarray:
    return np.concatenate([getattr(tree, name) for tree in trees])


def _tree_options(rows: int, columns: int, outputs: int, oblique: bool) -> dict[str, Any]:
    """Random cuts resist noise, but a large table can pay for a search for the exact ones."""
    search = not oblique and rows >= _ROWS_WORTH_SEARCH
    share = _OBLIQUE_TRIED_SHARE if oblique else _TRIED_SHARE
    tried = np.sqrt(columns) + 1 if search else min(share * columns, _MOST_TRIED)
    bag = min(rows * _FOLDS_IN_BAG / FOLDS, _MAX_BAG)
    leaf_rows = bag * np.sqrt(outputs) / (_SEARCHED_LEAVES if search else _LEAVES)
    return {
        "splitter": "best" if search else "random",
        "max_features": int(np.clip(round(tried), 1, columns)),
        "min_samples_leaf": max(2, round(leaf_rows)),
    }


def _shrunk(
    roots: np.ndarray,
    children: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
    strengths: np.ndarray,
) -> np.ndarray:
    """Each node's damped departure from its root, `[nodes, strengths, columns]`."""
    values = np.zeros((len(means), len(strengths), means.shape[1]), np.float32)
    level = roots
    while len(level := level[children[level, 0] >= 0]):
        damping = (1 / (1 + strengths / counts[level, None]))[:, :, None]
        for child in children[level].T:
            values[child] = values[level] + damping * (means[child] - means[level])[:, None]
        level = children[level].ravel()
    return values
