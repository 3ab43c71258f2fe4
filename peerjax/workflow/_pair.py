"""Reads the two tables of `peerjax kappa`, and matches their columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.features import check_width, column_roles
from peerjax.tables import Table, counted, listing, looks_like_id, quote
from peerjax.workflow._features import detect_id
from peerjax.workflow._options import Options
from peerjax.workflow._reading import announce, read


class Pair(NamedTuple):
    """The two tables' columns in use and, if the first has an id column, every row's id."""

    frames: tuple[pd.DataFrame, pd.DataFrame]
    ids: np.ndarray | None


def read_pair(options: Options, paths: Sequence[str]) -> Pair:
    """The columns of both tables that describe their rows, or else only the `score`."""
    ignored, only = options.ignore, options.score
    first = read(options, paths[0])
    announce(options, first)
    skipped = {found for name in ignored if (found := _find(first, name))}
    kept = [first.find(only)] if only else _informative(options, first, skipped)
    columns = {name: first.schema["columns"][name] for name in kept}
    second = read(options, paths[1], like=first.schema | {"columns": columns})
    announce(options, second)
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


def _find(table: Table, name: str) -> str | None:
    try:
        return table.find(name)
    except ValueError:
        return None


def _informative(options: Options, table: Table, skipped: set[str]) -> list[str]:
    """Ids and tags are judged within one table, since across two they separate them perfectly."""
    kept = []
    frame = table.frame.drop(columns=list(skipped), errors="ignore")
    check_width(frame)
    for name, _, reason in column_roles(frame, text_columns=(), image_columns=()):
        if reason:
            options.note([f"column {quote(name)} of {table.source} was left out: {reason}."])
        else:
            kept.append(name)
    if not kept:
        raise ValueError(f"{table.source} has no column left that describes its rows.")
    return kept
