"""The recheck sheet as one offline page, which saves the answers as the same CSV file."""

import base64
import csv
import hashlib
import io
from collections.abc import Mapping, Sequence

import pandas as pd

from peerjax.report._jinja import environment
from peerjax.sheet_columns import ANSWER, CODE, DESIGN, ORDER
from peerjax.tables import write_csv

_BOOKKEEPING = (ANSWER, ORDER, DESIGN)


def render_sheet(
    sheet: pd.DataFrame,
    classes: Sequence[str],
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
    images = images or {}
    shown = [name for name in sheet.columns[1:] if name not in _BOOKKEEPING]
    cells = sheet.astype(object).where(sheet.notna(), "").astype(str)
    naming = "order" if sheet.columns[0] in (CODE, *images) else sheet.columns[0]
    content = {
        "key": f"peerjax-recheck:{sheet['design'].iloc[0]}:{len(sheet)}",
        "file": file_name,
        "ids": [f"{'Row' if naming == 'order' else naming} {cell}" for cell in cells[naming]],
        "images": list(images.values()),
        "texts": [[name, cells[name].tolist()] for name in shown if name in texts],
        "fields": [[name, cells[name].tolist()] for name in shown if name not in {*texts, *images}],
        "classes": list(classes),
        # The page only places these cells, so its file is as safe in a spreadsheet as the sheet.
        "classCells": [cell for (cell,) in _written(pd.DataFrame({ANSWER: classes}))[1:]],
        "csv": _written(sheet),
        "answerColumn": sheet.columns.get_loc(ANSWER),
    }
    script = environment().get_template("recheck.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment().get_template("recheck.html")
    return page.render(title=title, content=content, script=script, digest=digest)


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
