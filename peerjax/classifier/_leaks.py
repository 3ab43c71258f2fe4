"""Finds what would let a model learn the wrong labels too: a column made from them, or an id.

A column that foretells the labels is only a suspect, since a strong feature on clean labels does
that as well. So the other columns audit the labels alone. Where they are sure that a label is
wrong, an honest column sides with them, and one that was made from the labels sides with the label.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.classifier._foretelling import EXACT, Forecast, forecast
from peerjax.classifier._inputs import as_groups
from peerjax.features import Columns, Encoded, Encoder, Settings
from peerjax.inference import Known, Labels, Noise, count_patterns, fit_noise, label_issues
from peerjax.inference.limits import RARE_ROWS
from peerjax.pool import blas_threads, draw_sample, quick_scores
from peerjax.tables import listing, quote

REASON = "it gives the labels away, unless you keep it with keep_columns (--keep)"
# These many rows show a leak, and cost little beside the fit.
_ROWS = 2000
# A suspect misses at most this share of what chance would, as if it were wrong on one row in nine.
_SUSPECT = 0.4
# A leak sides with the label on this share of the disputed rows, which must be at least this many.
_SIDING, _FEWEST_DISPUTED = 0.7, 4
# The other columns must find this many times more wrong labels than the suspect leaves room for.
_FAR_BETTER = 1.5
# A lower end above this shows wrong labels that overlap cannot explain.
_PROVEN_NOISE = 0.01
# Under overlap alone, fewer of the labels than this are flagged.
_MANY_FLAGGED = 0.04
# A suspect with this many values names patients or the like, whose rows are held out together.
_MANY_VALUES = 20
# An id groups the rows if it has this many values, and this share of the rows repeats one.
_FEWEST_GROUPS, _LEAST_REPEATS = 10, 0.02


class Leaks(NamedTuple):
    """The columns to leave out, and one of them whose rows belong together."""

    columns: list[str]
    groups: str | None


class _Audit(NamedTuple):
    noise: Noise
    flagged: np.ndarray
    alternative: np.ndarray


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
        ValueError: A column fixes the labels exactly, and the others cannot tell why.
    """
    rng, used = np.random.default_rng(0), [one for one in columns.roles if one.used]
    # Rare classes get more than their share of the rows.
    turns = rng.exponential(size=len(together)) * np.sqrt(np.bincount(labels.codes))[labels.codes]
    rows = np.sort(np.argsort(turns)[:_ROWS])
    table, together = columns.table.iloc[rows], together[rows]
    present, codes = np.unique(labels.codes[rows], return_inverse=True)
    labels = Labels(labels.classes[present], codes)
    names = [one.name for one in used if one.role not in ("text", "image") and one.name not in kept]
    forecasts = {name: forecast(table[name], codes, together) for name in names}
    suspects = {name: one for name, one in forecasts.items() if one.miss <= _SUSPECT}
    if not suspects:
        return Leaks([], None)
    sizes = {name: table[name].nunique() for name in suspects if suspects[name].by_value}
    entities = [name for name in sizes if sizes[name] >= max(_MANY_VALUES, 3 * len(present))]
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
        audit = _audit(Encoder.of_columns(others, settings)[1], labels, groups, rng)
        verdicts = {name: _leaks(table[name], suspects[name], codes, audit) for name in tried}
        found += [name for name in tried if verdicts[name] and name not in found]
        doubtful = doubtful if tried != tuple(first) else [n for n in tried if verdicts[n] is None]
    if doubtful := [name for name in doubtful if name not in found]:
        raise ValueError(
            f"Column {listing(doubtful, 3)} foretells every label, and the other columns cannot "
            "tell whether it was made from them. If it was, leave it out (--ignore): with it, no "
            f"wrong label can be found. If not, name {quote(doubtful[0])} in keep_columns (--keep)."
        )
    return Leaks(found, grouping if grouping in found else None)


def _audit(
    features: Encoded, labels: Labels, groups: np.ndarray, rng: np.random.Generator
) -> _Audit:
    codes = labels.codes
    groups_or_none = groups if len(np.unique(groups)) > 1 else None
    sample = draw_sample(features, codes, np.ones(len(codes)), groups_or_none, rng)[1]
    with blas_threads(sample):
        scores = quick_scores(sample, rng)
    evidence, patterns = sample.distinct, count_patterns(features.dense)
    fit = fit_noise(scores[evidence], codes[evidence], sample.classes, Known(), patterns)
    numbered = Labels(np.arange(sample.classes), codes)
    issues = label_issues(fit.link(scores), numbered, fit.noise, pd.RangeIndex(len(codes)))
    return _Audit(fit.noise, issues["flagged"].to_numpy(), issues["alternative_label"].to_numpy())


def _leaks(column: pd.Series, seen: Forecast, labels: np.ndarray, audit: _Audit) -> bool | None:
    """Whether a suspect was made from the labels, or `None` if that is likely but not shown."""
    disputed = audit.flagged & ((labels == seen.of) | (audit.alternative == seen.of))
    sides = seen.agreement(labels, disputed)
    is_siding = len(sides) >= _FEWEST_DISPUTED and sides.mean() >= _SIDING
    share, lower, _ = audit.noise.wrong_share
    # A guess is wrong if the column errs on either of two rows.
    room = np.mean(~seen.agreement(labels, np.ones(len(labels), bool))) / 2
    if is_siding and lower > _PROVEN_NOISE and share > _FAR_BETTER * room:
        return True
    if not (seen.fixes_class or (seen.is_exact and _is_counter(column))):
        return False
    is_copy = seen.by_value and _is_recoding(column, labels)
    if audit.noise.status == "no_signal":
        return None if is_copy else False
    if is_copy or not seen.by_value:
        return is_siding or audit.noise.status == "overlap"
    return None if is_siding and audit.flagged.mean() > _MANY_FLAGGED else False


def _is_recoding(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether each class has one value of its own, but for a few stray cells."""
    return bool(
        (column.value_counts() >= RARE_ROWS).sum() == (np.bincount(labels) >= RARE_ROWS).sum()
    )


def _is_counter(column: pd.Series) -> bool:
    """Whether it is whole numbers or dates that follow the order of the rows."""
    filled = column.dropna()
    is_whole = column.dtype.kind == "M" or bool((filled % 1 == 0).all())
    return is_whole and (filled.is_monotonic_increasing or filled.is_monotonic_decreasing)
