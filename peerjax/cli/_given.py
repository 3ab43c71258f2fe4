"""The labels that `peerjax fit` is given: one column of them, or several annotators' votes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags

from peerjax.classifier import as_votes, vote_columns
from peerjax.cli._labels import named_class, read_classes
from peerjax.cli._reading import read
from peerjax.cli._rows import detect_id
from peerjax.cli._votes import check_item_features, read_votes
from peerjax.criteria import TWO_CLASS_CRITERIA, positive_by_names
from peerjax.pool.limits import MIN_ROWS
from peerjax.tables import (
    Labels,
    Table,
    counted,
    listing,
    places,
    quote,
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

    def of(self, table: Table, rows: pd.Index) -> pd.Categorical | pd.DataFrame:
        """The `y` for a fit on `rows`."""
        if self.votes is None:
            return self.labels.of(self.labels.codes[table.frame.index.get_indexer(rows)])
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
    if annotator and cast.ids is not None:
        notes += check_item_features(table, frame, cast.ids)
    items = int((cast.labels.codes >= 0).sum())
    if items < MIN_ROWS:
        raise ValueError(
            f"{table.source}: {items} items have a vote, and at least {MIN_ROWS} are needed."
        )
    if blanks := len(table.frame) - (len(cast.votes) if annotator else items):
        notes.append(f"Left out {counted(blanks, 'row')} with no vote.")
    return Given(cast.labels, cast.votes, id_column, blanks, [*cast.notes, *notes])


def _labels(table: Table, name: str, values: flags.FlagValues) -> Labels:
    labels = read_classes(table, values, [name])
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


def positive_class(values: flags.FlagValues, labels: Labels) -> Any:
    """The class that the criterion looks for, if it is one that does."""
    if values.criterion not in TWO_CLASS_CRITERIA:
        return None
    if len(labels.names) != 2:
        raise ValueError(
            f"--criterion={values.criterion} needs 2 classes, found {len(labels.names)} "
            f"({listing(labels.names, 3)}); choose accuracy, balanced or minmax."
        )
    if values.positive is not None:
        return named_class(values, "positive", labels)
    if (code := positive_by_names(labels.names)) is None:
        raise ValueError(
            f"--criterion={values.criterion} needs to know which of {listing(labels.names)} is to "
            "be found; pass --positive=LABEL."
        )
    return labels.values.tolist()[code]
