"""Turns two tables into held-out scores that tell them apart, for `peerjax kappa`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from peerjax.cli._reading import announce, read
from peerjax.cli._rows import detect_id
from peerjax.cli._terminal import say
from peerjax.features import left_out_reason
from peerjax.tables import Table, counted, listing, looks_like_id, quote

FOLDS = 5
MIN_ROWS = 2 * FOLDS
_TRAINING_ROWS = 15_000  # From each table, for each fold.
_COARSE_LEVELS = 32
_TEMPERING = 0.25
_GOOD_ENOUGH = 0.98  # The share of the blend's AUC above chance at which the linear model will do.
# scikit-learn 1.10 replaces C by its inverse.
_PENALTY = {"alpha": 10.0} if "alpha" in LogisticRegression().get_params() else {"C": 0.1}


class Scores(NamedTuple):
    """Each row's chance of the component, each model's weight in it, and remarks."""

    values: np.ndarray
    weights: dict[str, float]
    notes: list[str]


class Pair(NamedTuple):
    """The two tables' columns in use and, if the first has an id column, every row's id."""

    frames: tuple[pd.DataFrame, pd.DataFrame]
    ids: np.ndarray | None


def read_pair(
    values: flags.FlagValues, paths: Sequence[str], ignored: Sequence[str], only: str | None
) -> Pair:
    """The columns of both tables that describe their rows, or else the column `only`."""
    first = read(values, paths[0])
    announce(first)
    skipped = {found for name in ignored if (found := _find(first, name))}
    kept = [first.find(only)] if only else _informative(first, skipped)
    columns = {name: first.schema["columns"][name] for name in kept}
    second = read(values, paths[1], like=first.schema | {"columns": columns})
    announce(second)
    for name in ignored:
        if not (_find(first, name) or _find(second, name)):
            raise ValueError(f"--ignore names {quote(name)}, which neither table has.")
    known = {*first.names, *(_find(second, name) for name in ignored)}
    extra = [name for name in second.names if name not in known and not looks_like_id(name)]
    unmatched = [name for name in extra if second.cells(name).nunique(dropna=False) > 1]
    if unmatched and not only:
        raise ValueError(
            f"{second.source} has {counted(len(unmatched), 'column')} that {first.source} lacks: "
            f"{listing(unmatched, 8)}. Pass --ignore=NAME,... to leave columns out."
        )
    id_column = detect_id(first.frame.drop(columns=kept))
    ids = np.concatenate([_ids(one, id_column) for one in (first, second)]) if id_column else None
    return Pair((first.frame[kept], second.frame[kept]), ids)


def _ids(table: Table, name: str) -> np.ndarray:
    found = _find(table, name)
    return table.written(found).to_numpy() if found else np.full(len(table.frame), "", object)


def held_out_scores(features: np.ndarray, in_component: np.ndarray, seed: int) -> Scores:
    """Scores each row by models that saw neither it nor a copy of it."""
    rng = np.random.default_rng(seed)
    groups, notes = _copies(features, rng)
    fold = _folds(groups, in_component, rng)
    chances = {name: np.empty(len(features)) for name in _models(seed)}
    for train, held_out in _splits(fold, in_component, rng):
        for name, model in _models(seed).items():
            model.fit(features[train], in_component[train])
            chances[name][held_out] = model.predict_proba(features[held_out])[:, 1]
    table = np.stack(list(chances.values()))
    # Weighted like the training rows, in which a large table is thinned.
    sizes = np.bincount(in_component)
    thinning = np.minimum(1, _TRAINING_ROWS * FOLDS / (FOLDS - 1) / sizes)[in_component.astype(int)]
    fits = np.log(np.maximum(np.where(in_component, table, 1 - table), 1e-4)) @ thinning
    weights = softmax(_TEMPERING * fits)
    # Flexible models also find small drifts between two runs, which read as less contamination.
    linear, blend = (roc_auc_score(in_component, one) - 0.5 for one in (table[0], weights @ table))
    if linear >= _GOOD_ENOUGH * blend:
        weights = np.eye(len(weights))[0]
    return Scores(weights @ table, dict(zip(chances, weights, strict=True)), notes)


def _models(seed: int) -> dict[str, Any]:
    return {
        "linear": LogisticRegression(**_PENALTY, max_iter=500),
        "extra_trees": ExtraTreesClassifier(100, min_samples_leaf=5, n_jobs=-1, random_state=seed),
        "boosting": HistGradientBoostingClassifier(
            max_leaf_nodes=12, l2_regularization=10, early_stopping=False, random_state=seed
        ),
    }


def _find(table: Table, name: str) -> str | None:
    try:
        return table.find(name)
    except ValueError:
        return None


def _informative(table: Table, skipped: set[str]) -> list[str]:
    """Ids and tags are judged within one table, since across two they separate them perfectly."""
    kept = []
    for name in (name for name in table.frame if name not in skipped):
        constant = table.frame[name].nunique(dropna=False) < 2
        if reason := "it is constant" if constant else left_out_reason(table.frame[name]):
            say(f"Note: column {quote(name)} of {table.source} was left out: {reason}.")
        else:
            kept.append(name)
    if not kept:
        raise ValueError(f"{table.source} has no column left that describes its rows.")
    return kept


def _copies(features: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list[str]]:
    """A group for each row, shared by its copies.

    Where columns are so coarse that shuffling them repeats as many rows, equal rows are separate
    observations. Grouping those would hide each value from the model that must score it.
    """

    def identities(matrix: np.ndarray) -> np.ndarray:
        return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(matrix), index=False))[0]

    groups, rows = identities(features), len(features)
    repeats = rows - groups.max() - 1
    coarse = repeats and all(len(pd.unique(column)) <= _COARSE_LEVELS for column in features.T)
    if coarse and rows - identities(rng.permuted(features, axis=0)).max() - 1 >= repeats / 2:
        return np.arange(rows), []
    note = (
        f"{repeats / rows:.0%} of the rows repeat another. Equal rows were kept in one fold; if "
        f"they are copies and not separate observations, the interval and bound are too narrow."
    )
    return groups, [note] * bool(repeats > 0.01 * rows)


def _folds(groups: np.ndarray, in_component: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deals whole groups out in turn, alike ones together, so that the folds are balanced."""
    sizes, ones = np.bincount(groups), np.bincount(groups, in_component)
    order = np.lexsort([rng.random(len(sizes)), sizes, ones])
    return (np.argsort(order) % FOLDS)[groups]


def _splits(
    fold: np.ndarray, in_component: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for held_out in (fold == one for one in np.unique(fold)):
        tables = [np.flatnonzero(~held_out & (in_component == side)) for side in (False, True)]
        if not all(map(len, tables)):
            raise ValueError("a table has too few distinct rows to learn a score from.")
        yield np.concatenate([rng.permutation(rows)[:_TRAINING_ROWS] for rows in tables]), held_out
