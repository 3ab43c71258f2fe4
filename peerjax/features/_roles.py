"""The one rule for what each column is, which the library and the command share."""

import re
import string
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from peerjax.features._ngrams import UNSPACED
from peerjax.features.limits import MAX_CATEGORIES
from peerjax.tables import IMAGE_SUFFIXES, PHRASE_WORDS, listing, looks_like_id, quote

Role = Literal["number", "date", "category", "text", "image", "id", "constant"]
Names = str | Iterable[str] | None

_ALWAYS_ID = re.compile(r"_?(id|uuid|guid)|unnamed: 0", re.IGNORECASE)
# These name an id as often as a musical key, nitric oxide or a row of seats.
_SOMETIMES_ID = re.compile(r"\W*(key|no|nr|row|#)\W*", re.IGNORECASE)
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_KINDS = {"datetime", "datetime64", "date"}
# This many values are categories, however short the table.
_FEW_VALUES = 20
# The mean number of words from which values are text even if they repeat.
_SENTENCE_WORDS = 5
# Short texts average more words of letters than codes do, and more than people's names unless they
# have small letters.
_CODE_WORDS, _NAME_WORDS = 1.5, 2.25
_SAMPLED_CELLS = 200
_NEARLY_ALL = 0.9
_ALL_DIFFER = "nearly every value differs, like an id"


class ColumnRole(NamedTuple):
    """What a column holds and, if it is left out, why."""

    name: str
    role: Role
    reason: str = ""

    @property
    def used(self) -> bool:
        return not self.reason


def column_roles(
    frame: pd.DataFrame,
    text_columns: Names = None,
    image_columns: Names = None,
    find_images: bool = False,
) -> list[ColumnRole]:
    """The role of each column. A list of text or image columns is exact; `None` detects them.

    Paths to images, and short strings that nearly all differ, usually just name the rows. They are
    used only if no other column is, or for the paths if `find_images` is set.

    >>> frame = pd.DataFrame({"id": [7, 8, 9], "size": [1.5, 2, 1], "kind": ["a", "b", "a"]})
    >>> [column.role for column in column_roles(frame)]
    ['id', 'number', 'category']
    """
    columns = dict(zip(column_names(frame), (column for _, column in frame.items()), strict=True))
    given = _given("text", text_columns, columns) | _given("image", image_columns, columns)
    roles = {
        name: given.get(name) or _role(name, column, find_text=text_columns is None)
        for name, column in columns.items()
    }
    few = min(_FEW_VALUES, len(frame) / 2)
    paths = [
        name
        for name, found in roles.items()
        if found.role in ("id", "text", "category") and name not in given
        if names_images(columns[name]) and columns[name].nunique() > few
    ]
    for name in (name for name in paths if roles[name].role != "category"):
        roles[name] = ColumnRole(name, "id", "it names image files")
    has_others = any(one.used and one.name not in paths for one in roles.values())
    if image_columns is None and (find_images or not has_others):
        roles |= {name: ColumnRole(name, "image") for name in paths}
    if text_columns is None and not any(one.used for one in roles.values()):
        for name, column in columns.items():
            unnamed_id = roles[name].role == "id" and not looks_like_id(name) and name not in paths
            if unnamed_id and not is_number(column):
                roles[name] = ColumnRole(name, "text")
    return list(roles.values())


def with_short_texts(frame: pd.DataFrame, roles: Sequence[ColumnRole]) -> list[ColumnRole]:
    """Titles and queries of two or three words name their rows, yet they are text to learn from."""
    found = []
    for one, (_, column) in zip(roles, frame.items(), strict=True):
        is_text = one.reason == _ALL_DIFFER and _are_short_texts(_sample(column))
        found.append(ColumnRole(one.name, "text") if is_text else one)
    return found


def find_id(frame: pd.DataFrame, roles: Sequence[ColumnRole]) -> str | None:
    """The column that best names the rows: one called an id, or else one with no repeats."""
    ids = [one.name for one in roles if one.role == "id" and frame[one.name].notna().any()]
    keys = [name for name in ids if frame[name].notna().all() and frame[name].is_unique]
    return next((name for name in [*keys, *ids] if looks_like_id(name)), keys[0] if keys else None)


def as_names(names: Names) -> list[str]:
    return list(
        map(str, [names] if isinstance(names, str | int) else [] if names is None else names)
    )


def column_names(frame: pd.DataFrame) -> list[str]:
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns are named {twice!r}; rename one.")
    return names


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or (
        column.dtype == object and types.infer_dtype(column, skipna=True) in _DATE_KINDS
    )


def is_number(column: pd.Series) -> bool:
    """Whether the column holds quantities, which dates and durations are too."""
    if column.dtype == object:
        return types.infer_dtype(column, skipna=True) in _NUMBER_KINDS | _DATE_KINDS
    return types.is_numeric_dtype(column) or column.dtype.kind in "mM"


def names_images(column: pd.Series) -> bool:
    cells = [cell.lower().endswith(IMAGE_SUFFIXES) for cell in _sample(column)]
    return bool(cells) and bool(np.mean(cells) >= _NEARLY_ALL)


def _given(role: Role, names: Names, columns: dict[str, pd.Series]) -> dict[str, ColumnRole]:
    for name in (listed := as_names(names)):
        if name not in columns:
            raise ValueError(f"{role}_columns names {quote(name)}, but X has {listing(columns)}.")
    return {name: ColumnRole(name, role) for name in listed}


def _role(name: str, column: pd.Series, find_text: bool) -> ColumnRole:
    if _ALWAYS_ID.fullmatch(name.strip()):
        return ColumnRole(name, "id", "it is an id")
    constant = ColumnRole(name, "constant", "it is constant or empty")
    if is_number(column):
        head = column.to_numpy()[:_SAMPLED_CELLS]
        is_whole = not is_date(column) and column.dtype.kind not in "mc" and _is_whole(head)
        if is_whole and _is_named_id(name, column):
            return ColumnRole(name, "id", "it is an id")
        if is_whole and isinstance(column.name, str) and _numbers_the_rows(column):
            return ColumnRole(name, "id", "it numbers the rows, like an id")
        if len(pd.unique(head)) < 2 and column.nunique(dropna=False) < 2:
            return constant
        return ColumnRole(name, "date" if is_date(column) else "number")
    distinct, filled = column.nunique(), column.count()
    if distinct + (filled < len(column)) < 2:
        return constant
    repeats = distinct <= max(filled / 2, _FEW_VALUES)
    words = np.mean([_words(cell) for cell in _sample(column)] or 0)
    if distinct > MAX_CATEGORIES and words >= _SENTENCE_WORDS and find_text:
        return ColumnRole(name, "text")
    if (not repeats or distinct > len(column) / 2) and words >= PHRASE_WORDS:
        return ColumnRole(name, "text", "" if find_text else "it is free text")
    if _is_named_id(name, column):
        return ColumnRole(name, "id", "it is an id")
    if not repeats:
        return ColumnRole(name, "id", _ALL_DIFFER)
    return ColumnRole(name, "category")


def _is_named_id(name: str, column: pd.Series) -> bool:
    """A column named like an id is still a category, such as a shop, if it has few values."""
    if not looks_like_id(name):
        return False
    rows = len(column)
    few = min(rows / 2, np.clip(rows / 10, _FEW_VALUES, MAX_CATEGORIES))
    return column.nunique() > (_NEARLY_ALL * rows if _SOMETIMES_ID.fullmatch(name) else few)


def _is_whole(values: np.ndarray) -> bool:
    values = values[pd.notna(values)].astype(float)
    return bool((values == np.round(values)).all())


def _numbers_the_rows(column: pd.Series) -> bool:
    if len(column) < _FEW_VALUES or column.hasnans:
        return False
    # A first column without a name is pandas' index, in which filtering leaves gaps.
    if column.name == "column1" and column.is_monotonic_increasing:
        return column.is_unique
    return bool(np.ptp(column.to_numpy(float)) == len(column) - 1 and column.is_unique)


def _are_short_texts(cells: list[str]) -> bool:
    bare = ([word.strip(string.punctuation) for word in cell.split()] for cell in cells)
    words = [[word for word in some if word.isalpha() and len(word) > 1] for some in bare]
    are_small = np.mean([any(map(str.islower, some)) for some in words] or 0) > 0.5
    return bool(np.mean([*map(len, words)] or 0) > (_CODE_WORDS if are_small else _NAME_WORDS))


def _words(text: str) -> float:
    """Where words have no spaces between them, two characters count as one."""
    return len(text.split()) + len(UNSPACED.findall(text)) / 2


def _sample(column: pd.Series) -> list[str]:
    filled = column.dropna()
    cells = filled.iloc[:: max(len(filled) // _SAMPLED_CELLS, 1)]
    return [text for cell in cells if (text := str(cell).strip())]
