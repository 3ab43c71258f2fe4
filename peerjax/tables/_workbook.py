"""Reads a sheet of an xlsx, xls or ods workbook."""

import fnmatch
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import python_calamine as calamine

from peerjax.tables import limits
from peerjax.tables._layout import find_layout
from peerjax.tables._names import locate, loose
from peerjax.tables._text import cell_text, listing, quote
from peerjax.tables._types import Hints, RawTable, ReadOptions

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
# A cell with a style, as a duration has, and a value of a thousand million or more.
_HUGE_CELL = re.compile(rb'r="(\w+)" s="[1-9][^>]*><(?:\w+:)?v>-?(?:\d{10}|[\d.]+[eE]\+)')


def read_workbook(data: bytes, options: ReadOptions, hints: Hints) -> RawTable:
    try:
        _check_extent(data)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet, notes = _choose_sheet(book, data, options.sheet, hints)
        rows = _rows(sheet, data)
    except calamine.PasswordError:
        raise ValueError("the workbook has a password; save a copy without it.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(f"it is damaged, or not a workbook ({error}).") from None

    lines = np.arange(len(rows)) + (sheet.start or (0, 0))[0] + 1
    filled = np.flatnonzero([any(str(cell).strip() for cell in row) for row in rows])
    layout = find_layout(
        lambda index: [cell_text(cell) for cell in rows[index]],
        filled[lines[filled] > options.skip_rows],
        lines,
        "row",
        options.header,
        hints,
    )
    body = [i for i in layout.body if layout.header_index is None or rows[i] != layout.header]
    columns, marks = [], {}
    for position, cells in enumerate(zip(*(rows[index] for index in body), strict=True)):
        if all(type(cell) is float or cell == "" for cell in cells):
            columns.append(pd.Series([np.nan if cell == "" else cell for cell in cells]))
            continue
        columns.append(pd.Series([cell_text(cell) for cell in cells], dtype=object))
        if any(type(cell) is float and not cell.is_integer() for cell in cells):
            marks[position] = "."
    return RawTable(
        layout.header,
        columns,
        lines[body],
        form=[f"sheet {quote(sheet.name)}"],
        notes=notes + layout.notes,
        marks=marks,
        has_gaps=bool((np.diff(body) > 1).any()),
    )


def _choose_sheet(
    book: calamine.CalamineWorkbook, data: bytes, wanted: str | None, hints: Hints
) -> tuple[calamine.CalamineSheet, list[str]]:
    """The sheet asked for, or else the largest of those that name most of the expected columns."""
    sheets = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [one.name for one in sheets]
    if wanted is not None:
        if (name := locate(wanted, names)) is None:
            raise ValueError(f"there is no sheet {quote(wanted)}; it has {listing(names, 12)}.")
        return book.get_sheet_by_name(name), []
    visible = [one.name for one in sheets if one.visible == calamine.SheetVisibleEnum.Visible]
    used = [sheet for sheet in map(book.get_sheet_by_name, visible or names) if sheet.height]
    if not used:
        raise ValueError("the workbook is empty.")
    expected = set(map(loose, hints.names))

    def named(row: list[Any]) -> int:
        return len(expected.intersection(loose(cell) for cell in row if isinstance(cell, str)))

    def merit(sheet: calamine.CalamineSheet) -> tuple[int, int]:
        return max(map(named, _rows(sheet, data, 60)), default=0), sheet.height * sheet.width

    best = max(used, key=merit)
    others = [sheet.name for sheet in used if sheet is not best]
    note = f"Read the sheet {quote(best.name)}, not {listing(others)}; --sheet chooses another."
    return best, [note] if others else []


def _rows(sheet: calamine.CalamineSheet, data: bytes, most: int | None = None) -> list[list[Any]]:
    try:
        return sheet.to_python(nrows=most)
    # A panic in calamine's Rust is no `Exception`, and its class cannot be imported.
    except BaseException as error:
        if type(error).__name__ not in ("OverflowError", "PanicException"):
            raise
    cells = [cell.decode() for xml in _sheets(data) for cell in _HUGE_CELL.findall(xml)]
    raise ValueError(
        f"a duration or time is absurdly large; correct it, or format it as a number (look at "
        f"{listing(cells, 3) or 'the sheet ' + quote(sheet.name)})."
    )


def _sheets(data: bytes) -> Iterator[bytes]:
    """The XML of each sheet of an xlsx file."""
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        yield from map(archive.read, fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"))


def _check_extent(data: bytes) -> None:
    """Refuses a sheet with a far-off cell, for which calamine would fill in the whole rectangle."""
    for xml in _sheets(data):
        columns, height = set(), 0
        for cell in _FILLED_CELL.finditer(xml):
            columns.add(cell[1])
            height = max(height, int(cell[2]))
        last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
        width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(last[::-1]))
        if width * height > limits.MAX_SHEET_CELLS:
            raise ValueError(
                f"a sheet reaches to {last.decode()}{height}, past the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells; delete stray cells, or save it as CSV."
            )
