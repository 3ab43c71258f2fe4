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


def harmless(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula.

    >>> [harmless(text) for text in ["=1+1", "-1", "+1", "-x"]]
    ["'=1+1", '-1', '+1', "'-x"]
    """
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return _LATER_FORMULA.sub("'", text)


def write_csv(target: str | os.PathLike[str] | IO[str], frame: pd.DataFrame) -> None:
    """Writes UTF-8 without the index. A file appears whole or not at all."""
    columns = {}
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            codes, texts = pd.factorize(column)
            safe = np.array([*(harmless(str(text)) for text in texts), ""], dtype=object)
            columns[position] = safe[codes]
        else:
            columns[position] = column.to_numpy()
    names = [harmless(str(name)) for name in frame.columns]
    style = {"header": names, "index": False, "lineterminator": "\n", "float_format": "%.8g"}
    if isinstance(target, str | os.PathLike):
        with atomic_path(target) as partial:
            pd.DataFrame(columns).to_csv(partial, encoding="utf-8", **style)
    else:
        pd.DataFrame(columns).to_csv(target, **style)
