"""Finds what would let a model learn the wrong labels too: a column made from them, or an id.

A column that foretells the labels is only a suspect, since a strong feature on clean labels does
that as well. So the other columns rank the rows without it. On clean labels they err mostly where
they are unsure, whereas a wrong label can lie anywhere. Where they are sure and still disagree with
the label, an honest column sides with them, and one made from the labels sides with the label.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.classifier._foretelling import EXACT, SEED, Forecast, forecast
from peerjax.classifier._inputs import as_groups
from peerjax.features import Columns, Encoded, Encoder, Settings
from peerjax.inference import Labels, count_patterns
from peerjax.pool import blas_threads, draw_sample, quick_scores
from peerjax.tables import listing, quote

REASON = "it gives the labels away, unless you keep it with keep_columns (--keep)"
# These many rows show a leak, and cost little beside the fit.
_ROWS = 2000
# A suspect misses at most this share of what chance would, as if it were wrong on one row in nine.
_SUSPECT = 0.4
# A leak sides with the label on this share of the disputed rows, which must be at least this many.
_SIDING, _FEWEST_DISPUTED = 0.7, 4
# Where classes only overlap, errors lie no deeper than this on average, unless they are very many.
_SHALLOW = 0.25
# Real classes have heavier tails than normal ones, and so somewhat deeper errors.
_HEAVY_TAILS = 0.02
# Overlap exceeds that by these many standard errors under once in a thousand, and once in forty.
_PROOF, _DOUBT = 3.1, 2.0
# A leak foretells the labels at least this many times better than the other columns.
_FAR_BETTER = 1.5
# Other columns that miss more than this share of what chance would have nothing to say.
_USELESS = 0.85
# With fewer distinct rows than this, the other columns cannot be more sure of some than of others.
_FEWEST_PATTERNS = 30
# A suspect with this many values, none on over this share of the rows, names patients or the like.
_MANY_VALUES, _LARGEST_ENTITY = 20, 0.15
# An id groups the rows if it has this many values, and this share of the rows repeats one.
_FEWEST_GROUPS, _LEAST_REPEATS = 10, 0.02


class Leaks(NamedTuple):
    """The columns to leave out, and one of them whose rows belong together."""

    columns: list[str]
    groups: str | None


class _Errors(NamedTuple):
    """Where the other columns disagree with the labels about some classes.

    Attributes:
        miss: How often they do, where 1 is by chance.
        depths: For each such row, from 0 at their boundary to 1 where they are most sure.
        siding: For each, whether the suspect agrees with the label, or NaN if it has no guess.
    """

    miss: float
    depths: np.ndarray
    siding: np.ndarray

    @property
    def excess_depth(self) -> float:
        """In standard errors, past what overlap explains. The parabola fits normal classes."""
        overlap = max(_SHALLOW, self.miss * (1 - self.miss / 2) + _HEAVY_TAILS)
        uniform_variance = 1 / 12
        return float(np.sum(self.depths - overlap) / np.sqrt(uniform_variance * len(self.depths)))

    @property
    def are_sided_with(self) -> bool:
        disputed = self.siding[(self.depths > _SHALLOW) & ~np.isnan(self.siding)]
        return len(disputed) >= _FEWEST_DISPUTED and bool(disputed.mean() >= _SIDING)


def repeats_as_group(ids: pd.Series) -> bool:
    """Whether rows share their id, as a patient's visits do."""
    distinct = ids.nunique()
    return distinct >= _FEWEST_GROUPS and ids.count() - distinct > _LEAST_REPEATS * len(ids)


def find_groups(columns: Columns, labels: Labels) -> str | None:
    """Of the ids that repeat, the one whose rows agree most in their labels."""
    table, roles = columns.table, columns.roles
    ids = [one.name for one in roles if one.role == "id" and repeats_as_group(table[one.name])]
    return min(ids, key=lambda name: forecast(table[name], labels.codes).miss, default=None)


def find_leaks(
    columns: Columns,
    settings: Settings,
    kept: Collection[str],
    labels: Labels,
    together: np.ndarray,
) -> Leaks:
    """Judges the columns in use, except those that are `kept`.

    Raises:
        ValueError: A column foretells the labels, and the others cannot tell why.
    """
    rng, used = np.random.default_rng(SEED), [one for one in columns.roles if one.used]
    # Rare classes get more than their share of the rows.
    turns = rng.exponential(size=len(together)) * np.sqrt(np.bincount(labels.codes))[labels.codes]
    rows = np.sort(np.argsort(turns)[:_ROWS])
    table, together = columns.table.iloc[rows], together[rows]
    present, codes = np.unique(labels.codes[rows], return_inverse=True)
    names = [one.name for one in used if one.role not in ("text", "image") and one.name not in kept]
    forecasts = {name: forecast(table[name], codes, together) for name in names}
    suspects = {name: one for name, one in forecasts.items() if one.miss <= _SUSPECT}
    if not suspects:
        return Leaks([], None)
    entities = [
        name
        for name, one in suspects.items()
        if one.by_value and _names_entities(table[name], len(present))
    ]
    grouping = min(entities, key=lambda name: suspects[name].miss, default=None)
    groups = together if grouping is None else as_groups(table[grouping], len(table))

    # The best suspects go first, so that weaker ones, which may be honest, can speak against them.
    best = min(one.miss for one in suspects.values())
    first = [name for name, one in suspects.items() if one.miss <= 2 * best + EXACT]
    found: list[str] = []
    doubtful: list[str] = []
    for tried in dict.fromkeys([tuple(first), tuple(suspects)]):
        if len(tried) == len(used):
            break
        others = columns._replace(table=table).without(tried, REASON)
        features = Encoder.of_columns(others, settings)[1]
        margins = _margins(features, codes, groups, rng)
        is_graded = count_patterns(features.dense) >= _FEWEST_PATTERNS
        verdicts = {
            name: _leaks(table[name], suspects[name], codes, margins, is_graded) for name in tried
        }
        found += [name for name in tried if verdicts[name] and name not in found]
        doubtful = doubtful if tried != tuple(first) else [n for n in tried if verdicts[n] is None]
    if doubtful := [name for name in doubtful if name not in found]:
        raise ValueError(
            f"Column {listing(doubtful, 3)} foretells the labels, and the other columns cannot "
            "tell whether it was made from them. If it was, leave it out (--ignore): with it, no "
            f"wrong label can be found. If not, name {quote(doubtful[0])} in keep_columns (--keep)."
        )
    return Leaks(found, grouping if grouping in found else None)


def _names_entities(column: pd.Series, classes: int) -> bool:
    shares = column.value_counts(normalize=True)
    return len(shares) >= max(_MANY_VALUES, 3 * classes) and shares.iloc[0] <= _LARGEST_ENTITY


def _margins(
    features: Encoded, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`[rows, classes]`: each class's held-out score, less the best of the others."""
    groups_or_none = groups if len(np.unique(groups)) > 1 else None
    sample = draw_sample(features, labels, np.ones(len(labels)), groups_or_none, rng)[1]
    with blas_threads(sample):
        scores = quick_scores(sample, rng)
    scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
    second, best = np.sort(scores, axis=1)[:, -2:, None].transpose(1, 0, 2)
    return scores - np.where(scores == best, second, best)


def _errors(seen: Forecast, labels: np.ndarray, margins: np.ndarray) -> _Errors:
    """For each class that the suspect tells, the rows are ranked and cut in two."""
    told = np.flatnonzero(seen.misses <= 2 * seen.miss + EXACT)
    is_in, is_guessed = labels[:, None] == told, seen.guesses[:, None] == told
    rows, sizes, order = len(labels), is_in.sum(axis=0), (-margins[:, told]).argsort(axis=0)
    cuts = np.array([_best_cut(one) for one in np.take_along_axis(is_in, order, axis=0).T])
    places = order.argsort(axis=0) + 0.5 - cuts
    is_wrong = (places < 0) != is_in
    depths = np.where(places < 0, -places / cuts, places / (rows - cuts))
    erring = is_wrong.any(axis=1)
    siding = np.where(seen.guesses < 0, np.nan, (is_guessed == is_in).all(axis=1))
    return _Errors(
        miss=is_wrong.sum() / np.sum(sizes + cuts - 2 * sizes * cuts / rows),
        depths=depths[erring].mean(axis=1, where=is_wrong[erring]),
        siding=siding[erring],
    )


def _best_cut(is_in: np.ndarray) -> int:
    """The cut with the fewest errors, of those that leave each side half of its rows or more."""
    least, most = (is_in.sum() + 1) // 2, (len(is_in) + is_in.sum()) // 2
    return int(least + np.cumsum(2 * is_in - 1)[least - 1 : most].argmax())


def _leaks(
    column: pd.Series, seen: Forecast, labels: np.ndarray, margins: np.ndarray, is_graded: bool
) -> bool | None:
    """Whether a suspect was made from the labels, or `None` if that is likely but not shown."""
    errors, guessed = _errors(seen, labels, margins), seen.guesses >= 0
    is_exact = np.mean(seen.guesses[guessed] != labels[guessed]) <= EXACT
    is_copy = is_exact and seen.by_value and _is_recoding(column, labels)
    if errors.miss > _USELESS:
        return None if is_copy else False
    if not errors.are_sided_with:
        return False
    can_show = is_graded and errors.miss > _FAR_BETTER * seen.miss
    if can_show and errors.excess_depth > _PROOF:
        return True
    is_disputed = bool(errors.depths.mean() > _SHALLOW)
    if is_copy or (is_exact and not seen.by_value and _is_counter(column)):
        return is_disputed
    # A measurement may repeat too, at its limits, but a code hardly ever occurs just once.
    is_code = is_exact and seen.by_value and _singles(column) <= EXACT
    is_doubtful = errors.excess_depth > _DOUBT or (is_code and is_disputed)
    return None if can_show and is_doubtful else False


def _singles(column: pd.Series) -> float:
    return float((column.value_counts() == 1).sum() / len(column))


def _is_recoding(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether there are only as many values as classes, but for a few stray cells."""
    counts = column.value_counts()
    return bool(counts.iloc[labels.max() + 1 :].sum() <= EXACT * counts.sum())


def _is_counter(column: pd.Series) -> bool:
    """Whether it is whole numbers or dates that follow the order of the rows."""
    filled = column.dropna()
    is_whole = column.dtype.kind == "M" or bool((filled % 1 == 0).all())
    return is_whole and (filled.is_monotonic_increasing or filled.is_monotonic_decreasing)
