"""Finds what would let a model learn the wrong labels too: a column made from them, or an id."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.evidence import as_groups
from peerjax.features import Columns, Encoded, Encoder, Settings
from peerjax.inference import Labels, count_patterns
from peerjax.pool import blas_threads, draw_sample, quick_scores
from peerjax.pool.leaks._consensus import find_votes
from peerjax.pool.leaks._foretelling import EXACT, SEED, forecast
from peerjax.pool.leaks._suspects import Suspect, Verdict, judge
from peerjax.tables import listing, looks_like_id, quote

REASON = "it gives the labels away, unless you keep it with keep_columns (--keep)"
# These many rows show a leak, and cost little beside the fit.
_ROWS = 2000
# A suspect misses at most this share of what chance would, as if it were wrong on one row in nine.
_SUSPECT = 0.4
# With fewer distinct rows than this, the other columns cannot be more sure of some than of others.
_FEWEST_PATTERNS = 30
# A suspect with this many values, none on over this share of the rows, names patients or the like.
_MANY_VALUES, _LARGEST_ENTITY = 20, 0.15
# An id groups the rows if it has this many values, and this share of the rows repeats one.
_FEWEST_GROUPS, _LEAST_REPEATS = 10, 0.02


class Leaks(NamedTuple):
    """The columns to leave out, and one of them whose rows belong together."""

    columns: list[str]
    groups: pd.Series | None


def repeats_as_group(ids: pd.Series) -> bool:
    """Whether rows share their id, as a patient's visits do."""
    distinct = ids.nunique()
    return distinct >= _FEWEST_GROUPS and ids.count() - distinct > _LEAST_REPEATS * len(ids)


def find_groups(columns: Columns, labels: Labels) -> pd.Series | None:
    """Of the ids that repeat, in the columns or the index, the one that agrees most in labels."""
    table, index = columns.table, columns.table.index
    ids = [table[one.name] for one in columns.roles if one.role == "id"]
    ids += [index.to_series()] if looks_like_id(str(index.name)) else []
    repeating = filter(repeats_as_group, ids)
    return min(repeating, key=lambda one: forecast(one, labels.codes).miss, default=None)


def find_leaks(
    columns: Columns,
    settings: Settings,
    kept: Collection[str],
    labels: Labels,
    together: np.ndarray,
) -> Leaks:
    """Judges the columns in use, except those that are `kept`.

    Raises:
        ValueError: A column foretells the labels, and the others cannot tell why; or several
            look like the votes that the labels were made from.
    """
    rng, used = np.random.default_rng(SEED), [one for one in columns.roles if one.used]
    # Rare classes get more than their share of the rows.
    turns = rng.exponential(size=len(together)) * np.sqrt(np.bincount(labels.codes))[labels.codes]
    rows = np.sort(np.argsort(turns)[:_ROWS])
    table, together = columns.table.iloc[rows], together[rows]
    codes = np.unique(labels.codes[rows], return_inverse=True)[1]
    names = [one.name for one in used if one.role not in ("text", "image") and one.name not in kept]
    tried = {name: Suspect.of(table[name], codes, together) for name in names}
    # A copy of the labels is judged below, by itself.
    no_copies = table[[name for name in names if not tried[name].is_copy]]
    if votes := find_votes(no_copies, labels._replace(codes=labels.codes[rows])):
        raise ValueError(
            f"Columns {listing(votes)} look like the votes that the labels were made from. If they "
            "are, leave them out (--ignore), or give them as the labels (--label): as features, "
            "they hide the wrong labels. If not, name them in keep_columns (--keep)."
        )
    suspects = {name: one for name, one in tried.items() if one.seen.miss <= _SUSPECT}
    if not suspects:
        return Leaks([], None)
    misses = {name: one.seen.miss for name, one in suspects.items()}
    grouping = min(
        filter(lambda name: _names_entities(suspects[name]), misses),
        key=misses.__getitem__,
        default=None,
    )
    groups = together if grouping is None else as_groups(table[grouping], len(table))

    def verdicts(names: list[str]) -> dict[str, Verdict]:
        if len(names) == len(used):
            return {name: judge(suspects[name], None, False) for name in names}
        others = columns._replace(table=table).without(names, REASON)
        features = Encoder.of_columns(others, settings)[1]
        scores = _scores(features, codes, groups, rng)
        is_graded = count_patterns(features.dense) >= _FEWEST_PATTERNS
        return {name: judge(suspects[name], scores, is_graded) for name in names}

    # The best suspects go first, so that weaker ones, which may be honest, can speak against them.
    first = verdicts([name for name in misses if misses[name] <= 2 * min(misses.values()) + EXACT])
    every = first if len(first) == len(suspects) else verdicts(list(suspects))
    found = [name for name in suspects if Verdict.LEAK in (first.get(name), every[name])]
    if doubtful := [n for n, one in first.items() if one is Verdict.DOUBTFUL and n not in found]:
        raise ValueError(
            f"Column {listing(doubtful, 3)} foretells the labels, and the other columns cannot "
            "tell whether it was made from them. If it was, leave it out (--ignore): with it, no "
            f"wrong label can be found. If not, name {quote(doubtful[0])} in keep_columns (--keep)."
            + " If it names patients or the like, make it the groups (--group)."
            * (grouping in doubtful)
        )
    return Leaks(found, columns.table[grouping] if grouping in found else None)


def _names_entities(suspect: Suspect) -> bool:
    shares = suspect.column.value_counts(normalize=True)
    is_many = len(shares) >= max(_MANY_VALUES, 3 * len(suspect.merged))
    return suspect.seen.by_value and is_many and shares.iloc[0] <= _LARGEST_ENTITY


def _scores(
    features: Encoded, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`[rows, classes]`, held out."""
    groups_or_none = groups if len(np.unique(groups)) > 1 else None
    sample = draw_sample(features, labels, np.ones(len(labels)), groups_or_none, rng)[1]
    with blas_threads(sample):
        scores = quick_scores(sample, rng)
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
