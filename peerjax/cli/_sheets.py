"""Recheck sheets as files: out with each row's content, and back as a spreadsheet saves them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.cli._rows import row_names
from peerjax.inference.checks import ANSWER, DESIGN, ORDER, locate, read_checks
from peerjax.tables import (
    Labels,
    Table,
    counted,
    listing,
    quote,
    read_labels,
    read_table,
    schema_of,
)

_OWN_COLUMNS = (ANSWER, ORDER, DESIGN)
# What people type for a row that they cannot judge, unless it is one of the classes.
_NO_ANSWER = ("?", "??", "-", "--", "skip", "skipped", "n/a", "#n/a", "na", "nan")


class Answers(NamedTuple):
    """`checked` for `fit`, the labels with any new class appended, and sentences for the user."""

    checked: list[pd.DataFrame]
    labels: Labels
    notes: list[str]


def sheet_rows(
    sheet: pd.DataFrame, table: Table, id_column: str | None, content: Sequence[str]
) -> pd.DataFrame:
    """The sheet with the ids and the `content` columns, as the table spells them."""
    ids = row_names(table, id_column, _OWN_COLUMNS)
    columns: dict[Any, Any] = {ids.name: ids.loc[sheet.index].astype(str), ANSWER: ""}
    for name in content:
        shown = name
        while _key(shown) in map(_key, (*columns, *_OWN_COLUMNS)):
            shown += " (data)"
        columns[shown] = table.written(name, sheet.index)
    return pd.DataFrame(columns, dtype=object).assign(**sheet[[ORDER, DESIGN]])


def read_checked(
    paths: Sequence[str], table: Table, id_column: str | None, labels: Labels, index: pd.Index
) -> Answers:
    """Reads sheets and chosen rows for the labelled rows `index` of `table`."""
    given = pd.Series(labels.codes, table.frame.index).loc[index].to_numpy()
    ids = row_names(table, id_column, _OWN_COLUMNS).loc[index]
    parts, notes = [], []
    for path in paths:
        file = read_table(path, label=ANSWER, like=schema_of([], {}, True))
        notes += [f"{path}: {note}" for note in file.notes]
        part = _own_columns(file, path, ids, id_column)
        labels, part[ANSWER], unsure = _classes(part[ANSWER], labels)
        if unsure:
            notes.append(f"{path}: the answers {listing(unsure)} are taken as skips.")
        notes.append(f"Read {path}: {counted(int(part[ANSWER].notna().sum()), 'answer')}.")
        # A list of chosen rows may be long and mostly blank, and its blank rows say nothing.
        part = part[part[ANSWER].notna() | (part.get(DESIGN, "") != "")]
        part.attrs["source"] = path
        parts.append(part)
    if not any(part[ANSWER].notna().any() for part in parts):
        raise ValueError(f"{', '.join(paths)}: the column {ANSWER} holds no answers yet.")
    names = {str(ids.name): pd.Index(ids), str(index.name): index}
    rows = [locate(part, names[str(part.index.name)], given) for part in parts]
    # Conflicts are looked for here too, where they can be named by the user's ids.
    named = pd.Index(ids) if ids.is_unique else index
    renamed = [part.set_axis(named[one]) for part, one in zip(parts, rows, strict=True)]
    read_checks(renamed, named, labels.values, given)
    checked = [part.set_axis(index[one]) for part, one in zip(parts, rows, strict=True)]
    return Answers(checked, labels, notes)


def _own_columns(file: Table, path: str, ids: pd.Series, id_column: str | None) -> pd.DataFrame:
    """The sheet's own columns as text, indexed by ids or, where those cannot serve, by lines."""
    found = {_key(name): name for name in reversed(file.names)}
    lines = str(ids.index.name)
    choices = [str(ids.name), id_column, f"{id_column}_id", lines]
    if not ids.is_unique or (ids == "").any():
        choices.insert(0, lines)
    if (name := next((one for one in choices if one and _key(one) in found), None)) is None:
        raise ValueError(
            f"{path}: it has no column {quote(ids.name)} to name the rows by, only "
            f"{listing(file.names)}. Is it from another table?"
        )
    columns = {own: file.written(found[_key(own)]) for own in _OWN_COLUMNS if _key(own) in found}
    names = pd.Index(file.written(found[_key(name)]), name=lines if name == lines else ids.name)
    return pd.DataFrame(columns).set_axis(names)


def _key(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).casefold())) or str(name)


def _classes(typed: pd.Series, labels: Labels) -> tuple[Labels, np.ndarray, list[str]]:
    """The labels with any new class, each answer in their values or None, and the non-answers."""
    values: dict[str, Any] = {"": None}
    unsure = []
    for text in typed[typed != ""].unique():
        # A saved sheet has an apostrophe before a label that looks like a formula.
        codes = [labels.find(text), labels.find(text.removeprefix("'"))]
        if (code := next((one for one in codes if one is not None), None)) is None:
            new = read_labels(pd.Series([text]), missing=_NO_ANSWER)
            if not new.names:
                unsure.append(text)
                values[text] = None
                continue
            code, labels = len(labels.names), _with_class(labels, new)
        values[text] = labels.values.tolist()[code]
    return labels, np.array([values[text] for text in typed], object), unsure


def _with_class(labels: Labels, new: Labels) -> Labels:
    if labels.values.dtype == new.values.dtype:
        values = np.concatenate([labels.values, new.values])
    else:
        values = np.array([*labels.values.tolist(), *new.names], object)
    return labels._replace(names=[*labels.names, *new.names], values=values)
