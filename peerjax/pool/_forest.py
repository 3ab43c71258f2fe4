"""Randomised trees with out-of-bag scores and hierarchical shrinkage, kept as flat arrays.

Shrinkage (Agarwal et al., 2022) damps each split by the size of the node that it divides, so one
forest gives members from nearly unpruned to very smooth.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.tree import ExtraTreeRegressor

from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample, deal
from peerjax.pool._scorers import Forest, with_projections

_MAX_BAG = 15_000
_ROWS_WORTH_SEARCH = 8000
_ROWS_WORTH_THREADS = 2000


def fit_forest(
    sample: Sample,
    targets: np.ndarray,
    strengths: Mapping[float, float],
    rng: np.random.Generator,
    *,
    oblique: bool,
    noisy: bool,
) -> Family:
    """One member for each shrinkage strength, which maps to that member's prior weight.

    `oblique` lets the trees split on the leading principal components too.
    """
    rows, columns = sample.features.shape
    directions = sample.directions[:, : max(2, int(np.sqrt(columns))) if oblique else 0]
    inputs = with_projections(sample.features, directions)
    options = _tree_options(rows, inputs.shape[1], targets.shape[1], oblique)

    def grow(in_bag: np.ndarray, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        bag = np.flatnonzero(in_bag) if in_bag.any() else np.arange(rows)
        if len(bag) > _MAX_BAG:
            bag = np.sort(np.random.default_rng(seed).choice(bag, _MAX_BAG, replace=False))
        model = ExtraTreeRegressor(random_state=seed, **options)
        tree = model.fit(inputs[bag], targets[bag], sample.weights[bag], check_input=False).tree_
        return tree, ~in_bag, tree.apply(inputs[~in_bag]).astype(np.int32)

    # Each deal gives five trees, and leaves every row out of two of them.
    deals = [deal(sample.groups, sample.labels, rng) for _ in range(_deal_count(rows))]
    bags = [(folds + turn) % FOLDS < 3 for folds in deals for turn in range(FOLDS)]
    grown = Parallel(-1 if rows >= _ROWS_WORTH_THREADS else 1, require="sharedmem")(
        map(delayed(grow), bags, rng.integers(2**31, size=len(bags)).tolist())
    )

    trees = [tree for tree, _, _ in grown]
    roots, children, feature, threshold = flatten(trees)
    means = _joined(trees, "value")[:, :, 0].astype(np.float32)
    counts = _joined(trees, "n_node_samples")
    values = _shrunk(roots, children, means, counts, np.array([*strengths]))
    values += np.average(targets, 0, sample.weights)

    scores = np.zeros((rows, *values.shape[1:]), np.float32)
    for root, (_, out_of_bag, leaves) in zip(roots, grown, strict=True):
        scores[out_of_bag] += values[root + leaves]

    def build(coefficients: np.ndarray) -> Forest:
        summed = np.tensordot(values, coefficients / len(roots), (1, 0)).astype(np.float32)
        return Forest(
            directions, roots, children, feature, threshold, summed * (children[:, :1] < 0)
        )

    kind = "oblique trees" if oblique else "trees"
    priors = {f"{kind}, shrinkage {key:g}": prior for key, prior in strengths.items()}
    return Family(priors, scores.swapaxes(0, 1) / (2 * len(deals)), build, noisy)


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
    tried = np.sqrt(columns) + 1 if search else min((0.33 if oblique else 0.6) * columns, 24)
    leaf_rows = min(0.6 * rows, _MAX_BAG) * np.sqrt(outputs) / (1500 if search else 2000)
    return {
        "splitter": "best" if search else "random",
        "max_features": int(np.clip(round(tried), 1, columns)),
        "min_samples_leaf": max(2, round(leaf_rows)),
    }


def _deal_count(rows: int) -> int:
    return 14 if rows < 2500 else 8 if rows < 20_000 else 6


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
