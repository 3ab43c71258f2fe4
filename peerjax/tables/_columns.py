"""Decides whether each column holds numbers, dates, truth values or text, and converts it."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from peerjax.tables._arrays import typed
from peerjax.tables._dates import from_serials, naive, read_dates, with_centuries
from peerjax.tables._names import looks_like_id
from peerjax.tables._numbers import read_numbers, units
from peerjax.tables._text import (
    NO_VALUE,
    NO_WORD,
    counted,
    distinct,
    fold,
    is_phrase,
    listing,
    merge_spellings,
    places,
    quote,
    rival_spellings,
    spelling_key,
)
from peerjax.tables._types import RawTable, ReadOptions

Specs = dict[str, dict[str, Any]]

TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_TRUTH_LATER = TRUTH_VALUES | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0, "yes": 1.0, "no": 0.0}
_READERS = {"number": read_numbers, "date": read_dates}
_SAMPLE = 300
_FEW_VALUES, _MOST_CATEGORIES = 20, 100
# Several words in over this share of the cells say more than "no value".
_MOST_STRAYS = 0.1
# A column with more distinct texts than this is not searched for variant spellings.
_MANY_VALUES = 20_000
_CODE = re.compile(r"0\d+|\d{16,}", re.ASCII)
_DATE_NAME = re.compile(r"(?:\b|_)(?:date|datum|fecha)(?:\b|_)", re.IGNORECASE)


@dataclasses.dataclass
class _Column:
    """A column on its way: `texts[codes]` are its cells."""

    name: str
    kind: str
    codes: np.ndarray
    texts: np.ndarray
    readings: Any = None
    mark: str | None = None

    @functools.cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))


def convert_frame(frame: pd.DataFrame, like: Specs) -> tuple[dict[str, Any], Specs, list[str]]:
    """A data frame's columns as they would be read from a file, their specs, and notes."""
    columns = [one if is_string_dtype(one) else typed(one) for _, one in frame.items()]
    converter = Converter(RawTable(None, columns, frame.index, usual_mark="."), None, like)
    values = converter.convert({name: position for position, name in enumerate(frame)}, set())
    return values, converter.specs, converter.notes


def _glimpse(cells: pd.Series) -> pd.Series:
    """Ten runs of rows. A strided sample would make Arrow join the pieces of the whole column."""
    starts = np.linspace(0, len(cells) - _SAMPLE, 10, dtype=int)
    return pd.concat([cells.iloc[start : start + _SAMPLE] for start in starts])


class Converter:
    """Converts the columns of one table, letting each settle what is ambiguous in another.

    `like` holds the specs of an earlier table, whose kinds and spellings then apply to this one.
    Without `options` the table is a data frame, and no message points to a flag.
    """

    def __init__(self, raw: RawTable, options: ReadOptions | None, like: Specs) -> None:
        self._raw, self._options, self._like = raw, options or ReadOptions(), like
        self._has_flags = options is not None
        self._missing = {fold(text) for text in self._options.missing}
        self._marks = set(raw.marks.values())
        self._orders: set[str] = set()
        self._stray_notes: dict[str, str] = {}
        self.notes: list[str] = []
        self.specs: Specs = {}

    def convert(self, columns: Mapping[str, int], as_text: set[str]) -> dict[str, Any]:
        """The values of the columns at these positions, under these names."""
        drafts = {name: self._draft(name, at, name in as_text) for name, at in columns.items()}
        finish = {"number": self._number, "date": self._date, "boolean": self._boolean}
        values = {
            name: finish.get(draft.kind, self._text)(draft) if isinstance(draft, _Column) else draft
            for name, draft in drafts.items()
        }
        names, notes = list(self._stray_notes), list(self._stray_notes.values())
        self.notes += notes[:2] + [f"So are some of {listing(names[2:])}."] * bool(names[2:])
        return values

    def _draft(self, name: str, position: int, as_text: bool) -> Any:
        """The finished values if the file's own types suffice, or else a `_Column`."""
        kind = "text" if as_text else self._like.get(name, {}).get("kind")
        cells = self._raw.as_written(position) if kind == "text" else self._raw.columns[position]
        if cells.dtype.kind == "M" and kind in (None, "date"):
            self.specs[name] = {"kind": "date"}
            return naive(cells)
        if cells.dtype.kind in "iuf" and kind in (None, "number", "date"):
            return self._finish_numbers(name, cells.to_numpy(), self._raw.marks.get(position))
        if len(cells) > _MANY_VALUES and kind in (None, "text") and cells.dtype.kind == "O":
            probe = _Column(name, "", *distinct(_glimpse(cells)))
            unique = len(probe.texts) > 0.98 * len(probe.codes)
            if unique and (kind or self._infer(probe)) == "text":
                self.specs[name] = {"kind": "text"}
                blank = cells == ""
                return (cells.mask(blank) if blank.any() else cells).array
        column = _Column(name, "", *distinct(cells), mark=self._raw.marks.get(position))
        column.kind = kind or self._infer(column)
        if column.kind in _READERS:
            column.readings = column.readings or _READERS[column.kind](column.texts)
            shown = column.readings.shown()
            if column.kind == "date":
                self._orders.update(shown)
            elif not column.mark and shown.get(".") != shown.get(","):
                column.mark = max(shown, key=shown.get)
                self._marks.add(column.mark)
        return column

    def _infer(self, column: _Column) -> str:
        texts, counts = column.texts, column.counts
        sample = texts[:: max(len(texts) // _SAMPLE, 1)]
        sample = sample[~self._is_blank(sample)]
        if not len(sample):
            return "text" if len(texts) > _SAMPLE else "number"
        if {fold(text) for text in sample} <= TRUTH_VALUES.keys():
            return "boolean"
        if all(text.strip().isdecimal() for text in sample):
            unique = len(texts) > 0.9 * len(column.codes) > 9
            coded = any(_CODE.fullmatch(text.strip()) for text in sample)
            rounded = len(set(map(float, sample))) < len(set(map(Decimal, sample)))
            if coded and (unique or rounded or looks_like_id(column.name)):
                return "text"
        for kind, read in _READERS.items():
            if read(sample).valid.mean() < 0.3:
                continue
            column.readings = read(texts)
            good, bad = column.readings.valid, self._strays(column)
            found, stray = counts[good].sum(), counts[bad].sum()
            varied = good.sum() > 10 and bad.sum() <= max(3, good.sum() / 10)
            if stray <= found / 9 or (stray == 1 and found > 2) or varied:
                return kind
            if found >= stray and len(texts) > _MOST_CATEGORIES:
                return kind  # As categories they would be lost, so `_report_strays` asks.
        return "text"

    def _is_blank(self, texts: np.ndarray) -> np.ndarray:
        blank = NO_VALUE | self._missing
        return np.array([fold(text) in blank for text in texts], dtype=bool)

    def _strays(self, column: _Column, valid: np.ndarray | None = None) -> np.ndarray:
        """The texts that are neither values of the column's kind nor a way to say "no value"."""
        strays = ~(column.readings.valid if valid is None else valid) & (column.counts > 0)
        strays[strays] = ~self._is_blank(column.texts[strays])
        return strays

    def _report_strays(self, column: _Column, valid: np.ndarray, noun: str) -> None:
        strays = self._strays(column, valid)
        if not strays.any():
            return
        rows = np.flatnonzero(strays[column.codes])
        where = places(self._raw.unit, self._raw.lines[rows].tolist())
        words = listing(column.texts[pd.unique(column.codes[rows])], 3)
        is_lossy = strays.sum() > 1 and len(rows) > max(_MOST_STRAYS * len(column.codes), 3)
        if len(rows) > column.counts[valid].sum() if self._like else is_lossy:
            raise ValueError(
                f"column {quote(column.name)} should hold {noun}, but has {words} on {where}; "
                f"correct it{', or pass --missing if that means no value' * self._has_flags}"
                f"{self._or_else(column)}."
            )
        self._stray_notes[column.name] = (
            f"Column {quote(column.name)} holds {noun}, so {counted(len(rows), 'other cell')} "
            f"({words} on {where}) {'is' if len(rows) == 1 else 'are'} read as missing."
        )

    def _or_else(self, column: _Column) -> str:
        """The ways to do without a column that cannot be converted."""
        how = "name it in --text" if self._has_flags else "give it the category type"
        return "" if self._like else f", or leave {quote(column.name)} out, or {how}"

    def _example(self, column: _Column) -> str:
        """The first cell that has two readings."""
        row = column.readings.ambiguous[column.codes].argmax()
        return (
            f"{quote(column.texts[column.codes[row]])} in column {quote(column.name)} "
            f"({self._raw.unit} {self._raw.lines[row]})"
        )

    def _number(self, column: _Column) -> np.ndarray:
        readings, mark = column.readings, column.mark or self._options.decimal
        if mark is None and len(self._marks) == 1:
            (mark,) = self._marks
        if mark is None and readings.ambiguous.any():
            has_comma = any("," in text for text in column.texts[readings.ambiguous])
            earlier = self._like.get(column.name, {}).get("decimal")
            usual = self._raw.usual_mark
            mark = (earlier or usual) if has_comma else (usual or earlier)
            if mark is None:
                raise ValueError(
                    f"{self._example(column)} may have a decimal mark or a thousands separator; "
                    "pass --decimal=point or --decimal=comma."
                )
            if has_comma and not earlier:
                flag = "; if the comma is a decimal mark, pass --decimal=comma" * self._has_flags
                self.notes.append(f"{self._example(column)} is read as thousands{flag}.")
        self._report_strays(column, readings.valid, "numbers")
        values = np.where(self._is_missing(column), np.nan, readings.values(mark))
        found = units(column.texts, values)
        # A model of format 2 may have learnt from mixed units. Its specs name none.
        if len(found) > 1 and "unit" in self._like.get(column.name, {"unit": ""}):
            raise ValueError(
                f"column {quote(column.name)} mixes units, as in {listing(found.values(), 3)}; "
                f"write all its values alike{self._or_else(column)}."
            )
        return self._finish_numbers(column.name, values[column.codes], mark, next(iter(found), ""))

    def _is_missing(self, column: _Column) -> np.ndarray | bool:
        return bool(self._missing) and self._is_blank(column.texts)

    def _finish_numbers(
        self, name: str, values: np.ndarray, mark: str | None, unit: str = ""
    ) -> np.ndarray:
        values = values if values.dtype.kind == "f" else values.astype(float)
        earlier = self._like.get(name, {}).get("unit") or unit
        if unit != earlier and (unit or (earlier == "%" and (values > 1).mean() > 0.5)):
            raise ValueError(
                f"column {quote(name)} was written as {earlier} in the first table; do so here too."
            )
        if self._missing:
            codes = read_numbers(list(self._missing)).values(mark)
            values = np.where(np.isin(values, codes), np.nan, values)
        kind = self._like.get(name, {}).get("kind")
        if kind == "date" or (kind is None and _DATE_NAME.search(name)):
            known = values[~np.isnan(values)]
            # Serial numbers of the years 1927 to 2119.
            if ((known > 10_000) & (known < 80_000)).all() and (len(known) or kind):
                if len(known):
                    self.notes.append(f"Column {quote(name)} is read as spreadsheet day numbers.")
                self.specs[name] = {"kind": "date"}
                return from_serials(values)
            if kind:
                raise ValueError(f"column {quote(name)} should hold dates, but holds numbers.")
        self.specs[name] = {"kind": "number", "unit": unit} | ({"decimal": mark} if mark else {})
        return values

    def _date(self, column: _Column) -> np.ndarray:
        readings = column.readings
        if not readings.valid.any() and (numbers := read_numbers(column.texts)).valid.any():
            return self._finish_numbers(column.name, numbers.values(".")[column.codes], None)
        orders = readings.shown() or self._orders
        order = min(orders) if len(orders) == 1 else None
        order = (readings.shown() and order) or self._options.date_order or order
        if order is None and readings.ambiguous.any():
            dotted = all(re.match(r" *\d+\.", text) for text in column.texts[readings.ambiguous])
            if not orders:
                order = "dmy" if dotted else self._like.get(column.name, {}).get("order")
            if order is None:
                fix = "pass --date_order=dmy or mdy" if self._has_flags else "use pd.to_datetime"
                raise ValueError(
                    f"{self._example(column)} may have the day or the month first; {fix}."
                )
        self._report_strays(column, readings.valid, "dates")
        values = np.where(self._is_missing(column), np.datetime64("NaT"), readings.values(order))
        earlier = self._like.get(column.name, {})
        is_past = earlier.get("past", False) if earlier.get("kind") else None
        values, is_past = with_centuries(column.name, column.texts, values, is_past)
        written = {"order": order, "past": is_past}
        self.specs[column.name] = {"kind": "date"} | {k: one for k, one in written.items() if one}
        return values[column.codes]

    def _boolean(self, column: _Column) -> np.ndarray:
        values = np.array([_TRUTH_LATER.get(fold(text), np.nan) for text in column.texts])
        self._report_strays(column, ~np.isnan(values), "true or false")
        self.specs[column.name] = {"kind": "boolean"}
        return values[column.codes]

    def _text(self, column: _Column) -> Any:
        if len(column.texts) > _MANY_VALUES:
            self.specs[column.name] = {"kind": "text"}
            return np.where(column.texts == "", np.nan, column.texts)[column.codes]
        earlier = self._like.get(column.name, {})
        match_case = earlier.get("match_case", self._options.match_case)
        blank = NO_WORD | self._missing
        keys = [None if fold(t) in blank else spelling_key(t, match_case) for t in column.texts]
        spellings = merge_spellings(column.texts, keys, column.counts)
        if match_case is None and (match_case := bool(rival_spellings(spellings.values()))):
            keys = [
                key and spelling_key(t, True) for key, t in zip(keys, column.texts, strict=True)
            ]
            spellings = merge_spellings(column.texts, keys, column.counts)
        known = {spelling_key(text, match_case): text for text in earlier.get("values", ())}
        chosen = {key: known.get(key, next(iter(found))) for key, found in spellings.items()}
        order = {key: code for code, key in enumerate(sorted(chosen))}
        codes = np.array([order.get(key, -1) for key in keys], np.min_scalar_type(-len(order) - 2))
        categories = np.array([chosen[key] for key in order], dtype=object)
        # Values that hardly repeat are free text or ids, whose spellings are of no interest.
        repeats = len(chosen) <= max(len(column.codes) / 2, _FEW_VALUES)
        stored = [text for text in categories if not is_phrase(text)] if repeats else []
        self.specs[column.name] = {"kind": "text", "values": stored, "match_case": match_case}
        return pd.Categorical.from_codes(codes[column.codes], categories, validate=False)
