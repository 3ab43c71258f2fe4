"""In a cleaned table of votes, the advice and the votes repeat each other. Neither is a feature."""

import re
from collections.abc import Sequence
from pathlib import Path

from peerjax.files import peek_json
from peerjax.tables import Labels, Table, listing
from peerjax.workflow._cleaned import ADVICE, AGAIN


def cleaned_votes(table: Table) -> tuple[list[str], list[str]]:
    """The column of advice and those behind it, if the table still lies where a run wrote it."""
    path = Path(table.source)
    summary = peek_json(path.parent / "summary.json")
    files, last = summary.get("files"), table.names[-1]
    if not isinstance(files, dict) or files.get("cleaned") != path.name or not _is_advice(last):
        return [], []
    votes = [*summary.get("label_columns", ()), summary.get("annotator_column")]
    return ([], []) if last in votes else ([last], [one for one in votes if one in table.names])


def advice_columns(table: Table, votes: Labels) -> list[str]:
    """Those that seem to hold a consensus of the `votes`."""
    named = [name for name in table.frame if _is_advice(name)]
    return [one for one in named if one in cleaned_votes(table)[0] or _holds(table, one, votes)]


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
