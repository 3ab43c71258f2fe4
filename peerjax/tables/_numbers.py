"""Reads numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), 12-, $5, 12%, <5 or 1:30."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from peerjax.tables._text import plain
from peerjax.tables._types import Readings


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of three, or Indian groups of two before the last three.
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:[ ']\d{{3}})+)"
    whole = rf"\d+|{grouped}" + (r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else "")
    return re.compile(
        rf"[+-]?(?:(?:(?:{whole})(?:{decimal}\d*)?|{decimal}\d+)(?:e[+-]?\d+)?|inf|infinity)",
        re.ASCII | re.IGNORECASE,
    )


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_CURRENCY = re.compile(r" ?(?:(?:US|R|A|C)?\$|[€£¥₹₩₽]|\b(?:USD|EUR|GBP|CHF)\b) ?")
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}
_BOUND = re.compile(r"(<=|>=|=<|=>|[<>≤≥~≈])? ?(.*)", re.DOTALL)
# A strict bound lies this far beside its number, relatively, so that <5 and >5 stay apart.
_BESIDE = {"<": -1e-9, ">": 1e-9}
_DRESSED, _SCALES = re.compile(r"[^\d.,+\- ]"), {"%", "h:mm", "h:mm:ss"}
_DIGIT = re.compile(r"\d|inf|∞", re.IGNORECASE)
_CLOCK = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)


def read_numbers(texts: Sequence[str] | np.ndarray) -> Readings:
    """Each text's value if the decimal mark is a point, and if it is a comma.

    >>> read_numbers(["1.234", "(2,5)", "soon"]).values(",").tolist()
    [1234.0, -2.5, nan]
    """
    texts = np.asarray(texts, dtype=object)
    readings = Readings((".", ","), _parse(texts, "."), _parse(texts, ","))
    rest = [i for i in np.flatnonzero(~readings.valid).tolist() if _DIGIT.search(texts[i])]
    if rest:
        bare, divisors, sides = zip(*map(_undress, texts[rest]), strict=True)
        for reading, mark in zip((readings.first, readings.second), ".,", strict=True):
            values = _parse(np.array(bare, dtype=object), mark) / divisors
            reading[rest] = values * (1 + np.sign(values) * sides) + (values == 0) * sides
    return readings


def units(texts: np.ndarray, values: np.ndarray) -> dict[str, str]:
    """The units that these numbers are written in, each with an example.

    >>> units(np.array(["$12", "13", "USD 7", "¥900", "0"]), np.array([12, 13, 7, 900, 0]))
    {'$': '$12', '¥': '¥900'}
    """
    found: dict[str, str] = {}
    for text in texts[np.abs(values) > 0].tolist():
        if not text.rstrip().lower().endswith(("am", "pm")):  # Those can only be hours.
            found.setdefault(_unit(text) if _DRESSED.search(text) else "", text)
    # A price may lack its sign, but 13 beside 12% or 1:30 is on another scale.
    return {unit: text for unit, text in found.items() if unit or found.keys() & _SCALES}


def _unit(text: str) -> str:
    if clock := _CLOCK.fullmatch(text := plain(text)):
        return "h:mm:ss" if clock[4] else "h:mm"
    sign = found[0].strip() if (found := _CURRENCY.search(text)) else "%" * ("%" in text)
    return _SYMBOLS.get(sign, sign)


def too_long(column: pd.Series) -> bool:
    """Whether the column holds whole numbers that differ only past a float's 15 digits."""
    if column.dtype.kind not in "iu" or not (column.abs() > 2**53).any():
        return False
    return column.astype(float).nunique() < column.nunique()


def _parse(texts: np.ndarray, mark: str) -> np.ndarray:
    fits = np.fromiter(map(bool, map(_PATTERNS[mark].fullmatch, texts)), bool, len(texts))
    values = np.full(len(texts), np.nan)
    if fits.any():
        bare = "\n".join(texts[fits]).translate(_TO_PYTHON[mark]).split("\n")
        values[fits] = np.fromiter(map(float, bare), float, len(bare))
    return values


def _undress(text: str) -> tuple[str, int, float]:
    """The bare number, what to divide its value by, and how far beside it a bound lies."""
    text, divisor = _CURRENCY.sub("", plain(text), count=1).replace("∞", "inf"), 1
    bound, text = _BOUND.findall(text.removeprefix("'"))[0]
    if clock := _CLOCK.fullmatch(text):
        sign, hour, minute, second, half = clock.groups("")
        hours = float(hour) % 12 + 12 * (half.lower() == "pm") if half else float(hour)
        # Whole microseconds show neither decimal mark.
        seconds = 3600 * hours + 60 * int(minute) + float(second or 0)
        text, divisor = f"{sign}{seconds * 1e6:.0f}", 10**6
    elif text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1].strip()
    if text.endswith("%"):
        text, divisor = text[:-1].strip(), 100
    return text.replace("- ", "-", 1), divisor, _BESIDE.get(bound, 0.0)
