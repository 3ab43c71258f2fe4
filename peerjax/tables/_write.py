"""Writes CSV files that are safe to open in a spreadsheet."""

import os
import re
from typing import IO

import numpy as np
import pandas as pd

from peerjax.files import atomic_path

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?|[+-]", re.ASCII)
# A spreadsheet set to another separator starts a new cell after a semicolon or a tab.
_LATER_FORMULA = re.compile(r"(?<=[;\t\r\n])(?=[ \"]*(?:[=@]|[+-][^\d\s]|[+-][\d.]+[^\d.;\s]))")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula.

    >>> [harmless(text) for text in ["=1+1", "-1", "+1", "-x"]]
    ["'=1+1", '-1', '+1', "'-x"]
    """
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return _LATER_FORMULA.sub("'", text)


def write_csv(target: str | os.PathLike[str] | IO[str], frame: pd.DataFrame) -> None:
    """Writes UTF-8 without the index. A file appears whole or not at all.

    A terminal is shown control characters as escapes, since it would obey them.
    """
    if isinstance(target, str | os.PathLike):
        with (
            atomic_path(target) as partial,
            partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            return write_csv(file, frame)
    is_terminal = target.isatty()

    def safe(value: object) -> str:
        text = harmless(str(value))
        return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text) if is_terminal else text

    columns = [column.to_numpy() for _, column in frame.items()]
    for position, column in enumerate(columns):
        if column.dtype == object:
            codes, texts = pd.factorize(column)
            columns[position] = np.array([*map(safe, texts), ""], dtype=object)[codes]
    style = {"index": False, "lineterminator": "\n", "float_format": "%.8g"}
    pd.DataFrame(dict(enumerate(columns))).to_csv(target, header=[*map(safe, frame)], **style)
