"""Finds a model's predictions among a table's columns."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from peerjax.tables import Labels, Table, columns_from, listing, places, quote
from peerjax.workflow._features import check_finite
from peerjax.workflow._options import UsageError


def model_columns(
    table: Table, typed_groups: Sequence[str], labels: Sequence[str]
) -> dict[str, list[str]]:
    """Each model's name, and its one column or those that start with its prefix."""
    models = {}
    for group in typed_groups:
        for typed in [group] if group in table.names else filter(None, group.split(",")):
            if not typed.endswith("*") or typed in table.names:
                models[table.find(typed)] = [table.find(typed)]
            elif found := columns_from(typed[:-1], table.names):
                models[typed] = found
            else:
                raise ValueError(f"{table.source}: no column starts with {quote(typed[:-1])}.")
    if both := [name for own in models.values() for name in own if name in labels]:
        raise UsageError(f"the labels and the predictions both name the column {quote(both[0])}")
    return models


def predicted(
    table: Table, labels: Labels, index: pd.Index, model: str, columns: list[str]
) -> pd.Series | pd.DataFrame:
    """One model's scores, or its classes in the labels' own values."""

    def spelt(text: str) -> Any:
        code = labels.find(text)
        return text if code is None else labels.values.tolist()[code]

    def is_number(name: str) -> bool:
        return name in table.frame and table.frame[name].dtype.kind == "f"

    for name in columns:
        cells = table.frame[name] if is_number(name) else table.written(name).replace("", np.nan)
        if is_number(name):
            check_finite(table, table.frame.loc[index, [name]])
        if blank := index[cells.loc[index].isna()].tolist():
            raise ValueError(
                f"{table.source}: column {quote(name)} has no prediction on "
                f"{places(index.name, blank)}; fill in or remove such rows."
            )
    if len(columns) > 1:
        if text := [name for name in columns if not is_number(name)]:
            raise ValueError(
                f"{table.source}: {quote(model)} needs numbers, unlike {listing(text)}."
            )
        classes = [spelt(name[len(model.removesuffix("*")) :]) for name in columns]
        return table.frame.loc[index, columns].set_axis(pd.Index(classes, dtype=object), axis=1)
    written = table.written(columns[0]).loc[index]
    texts = written.unique()
    if is_number(columns[0]) and (
        len(texts) > 2 * len(labels.names) or any(labels.find(text) is None for text in texts)
    ):
        return table.frame.loc[index, columns[0]]
    return written.map({text: spelt(text) for text in texts})


def probabilities(
    table: Table, labels: Labels, index: pd.Index, columns: list[str]
) -> pd.Series | pd.DataFrame:
    """One model's chances, in columns that are named by the classes after a shared start."""
    starts = (columns[0][: mark.end()] for mark in re.finditer(r"^|[\W_]", columns[0]))
    start = max((one for one in starts if all(name.startswith(one) for name in columns)), key=len)
    found = predicted(table, labels, index, f"{start}*", columns)
    if columns[1:] and not found.columns.isin(labels.values).any():
        raise ValueError(
            f"{table.source}: the columns {listing(columns, 3)} must be named by the classes, as "
            f"{quote(f'p_{labels.names[0]}')} is."
        )
    return found
