"""Splits a table into what `peerjax fit` trains on, and refuses what cannot be trained on."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

from peerjax.cli._reading import read
from peerjax.cli._rows import check_finite, detect_id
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
)


@dataclasses.dataclass(frozen=True)
class Training:
    """The rows that have a label. `codes` index the classes in `labels`."""

    table: Table
    label_column: str
    id_column: str | None
    features: pd.DataFrame
    labels: Labels
    codes: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    trusted: int | None
    notes: list[str]

    def schema(self, used: list[str]) -> dict[str, Any]:
        """How to read a later file, of which only the columns in `used` are required."""
        schema = self.table.schema
        return schema | {
            "aside": [name for name in schema["names"] if name not in self.features],
            "columns": {name: schema["columns"][name] for name in used},
        }


def prepare(values: flags.FlagValues, path: str) -> Training:
    roles = {role: str(values[role].value) for role in ("id", "group") if values[role].value}
    table = read(values, path, label=values.label, aside=[*roles.values(), *values.ignore])
    label = table.find(values.label)
    roles = {role: table.find(name) for role, name in roles.items()}
    if values.weight:
        roles["weight"] = table.find(values.weight)
    for role, name in roles.items():
        if name == label:
            raise flags.Error(f"--label and --{role} both name the column {quote(name)}")

    labels = _labels(table, label, values)
    labelled = labels.codes >= 0
    notes = list(labels.notes)
    if blank := table.frame.index[~labelled].tolist():
        notes.append(
            f"Left out {counted(len(blank), 'row')} with no label "
            f"({places(table.frame.index.name, blank)})."
        )
    features = table.frame.drop(columns=[name for name in roles.values() if name in table.frame])
    features = features if labelled.all() else features[labelled]
    check_finite(table, features)
    id_column = roles.get("id") or detect_id(features)
    if id_column and "id" not in roles:
        repeats = "group" not in roles and features[id_column].dropna().duplicated().any()
        features = features.drop(columns=id_column)
        notes.append(
            f"Column {quote(id_column)} is taken as the id; --id names another."
            + " Its values repeat; --group holds such rows out together." * bool(repeats)
        )
    if features.columns.empty:
        raise ValueError(
            f"{table.source}: it has no column to learn from besides {listing(table.names)}; "
            "add features, or check the --separator."
        )
    return Training(
        table=table,
        label_column=label,
        id_column=id_column,
        features=features,
        labels=labels,
        codes=labels.codes[labelled],
        weights=_weights(table, roles["weight"], labelled) if "weight" in roles else None,
        groups=_groups(table, roles["group"])[labelled] if "group" in roles else None,
        trusted=_trusted(labels, values.trusted_label),
        notes=notes,
    )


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
        problem = f"{column} has {classes:,} classes, and the limit is {MAX_CLASSES}; merge some"
    elif classes > rows / 2:
        problem = (
            f"{column} has {classes} classes in {rows} rows ({shown}), too few rows for each; "
            "choose another --label"
        )
    else:
        return labels
    raise ValueError(f"{table.source}: {problem}.")


def _weights(table: Table, name: str, labelled: np.ndarray) -> np.ndarray:
    if name not in table.frame:
        raise flags.Error(f"--weight names the column {quote(name)}, which has another role")
    column = table.frame[name][labelled]
    weights = column.to_numpy() if column.dtype.kind == "f" else np.full(len(column), np.nan)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        line = column.index[bad.argmax()]
        raise ValueError(
            f"{table.source}: the weight on {column.index.name} {line} is "
            f"{quote(table.written(name)[line])}; column {quote(name)} needs numbers from 0 up."
        )
    return weights


def _groups(table: Table, name: str) -> np.ndarray:
    """A code for each group. A row with a blank is a group of its own."""
    names = table.written(name).str.casefold()
    return np.where(names == "", -1 - np.arange(len(names)), pd.factorize(names)[0])


def _trusted(labels: Labels, typed: str | None) -> int | None:
    if typed is None:
        return None
    if (code := labels.find(typed)) is None:
        known = listing(labels.names, 12)
        raise ValueError(f"--trusted_label={quote(typed)} is not a class; choose from {known}.")
    return code
