"""In a cleaned table of votes, the advice and the votes repeat each other. Neither is a feature."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from peerjax.files import peek_json
from peerjax.report.folder import CLEANED
from peerjax.tables import Labels, Table, listing
from peerjax.workflow._cleaned import ADVICE, AGAIN


class Echoes(NamedTuple):
    """A table's columns of each kind, under their keys in `summary.json`."""

    vote_columns: list[str]
    consensus_columns: list[str]


def known_echoes(table: Table, *runs: Path) -> Echoes:
    """As these earlier `runs` tell, and the one beside the table if that is a cleaned one."""
    path = Path(table.source)
    folders = [*runs, *[path.parent] * path.stem.startswith(CLEANED)]
    summaries = [peek_json(folder / "summary.json") for folder in folders]
    named = ({name for one in summaries for name in one.get(key, ())} for key in Echoes._fields)
    return Echoes(*([name for name in table.names if name in some] for some in named))


def consensus_columns(table: Table, votes: Labels, *runs: Path) -> list[str]:
    """Those that are known to hold a consensus of the `votes`, or seem to."""
    known = known_echoes(table, *runs).consensus_columns
    named = [name for name in table.frame if _is_advice(name)]
    return [one for one in named if one in known or _holds(table, one, votes)]


def left_out(
    table: Table, columns: Sequence[str], keep: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Those of the repeating `columns` that are features and are not to be kept, and a note."""
    kept = set(map(table.find, keep))
    found = [name for name in columns if name in table.frame and name not in kept]
    note = (
        f"Left out {listing(found)}: votes and their consensus repeat each other, so neither is "
        "a feature. --keep learns from a column all the same."
    )
    return found, [note] * bool(found)


def _is_advice(name: str) -> bool:
    return bool(re.fullmatch(f"({AGAIN})*{ADVICE}", name, re.IGNORECASE))


def _holds(table: Table, name: str, labels: Labels) -> bool:
    counts = table.written(name).value_counts().drop("", errors="ignore")
    commonest = counts.head(len(labels.names))
    is_class = [labels.find(text) is not None for text in commonest.index]
    return bool(commonest[is_class].sum() > counts.sum() / 2)
