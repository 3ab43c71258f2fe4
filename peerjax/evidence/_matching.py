"""Matches the row names and the answers that come back to those of the table."""

import decimal
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

_NAMED = 5
# A spreadsheet keeps this many digits of a number, and writes zeros for the rest.
_KEPT_DIGITS = 15


def loosely(value: Any) -> Any:
    """What a spreadsheet leaves of a name: a number's value, or text without its case.

    >>> loosely("007") == loosely(7.0), loosely(" Cat") == loosely("CAT"), loosely(True)
    (True, True, 'true')
    """
    text = str(value).strip().replace("'", "")  # An apostrophe keeps text from being a formula.
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        return text.casefold()
    return number if number.is_finite() else text.casefold()


def is_same_name(written: Any, name: Any) -> bool:
    """Whether `written` is `name`, perhaps rounded as a spreadsheet rounds long numbers."""
    first, second = loosely(written), loosely(name)
    if first == second or isinstance(first, str) or isinstance(second, str):
        return bool(first == second)
    if isinstance(written, str) and "e" in written.lower():
        return bool(abs(first - second) <= decimal.Decimal(1).scaleb(first.as_tuple().exponent))
    return second.adjusted() >= _KEPT_DIGITS and abs(first / second - 1) < 10 ** (1 - _KEPT_DIGITS)


def find_rows(names: Iterable[Any], index: pd.Index, source: str) -> np.ndarray:
    """The position of each name in `index`: as it is written or, failing that, loosely."""
    names = list(names)
    rows = _look_up(names, index.tolist())
    if (missed := np.flatnonzero(rows == -1)).size:
        rows[missed] = _look_up([loosely(names[one]) for one in missed], map(loosely, index))
    if unknown := [name for name, row in zip(names, rows, strict=True) if row == -1]:
        raise ValueError(
            f"{source} names rows that are not in the table: {few(unknown)}. "
            "Correct or remove them."
        )
    if shared := [name for name, row in zip(names, rows, strict=True) if row == -2]:
        raise ValueError(
            f"{source} names {few(shared)}, which several rows of the table share. Give the rows "
            "names of their own."
        )
    return rows


def find_classes(answers: list[Any], classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes with any new one sorted in, and each answer's code among them."""
    names = classes.tolist()
    codes = _look_up(answers, names)
    for position in np.flatnonzero(codes < 0):
        answer = answers[position]
        (code,) = _look_up([loosely(answer)], map(loosely, names))
        if code < 0:
            code = len(names)
            names.append(in_kind(answer, classes))
        codes[position] = code
    if len(names) == len(classes):
        return classes, codes
    found = np.asarray(pd.Series(names, dtype=object).infer_objects())
    order = in_order(found)
    return found[order], np.argsort(order)[codes]


def in_order(classes: np.ndarray) -> np.ndarray:
    """The positions that sort them: as text, if they cannot be compared."""
    try:
        return np.argsort(classes)
    except TypeError:
        return np.argsort([str(name) for name in classes])


def find_codes(values: Iterable[Any], classes: np.ndarray) -> np.ndarray:
    """Each value's position in `classes`, as it is written or else loosely; -1 if it has none."""
    values, names = list(values), classes.tolist()
    codes = _look_up(values, names)
    missed = np.flatnonzero(codes < 0)
    codes[missed] = _look_up([loosely(values[one]) for one in missed], map(loosely, names))
    return np.maximum(codes, -1)


def respelt(values: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """With a new name for each value that is one of `names`, as it is written or else loosely."""
    codes = find_codes(values, np.array([*names], object))
    new = np.array([*names.values(), None], object)[codes]
    return values.mask((codes >= 0) & values.notna(), new)


def few(values: Iterable[Any]) -> str:
    """The first values, quoted, and a count of the rest."""
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    rest = f" and {len(values) - _NAMED:,} more" if len(values) > _NAMED else ""
    return ", ".join(repr(value)[:60] for value in values[:_NAMED]) + rest


def _look_up(wanted: list[Any], among: Iterable[Any]) -> np.ndarray:
    """Positions, with -1 for a value that is absent and -2 for one that is there twice."""
    positions: dict[Any, int] = {}
    for position, value in enumerate(among):
        positions[value] = -2 if value in positions else position
    return np.array([positions.get(value, -1) for value in wanted], int)


def in_kind(answer: Any, classes: np.ndarray) -> Any:
    """A new class, as a whole number or as text if the others are."""
    key = loosely(answer)
    if classes.dtype.kind in "iuf" and not isinstance(key, str) and key == int(key):
        return int(key)
    is_text = isinstance(answer, str) or isinstance(classes[0], str)
    return str(answer).strip() if is_text else answer


def is_counted(index: pd.Index) -> bool:
    """Whether it only counts from 0, as that of a frame which was made from an array does."""
    return isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))


def filled_cells(column: pd.Series) -> list[Any]:
    """The values, with None for each kind of blank."""
    cells = zip(column.tolist(), column.isna(), strict=True)
    return [None if absent or not str(cell).strip() else cell for cell, absent in cells]
