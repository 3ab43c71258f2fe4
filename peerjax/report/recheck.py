"""The recheck sheet as one offline page, which saves the answers as the same CSV file."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from peerjax.evidence import Evidence, row_codes, row_names
from peerjax.inference.checks import decode, fingerprints
from peerjax.report._jinja import fill
from peerjax.report.content import Content
from peerjax.report.wording import short
from peerjax.sheet_columns import ANSWER, CODE, DESIGN, NO_CLASS, ORDER, SKIP_WORDS
from peerjax.storage import Ledger
from peerjax.tables import write_csv

PAGE = "recheck.html"
_BOOKKEEPING = (ANSWER, ORDER, DESIGN)
_HINT_LENGTH, _TELLING_ROWS = 300, 20
_TAKEN_BACK = ["?"]


class Project(NamedTuple):
    """What lets a page take up the answers that the browser holds for earlier sheets.

    Attributes:
        name: The same for every sheet of a table and its later editions.
        table: The fingerprint of today's labels. Sheets that were drawn from those can be placed.
        known: So can these designs, each of which has the answers that the audit holds for it.
        keys: By design, what its row is known by on every sheet. The default is its content.
        released: The rows and storage key of a page that an earlier release wrote in this folder.
        taker: What takes the saved file.
    """

    name: str
    table: int
    known: dict[str, list[str]]
    keys: dict[str, str]
    released: list[dict[str, Any]]
    taker: str

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        content: Content,
        folder: Path,
        taker: str,
        ledger: Ledger | None = None,
    ) -> Self:
        known, keys, first = dict[str, list[str]](), dict[str, str](), dict[int, str]()
        answers = evidence.answers.dropna()
        for design, answer in zip(
            answers["design"], evidence.spell(answers["answer"]), strict=True
        ):
            known.setdefault(design, []).append(answer)
        if ledger is not None:
            keys = {code: first.setdefault(row, code) for code, (row, _) in ledger.drawn.items()}
            taken_back = dict.fromkeys(ledger.answered, _TAKEN_BACK)
            known = {code: [] for code in keys} | taken_back | known
        name = _name(evidence, content) if ledger is None else ledger.project
        table = fingerprints(evidence.given.codes)[0]
        return cls(name, table, known, keys, _released(folder / PAGE), taker)


def _name(evidence: Evidence, content: Content) -> str:
    """Batches of rows may agree in all of their ids and labels."""
    some = np.arange(len(evidence.index))[:_TELLING_ROWS]
    names = int(pd.util.hash_pandas_object(row_names(evidence), index=False).sum())
    cells = [content.cells(name, some) for name in content.columns]
    return row_codes([(names, fingerprints(evidence.labels.codes), cells)])[0]


def render_sheet(
    sheet: pd.DataFrame,
    classes: Sequence[str],
    project: Project,
    *,
    title: str,
    file_name: str,
    texts: Sequence[str] = (),
    images: Mapping[str, Sequence[str | None]] | None = None,
) -> str:
    """The page for `sheet`, which has the columns of the CSV file, with the id first.

    Args:
        texts: The columns to set as running text rather than as fields.
        images: For each image column, every row's picture as a data URL, or `None`.
    """
    images, cells = images or {}, sheet.astype(object).where(sheet.notna(), "").astype(str)
    naming = sheet.columns[0]
    apart = {*_BOOKKEEPING, *images} | ({naming} - set(texts))
    shown = [name for name in sheet.columns if name not in apart]
    texts, fields = (
        [name for name in shown if (name in texts) == is_text] for is_text in (True, False)
    )
    # The page only places these cells, so its file is as safe in a spreadsheet as the sheet.
    header, *lines = _written(sheet)
    rows, is_named = _rows(header, lines, project.keys), naming not in (CODE, *texts, *images)
    names, prose, values = (cells[some].to_numpy().tolist() for some in (naming, texts, fields))
    for at, (row, line) in enumerate(zip(rows, lines, strict=True)):
        row["name"] = f"{naming} {names[at]}" if is_named else f"Row {row['order']}"
        row |= {"texts": prose[at], "fields": values[at]}
        row |= {"images": [column[at] for column in images.values()], "cells": line}
    data = {
        **{key: getattr(project, key) for key in ("table", "known", "released")},
        "project": project.name,
        "file": file_name,
        "header": header,
        "rows": rows,
        "texts": texts,
        "fields": fields,
        "classes": list(classes),
        "classCells": [cell for (cell,) in _written(pd.DataFrame({ANSWER: classes}))[1:]],
        "noClass": NO_CLASS,
        "skips": SKIP_WORDS,
    }
    scripts = ["answers.js", "recheck.js"]
    return fill(
        PAGE, style="recheck.css", scripts=scripts, title=title, taker=project.taker, data=data
    )


def _rows(
    header: list[str], lines: list[list[str]], keys: Mapping[str, str]
) -> list[dict[str, Any]]:
    """What the browser keeps of each of a sheet's lines."""
    rows = []
    for name, _, *content, order, design in lines:
        ticket = decode(design)
        rows.append(
            {
                "key": keys.get(design) or row_codes([(name, content)])[0],
                "name": f"{header[0]} {name}",
                "hint": short(" · ".join(content), _HINT_LENGTH),
                "id": [header[0], name],
                "order": order,
                "design": design,
                "table": ticket and ticket.sequence,
            }
        )
    return rows


def _released(page: Path) -> list[dict[str, Any]]:
    """Each page hands this on to the one that replaces it."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        (text,) = re.findall(r'id="content">(.*?)</script>', page.read_text("utf-8"), re.DOTALL)
        if "released" in (data := json.loads(text)):
            return list(data["released"])
        header, *lines = data["csv"]
        return [{"key": data["key"], "rows": _rows(header, lines, {})}]
    return []


def _written(frame: pd.DataFrame) -> list[list[str]]:
    """The header and the rows, as `write_csv` spells their cells."""
    stream = io.StringIO(newline="")
    write_csv(stream, frame)
    stream.seek(0)
    limit = csv.field_size_limit(2**31 - 1)
    try:
        return list(csv.reader(stream))
    finally:
        csv.field_size_limit(limit)
