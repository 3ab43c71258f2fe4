"""Reads a frame's strings, times and durations as the command reads the same columns of a file.

A column of the `category` type is taken as it is, and so are numbers and dates.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from peerjax.features._roles import Names, as_names, column_names, is_number
from peerjax.tables import convert_frame

Readings = dict[str, dict[str, Any]]
_EXACT_INTEGERS = 2**53


def read_columns(
    frame: pd.DataFrame, text_columns: Names, image_columns: Names
) -> tuple[pd.DataFrame, Readings, list[str]]:
    """The frame with such columns converted, how each was read, and notes."""
    apart = {*as_names(text_columns), *as_names(image_columns)}
    positions = {
        name: at
        for at, (name, dtype) in enumerate(zip(column_names(frame), frame.dtypes, strict=True))
        if dtype.kind != "f" and name not in apart and _needs_reading(frame.iloc[:, at])
    }
    return _converted(frame, positions, {})


def read_again(
    frame: pd.DataFrame, readings: Readings, numbers: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Converts as in training. Durations are seconds, as they are in a file."""
    dtypes = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    like = {name: {"kind": "number"} for name in numbers if dtypes[name].kind == "m"} | readings
    positions = {name: frame.columns.get_loc(name) for name in like if dtypes[name].kind != "M"}
    table, _, notes = _converted(frame, positions, like)
    return table, notes


def _needs_reading(column: pd.Series) -> bool:
    if column.dtype.kind in "iu":
        return bool((column.abs() > _EXACT_INTEGERS).any())
    is_text = column.dtype == object or isinstance(column.dtype, pd.StringDtype | pd.ArrowDtype)
    return column.dtype.kind == "m" or (is_text and not is_number(column))


def _converted(
    frame: pd.DataFrame, positions: dict[str, int], like: Readings
) -> tuple[pd.DataFrame, Readings, list[str]]:
    if not positions:
        return frame, {}, []
    chosen = frame.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
    values, readings, notes = convert_frame(chosen, like)
    table = frame.copy(deep=False)
    for name, at in positions.items():
        table.isetitem(at, values[name])
    return table, readings, notes
