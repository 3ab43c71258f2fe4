"""The labels that `peerjax fit` is given: one column of them, or several annotators' votes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags

from peerjax.classifier import as_votes, vote_columns
from peerjax.cli._reading import read
from peerjax.cli._rows import detect_id
from peerjax.cli._votes import check_item_features, read_votes
from peerjax.criteria import TWO_CLASS_CRITERIA
from peerjax.inference.limits import MAX_CLASSES
from peerjax.pool.limits import MIN_ROWS
from peerjax.tables import (
    Labels,
    Table,
    counted,
    is_continuous,
    listing,
    places,
    quote,
    read_labels,
    schema_of,
)


class Given(NamedTuple):
    """`labels.codes` is -1 for a row that is left out, or is only a further vote on an item.

    Attributes:
        votes: `item`, `annotator` and `label`, if there are annotators.
        id_column: The column that names the rows or items, if it is known by now.
        blanks: How many rows have no label.
    """

    labels: Labels
    votes: pd.DataFrame | None
    id_column: str | None
    blanks: int
    notes: list[str]

    def of(self, table: Table, rows: pd.Index) -> np.ndarray | pd.DataFrame:
        """The `y` for a fit on `rows`."""
        if self.votes is None:
            return self.labels.values[self.labels.codes[table.frame.index.get_indexer(rows)]]
        return self.votes[self.votes["item"].isin(rows)]

    def as_fitted(self, table: Table, frame: pd.DataFrame) -> Labels:
        """The labels that a sheet was drawn for. With votes, those are their consensus."""
        if self.votes is None or not (cast := as_votes(self.of(table, frame.index), frame)):
            return self.labels
        codes = np.full(len(table.frame), -1)
        classes = pd.Index(self.labels.values).get_indexer(cast.labels.classes)
        codes[table.frame.index.get_indexer(frame.index)] = classes[cast.labels.codes]
        return self.labels._replace(codes=codes)


def label_names(values: flags.FlagValues, path: str) -> list[str]:
    return [name for typed in values.label for name in _split(values, path, typed)]


def _split(values: flags.FlagValues, path: str, typed: str) -> list[str]:
    """The columns in one `--label`: several between commas, unless a column has that whole name."""
    parts = [part.strip() for part in typed.split(",") if part.strip()]
    if "," not in typed or not parts or path == "-":  # Standard input can be read only once.
        return [typed]
    header = read(values, path, like=schema_of([typed, *parts], {}, True))
    try:
        return [header.find(typed)]
    except ValueError:
        return parts


def read_given(
    table: Table, values: flags.FlagValues, columns: list[str], roles: dict[str, str]
) -> Given:
    """`roles` has the columns that `--id`, `--annotator` and the like name."""
    if columns[1:] or "annotator" in roles:
        return _votes(table, values, columns, roles)
    labels = _labels(table, columns[0], values)
    blank = table.frame.index[labels.codes < 0]
    note = f"Left out {counted(len(blank), 'row')} with no label ({places(blank.name, blank)})."
    notes = [*labels.notes, *[note] * bool(len(blank))]
    return Given(labels, None, roles.get("id"), len(blank), notes)


def _votes(
    table: Table, values: flags.FlagValues, columns: list[str], roles: dict[str, str]
) -> Given:
    annotator, id_column, notes = roles.get("annotator"), roles.get("id"), []
    frame = table.frame.drop(columns=[name for name in roles.values() if name in table.frame])
    if annotator and not id_column:
        id_column = vote_columns(list(frame)).get("item") or detect_id(frame)
        if id_column:
            notes.append(f"Column {quote(id_column)} names the items; --id names another.")
            frame = frame.drop(columns=id_column)
    cast = read_votes(table, values, columns, annotator, id_column)
    if annotator and id_column:
        notes += check_item_features(table, frame, id_column)
    items = int((cast.labels.codes >= 0).sum())
    if items < MIN_ROWS:
        raise ValueError(
            f"{table.source}: {items} items have a vote, and at least {MIN_ROWS} are needed."
        )
    if blanks := len(table.frame) - (len(cast.votes) if annotator else items):
        notes.append(f"Left out {counted(blanks, 'row')} with no vote.")
    return Given(cast.labels, cast.votes, id_column, blanks, [*cast.notes, *notes])


def _labels(table: Table, name: str, values: flags.FlagValues) -> Labels:
    cells = table.cells(name)
    # Thousands of distinct labels are refused whatever they are, so a few of them will do.
    hopeless = (distinct := cells.nunique()) > 50 * MAX_CLASSES
    labels = read_labels(
        cells.drop_duplicates().iloc[: 10 * MAX_CLASSES] if hopeless else cells,
        missing=values.missing_label,
        match_case=values.match_case,
    )
    rows = int((labels.codes >= 0).sum())
    classes = distinct if hopeless else len(labels.names)
    column, shown = f"the label column {quote(name)}", listing(labels.names, 3)
    if not rows:
        problem = f"{column} is empty"
    elif rows < MIN_ROWS:
        problem = f"too few rows: {rows} have a label, and at least {MIN_ROWS} are needed"
    elif classes == 1:
        problem = f"{column} has only one class, {shown}; at least two are needed"
    elif is_continuous(labels) and name not in map(table.find, values.text):
        problem = (
            f"{column} looks continuous ({shown}); peerjax needs classes, so bin the values, "
            "choose another --label, or name the column in --text if each value is a class"
        )
    elif classes > MAX_CLASSES:
        problem = f"{column} has {classes:,} classes, and the limit is {MAX_CLASSES:,}; merge some"
    elif classes > rows / 2:
        problem = (
            f"{column} has {classes} classes in {rows} rows ({shown}), too few rows for each; "
            "choose another --label"
        )
    else:
        return labels
    raise ValueError(f"{table.source}: {problem}.")


def check_criterion(criterion: str, labels: Labels) -> None:
    if criterion in TWO_CLASS_CRITERIA and len(labels.names) != 2:
        raise ValueError(
            f"--criterion={criterion} needs 2 classes, found {len(labels.names)} "
            f"({listing(labels.names, 3)}); choose accuracy, balanced or minmax."
        )


def trusted_label(labels: Labels, typed: str | None) -> Any:
    if typed is None:
        return None
    if (code := labels.find(typed)) is None:
        known = listing(labels.names, 12)
        raise ValueError(f"--trusted_label={quote(typed)} is not a class; choose from {known}.")
    return labels.values.tolist()[code]
