"""Tidies text, and decides which spellings mean the same."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# In a column of words, "NA", "none" and "-" can be real values; these cannot.
NO_WORD = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NO_VALUE = NO_WORD | {
    *("na", "n.a", "n.a.", "none", "nil", "nat", "missing", "unknown", "nd", "n.d", "n.d."),
    *("-", "--", "---", ".", "..", "...", "??", "-nan", "(null)", "#na"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]"
)
_TYPOGRAPHY = str.maketrans("‘’“”‐‑‒–—−", "''\"\"------")
_WHOLE = re.compile(r"([+-]?\d+)\.0+")
# A spelling with no more than this many rows, or this share of its value's, is a slip.
_STRAY_ROWS, _STRAY_SHARE = 4, 0.1
_SHORT_WORDS = {"no", "ok", "ja", "si", "up", "on"}
# Values of this many words or characters are someone's text, not the name of a category.
PHRASE_WORDS, _PHRASE_LENGTH = 3, 30


def tidy(text: str) -> str:
    """The text without stray spaces or invisible characters, and with accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def plain(text: str) -> str:
    """Tidy text in which full-width and typographic characters are their ordinary selves."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return tidy(text)


def fold(text: str) -> str:
    if text.isascii() and text.isprintable():
        return " ".join(text.lower().split())
    return plain(text).casefold()


def spelling_key(text: str, match_case: bool | None = False) -> str:
    """What all spellings of one value share.

    >>> {spelling_key(text) for text in ["Benign", " benign.", "ＢＥＮＩＧＮ"]}
    {'benign'}
    """
    key = plain(text) if match_case else fold(text)
    if whole := _WHOLE.fullmatch(key):
        return whole[1]
    return key.rstrip(".") or key


def is_phrase(text: str) -> bool:
    """Whether a value is someone's text or mail address."""
    is_long = len(text.encode(errors="replace")) >= _PHRASE_LENGTH
    return is_long or len(text.split()) >= PHRASE_WORDS or "@" in text


def cell_text(value: Any) -> str:
    """A typed cell as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if value is None or pd.isna(value) is True:
        return ""
    if (
        isinstance(value, float | np.floating)
        and float(value).is_integer()
        and abs(float(value)) < 1e18
    ):
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours}:{str(rest).partition(':')[2]}"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def distinct(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes and the distinct texts that they index. A blank is the text ""."""
    codes, values = pd.factorize(column if column.dtype != object else column.to_numpy())
    texts = np.asarray(values, dtype=object)
    if pd.api.types.infer_dtype(texts) != "string":
        texts = np.array([cell_text(value) for value in texts], dtype=object)
    if len(codes) and codes.min() < 0:
        codes, texts = np.where(codes < 0, np.intp(len(texts)), codes), np.append(texts, [""])
    return codes, texts


def merge_spellings(
    texts: Iterable[str], keys: Iterable[Any], counts: np.ndarray
) -> dict[Any, dict[str, int]]:
    """The rows of each spelling of each key, commonest first. The key `None` is left out."""
    tallies: dict[Any, dict[str, int]] = {}
    for text, key, count in zip(texts, keys, counts.tolist(), strict=True):
        if key is not None and count:
            tally, spelling = tallies.setdefault(key, {}), tidy(text)
            tally[spelling] = tally.get(spelling, 0) + count
    return {
        key: dict(sorted(tally.items(), key=lambda item: (-item[1], item[0])))
        for key, tally in tallies.items()
    }


def rival_spellings(spellings: Iterable[dict[str, int]]) -> list[str]:
    """Common spellings of one key that may be different values: `A` and `a`, or `1` and `01`.

    A longer word in capitals, in small letters or capitalised is just that word.
    """
    for tally in (one for one in spellings if len(one) > 1):
        least = max(_STRAY_ROWS, _STRAY_SHARE * sum(tally.values()))
        common = {spelling_key(text, True).lstrip("+") for text in tally if tally[text] > least}
        word = fold(min(common, default=""))
        usual = {word, word.upper(), word.title(), word.capitalize()}
        is_word = word in _SHORT_WORDS or sum(map(str.isalpha, word)) > 2
        if len(common) > 1 and not (is_word and common <= usual):
            return sorted(common)
    return []


def quote(text: object) -> str:
    """A user's text made short and harmless enough for a one-line message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quoted items in a sentence, with a count in place of those past `most`."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quote, items[:most])) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def places(unit: str, numbers: Iterable[int]) -> str:
    """Such as "line 4" or "lines 4, 9, 12 and 30 more"."""
    numbers = list(numbers)
    rest = f" and {len(numbers) - 3:,} more" if len(numbers) > 3 else ""
    return f"{unit}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:3]))}{rest}"
