"""The labels in a table: one column of them, or several annotators' votes."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.criteria import positive_by_names
from peerjax.evidence import Evidence, confidence_note, read_evidence, vote_columns
from peerjax.pool.limits import MIN_ROWS
from peerjax.tables import (
    LABEL_COLUMN,
    Labels,
    Table,
    counted,
    listing,
    quote,
    read_labels,
    schema_of,
)
from peerjax.workflow._classes import named_class, read_classes
from peerjax.workflow._features import detect_id
from peerjax.workflow._options import Options
from peerjax.workflow._reading import read
from peerjax.workflow._stated import order_of, stated_columns
from peerjax.workflow._votes import check_item_features, read_votes


class Given(NamedTuple):
    """A table's labels.

    Attributes:
        votes: `item`, `annotator` and `label`, if there are annotators.
        rows: The rows to audit: all, or else each item's first vote.
        id_column: The column that names the rows or items, if it is known by now.
        stated: By column of labels, the one with their confidences.
        items: For each row of the table, the one of `rows` with its item, if they may differ.
    """

    labels: Labels
    votes: pd.DataFrame | None
    rows: pd.Index
    id_column: str | None
    notes: list[str]
    stated: dict[str, str]
    items: pd.Series | None = None

    def relabelled(self, table: Table, spelt: pd.Series, match_case: bool | None) -> "Given":
        """As if some of the table's rows, which hold one label each, had those in `spelt`."""
        index = table.frame.index
        cells = pd.Series(np.array([*self.labels.names, ""], object)[self.labels.codes], index)
        cells.loc[spelt.index] = spelt
        labels, votes = (
            read_labels(cells, keep=cells.unique().tolist(), match_case=match_case),
            self.votes,
        )
        if votes is not None:
            votes = votes.assign(label=labels.of(labels.codes[index.get_indexer(votes["item"])]))
        return self._replace(labels=labels, votes=votes)

    def evidence(
        self, table: Table, options: Options, frame: pd.DataFrame, id_column: str | None
    ) -> Evidence:
        """On the rows of `frame`, with the file's own ids and spellings."""
        rows, confidence = frame.index, None
        if self.votes is None:
            said = self.labels.of(self.labels.codes[table.frame.index.get_indexer(rows)])
            confidence = next((table.written(name, rows) for name in self.stated.values()), None)
        else:
            said = self.votes[self.votes["item"].isin(rows)]
            confidence = said["confidence"] if self.stated else None
        found = read_evidence(
            said, frame, confidence=confidence, ordered=order_of(options, self.labels)
        )
        codes = pd.Index(self.labels.values).get_indexer(found.labels.classes)
        return dataclasses.replace(
            found,
            ids=None if id_column is None else pd.Index(table.written(id_column).loc[rows]),
            spellings=[self.labels.names[code] for code in codes],
            notes=[*self.notes, *confidence_note(self.stated), *found.notes],
        )


def label_names(options: Options, path: str) -> list[str]:
    """None at all leaves it to the file's format."""
    typed = [*filter(None, options.label)] or [LABEL_COLUMN] * Path(path).is_dir()
    return [name for one in typed for name in _split(options, path, one)]


def _split(options: Options, path: str, typed: str) -> list[str]:
    """The columns in one `--label`: several between commas, unless a column has that whole name."""
    parts = [part.strip() for part in typed.split(",") if part.strip()]
    if "," not in typed or not parts or path == "-":  # Standard input can be read only once.
        return [typed]
    header = read(options, path, like=schema_of([typed, *parts], {}, True))
    try:
        return [header.find(typed)]
    except ValueError:
        return parts


def read_given(table: Table, options: Options, columns: list[str], roles: dict[str, str]) -> Given:
    """`roles` has the columns that `--id`, `--annotator` and the like name."""
    stated = stated_columns(table, options, columns, "annotator" in roles)
    if columns[1:] or "annotator" in roles:
        return _votes(table, options, columns, roles, stated)
    labels = _labels(table, columns[0], options)
    return Given(labels, None, table.frame.index, roles.get("id"), labels.notes, stated)


def _votes(
    table: Table,
    options: Options,
    columns: list[str],
    roles: dict[str, str],
    stated: dict[str, str],
) -> Given:
    annotator, id_column, notes = roles.get("annotator"), roles.get("id"), []
    frame = table.frame.drop(columns=[*roles.values(), *stated.values()], errors="ignore")
    if annotator and not id_column:
        id_column = vote_columns(list(frame)).get("item") or detect_id(frame)
        if id_column:
            notes.append(f"Column {quote(id_column)} names the items; --id names another.")
            frame = frame.drop(columns=id_column)
    cast = read_votes(table, options, columns, stated, annotator, id_column)
    if annotator and cast.ids is not None:
        notes += check_item_features(table, frame, cast.ids)
    items = int((cast.labels.codes >= 0).sum())
    if items < MIN_ROWS:
        raise ValueError(
            f"{table.source}: {items} items have a vote, and at least {MIN_ROWS} are needed."
        )
    if annotator and (blanks := len(table.frame) - len(cast.votes)):
        notes.append(f"Left out {counted(blanks, 'row')} with no vote.")
    rows = table.frame.index[cast.labels.codes >= 0] if annotator else table.frame.index
    first = None
    if annotator and cast.ids is not None:
        named = cast.ids[rows][cast.ids[rows] != ""]
        first = cast.ids.map(pd.Series(named.index, named)).fillna(rows.to_series()).dropna()
    return Given(cast.labels, cast.votes, rows, id_column, [*cast.notes, *notes], stated, first)


def _labels(table: Table, name: str, options: Options) -> Labels:
    labels = read_classes(table, options, [name])
    rows, classes = int((labels.codes >= 0).sum()), len(labels.names)
    if rows < MIN_ROWS:
        problem = f"too few rows: {rows} have a label, and at least {MIN_ROWS} are needed"
    elif classes > rows / 2:
        problem = (
            f"the label column {quote(name)} has {classes} classes in {rows} rows "
            f"({listing(labels.names, 3)}), too few rows for each; choose another --label"
        )
    else:
        return labels
    raise ValueError(f"{table.source}: {problem}.")


def positive_class(options: Options, labels: Labels) -> Any:
    """The class that the criterion looks for, if it is one that does."""
    if not options.seeks_a_class:
        return None
    if len(labels.names) != 2:
        raise ValueError(
            f"--criterion={options.criterion} needs 2 classes, found {len(labels.names)} "
            f"({listing(labels.names, 3)}); choose accuracy, balanced or minmax."
        )
    if options.positive is not None:
        return named_class(options, "positive", labels)
    if (code := positive_by_names(labels.names)) is None:
        raise ValueError(
            f"--criterion={options.criterion} needs to know which of {listing(labels.names)} is to "
            "be found; pass --positive=LABEL."
        )
    return labels.values.tolist()[code]
