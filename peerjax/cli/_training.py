"""Splits a table into what `peerjax fit` trains on, and refuses what cannot be trained on."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

from peerjax.classifier import repeats_as_group
from peerjax.cli._given import label_names, positive_class, read_given
from peerjax.cli._labels import named_class
from peerjax.cli._reading import read
from peerjax.cli._rows import Features, choose_features
from peerjax.cli._sheets import read_checked, shown_columns
from peerjax.tables import (
    Labels,
    Table,
    looks_like_id,
    quote,
)


@dataclasses.dataclass(frozen=True)
class Training:
    """The rows that have a label, with the arguments of `PeerClassifier.fit`.

    Attributes:
        labels: The classes, with any new one among the checked answers at the end.
        given: A label for each row of `features.frame`, or a table of votes.
        shown: The columns that `--show` names.
        unlabelled: How many rows have no label.
    """

    table: Table
    label_columns: list[str]
    annotator_column: str | None
    features: Features
    labels: Labels
    given: pd.Categorical | pd.DataFrame
    weights: np.ndarray | None
    groups: np.ndarray | None
    trusted: Any
    positive: Any
    checked: list[pd.DataFrame] | None
    shown: list[str]
    unlabelled: int
    notes: list[str]

    def spell(self, classes: Any) -> np.ndarray:
        """Classes as the model holds them, in the file's own spelling."""
        return np.array(self.labels.names, object)[self._codes(classes)]

    def label_counts(self) -> tuple[list[str], np.ndarray]:
        given = self.given["label"] if isinstance(self.given, pd.DataFrame) else self.given
        return self.labels.names, np.bincount(self._codes(given), minlength=len(self.labels.names))

    def _codes(self, classes: Any) -> np.ndarray:
        return pd.Index(self.labels.values).get_indexer(classes)

    def schema(self, used: list[str]) -> dict[str, Any]:
        """How to read a later file, of which only the columns in `used` are required."""
        schema, texts = self.table.schema, self.features.text_columns + self.features.image_columns
        columns = schema["columns"] | {name: {"kind": "text"} for name in texts}
        return schema | {
            "aside": [name for name in schema["names"] if name not in self.features.frame],
            "columns": {name: columns[name] for name in used},
        }


def prepare(values: flags.FlagValues, path: str) -> Training:
    table, label_columns, roles = _read(values, path)
    given = read_given(table, values, label_columns, roles)
    labels, checked = given.labels, None
    taken = {*roles.values(), given.id_column}
    frame = table.frame.drop(columns=[name for name in table.frame if name in taken])
    frame = frame if (labels.codes >= 0).all() else frame[labels.codes >= 0]
    features = choose_features(values, table, frame, given.id_column)
    notes, rows = [*given.notes, *features.notes], features.frame.index
    labelled = table.frame.index.isin(rows)
    if values.checked:
        drawn_for = given.as_fitted(table, features.frame)
        checked, labels, found = read_checked(values, table, features.id_column, drawn_for, rows)
        notes += found
    groups = _groups(table, roles["group"])[labelled] if "group" in roles else None
    ignored = filter(looks_like_id, map(table.find, values.ignore))
    for name in filter(None, [features.id_column, *ignored]):
        ids = table.written(name)[labelled]
        if groups is None and repeats_as_group(ids.mask(ids == "")):
            groups = _groups(table, name)[labelled]
            notes.append(f"Rows that share a value of {quote(name)} are held out together.")
    declared = None if table.weights is None else table.weights.to_numpy()[labelled]
    return Training(
        table=table,
        label_columns=label_columns,
        annotator_column=roles.get("annotator"),
        features=features,
        labels=labels,
        given=given.of(table, rows),
        weights=_weights(table, roles["weight"], labelled) if "weight" in roles else declared,
        groups=groups,
        trusted=named_class(values, "trusted_label", given.labels),
        positive=positive_class(values, labels),
        checked=checked,
        shown=shown_columns(table, values.show, label_columns),
        unlabelled=given.blanks,
        notes=notes,
    )


def _read(values: flags.FlagValues, path: str) -> tuple[Table, list[str], dict[str, str]]:
    """The table, its label columns, and the column for each other role that a flag names."""
    label, *others = label_names(values, path)
    roles = {role: name for role in ("id", "group", "annotator") if (name := getattr(values, role))}
    table = read(values, path, label=label, aside=[*others, *roles.values(), *values.ignore])
    label_columns = list(dict.fromkeys(map(table.find, [label, *others])))
    roles = {role: table.find(name) for role, name in roles.items()}
    if values.weight:
        roles["weight"] = table.find(values.weight)
    for role, name in roles.items():
        if name in label_columns:
            raise flags.Error(f"--label and --{role} both name the column {quote(name)}")
    if "annotator" in roles and label_columns[1:]:
        raise flags.Error("with --annotator, --label names the one column that holds the votes")
    return table, label_columns, roles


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
