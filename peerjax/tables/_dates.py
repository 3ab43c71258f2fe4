"""Reads dates in their common spellings, with or without a time of day."""

import functools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from peerjax.tables._text import fold, quote
from peerjax.tables._types import Readings

# English, German, French and Spanish names; three letters or more of one stand for it.
_MONTHS = (
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MONTH = {
    name[:length]: month
    for month, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(
    r"(?:t|,? |,? at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?([+-]\d\d(?::?\d\d)?)?$"
)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?")
_CJK = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de)\b"
)
_BIRTH = re.compile(
    r"(?!.*(?:expect|due)).*(?:birth|born|(?<![a-z])(?:dob\b|geb|naiss|naci|nasc))", re.I
)
# As in Java and Weka, a year of two digits is at most this far ahead.
YEARS_AHEAD = 20
_LONGEST = 60
_SERIAL_ORIGIN = np.datetime64("1899-12-30", "us")


def read_dates(texts: Sequence[str] | np.ndarray) -> Readings:
    """Each text's date if the day comes first, and if the month does. Times with a zone become UTC.

    >>> read_dates(["31 Jan 2024", "01/02/2024"]).values("dmy").astype("M8[D]").astype(str).tolist()
    ['2024-01-31', '2024-02-01']
    """
    texts = np.asarray(texts, dtype=object)
    iso = np.fromiter(map(bool, map(_ISO.match, texts)), bool, len(texts))
    dmy = np.full(len(texts), "NaT", "M8[us]")
    if iso.any():
        dmy[iso] = _from_iso(texts[iso])
    mdy = dmy.copy()
    rest = np.flatnonzero(np.isnat(dmy))
    spelled = [_respell(text) for text in texts[rest]]
    if any(map(any, spelled)):
        dmy[rest], mdy[rest] = map(_from_iso, zip(*spelled, strict=True))
    return Readings(("dmy", "mdy"), dmy, mdy)


def with_centuries(
    name: str, texts: np.ndarray, dates: np.ndarray, is_past: bool | None
) -> tuple[np.ndarray, bool]:
    """Moves a two-digit year that would lie ahead back a century, if the column `is_past`.

    If that is unknown, a name like `birth_date` shows it, or years both far ahead and before 2000.
    """
    years, now = dates.astype("M8[Y]"), np.datetime64("now")
    ahead = dates > now
    ahead[ahead] = [
        str(year) not in text for year, text in zip(years[ahead], texts[ahead], strict=True)
    ]
    if is_past is None:
        far, early = (
            ahead & (years > now.astype("M8[Y]") + YEARS_AHEAD),
            years < np.datetime64("2000"),
        )
        is_past = bool(_BIRTH.match(name) or (far.any() and early.any()))
        if far.any() and not is_past:
            raise ValueError(
                f"{quote(texts[far][0])} in column {quote(name)} may be in {years[far][0] - 100} "
                f"or {years[far][0]}; write the years in four digits, or leave the column out."
            )
    if is_past:
        dates = np.where(ahead, naive(pd.Series(dates) - pd.DateOffset(years=100)), dates)
    return dates, is_past


def from_serials(days: np.ndarray) -> np.ndarray:
    """The dates that a spreadsheet stores as days since 30 December 1899."""
    return _SERIAL_ORIGIN + np.round(days * 86400).astype("m8[s]")


def naive(dates: pd.Series) -> np.ndarray:
    """Dates as NumPy holds them, in UTC if they have a zone."""
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).to_numpy("M8[us]")


def _from_iso(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    column = pd.Series(texts, dtype=object)
    return naive(pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce", cache=False))


def _respell(text: str) -> tuple[str, str]:
    """The text in ISO 8601, day first and month first; "" where it is no date."""
    if not 6 <= len(text) <= _LONGEST:
        return "", ""
    text, clock = fold(text), ""
    if time := _TIME.search(text):
        hour, minute, second, fraction, half, zone = time.groups("")
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        clock = f"T{hours:02}:{minute}:{second or '00'}.{fraction[:6] or 0}{zone}"
        text = text[: time.start()]
    first, second = _days(text)
    return first and first + clock, second and second + clock


@functools.lru_cache(maxsize=2**16)
def _days(text: str) -> tuple[str, str]:
    if found := _CJK.fullmatch(text):
        return (_iso(*found.groups()),) * 2
    if found := _NUMERIC.fullmatch(text):
        a, mark, b, c = found.groups()
        if len(a) == 4:
            return (_iso(a, b, c),) * 2
        # 1.2.3 and 1.2.10 are versions or section numbers.
        if len(c) == 1 or (mark == "." and len(a + b + c) < 6):
            return "", ""
        return _iso(c, b, a), _iso(c, a, b)
    words = re.findall(r"\d+|[^\W\d]+", _FILLER.sub(" ", text))
    months = [_MONTH[word] for word in words if word in _MONTH]
    numbers = [word for word in words if word.isdecimal()]
    if len(months) != 1 or len(words) != len(numbers) + 1:
        return "", ""
    if [len(number) for number in numbers] == [4]:
        numbers.append("1")
    if len(numbers) != 2:
        return "", ""
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return (_iso(year, str(months[0]), day),) * 2


def _iso(year: str, month: str, day: str) -> str:
    if len(year) not in (2, 4) or not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return ""
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return f"{century + int(year):04}-{int(month):02}-{int(day):02}"
