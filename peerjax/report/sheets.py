"""A recheck sheet as files, with each row's content and nothing that would tell its label."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peerjax.auditing import Audit
from peerjax.evidence import row_codes, row_names
from peerjax.files import write_json, write_text
from peerjax.pool.leaks import forecast
from peerjax.report import studio
from peerjax.report.content import Content
from peerjax.report.recheck import PAGE, Project, render_sheet
from peerjax.sheet_columns import ANSWER, CODE, CONFLICT, DESIGN, ORDER, answer_columns, heading_key
from peerjax.storage.edits import unedited
from peerjax.tables import write_csv

_OWN_COLUMNS = (ANSWER, ORDER, DESIGN)
# A name gives the label away if, without its digits, it misses less than this; see `Forecast`.
_TELLING = 0.4


def sheet_targets(
    folder: Path, label_studio: bool = False, sources: Collection[str] = ()
) -> dict[str, Path]:
    """The page saves its answers under the sheet's name, so that is not one of the `sources`.

    The page keeps its own name, as some browsers keep a page's progress under its path.
    """
    sheet = unedited(folder / "recheck.csv", {Path(source).name for source in sources})
    found = {"sheet": sheet, "page": folder / PAGE}
    for_studio = {"tasks": folder / "studio_tasks.json", "config": folder / "studio_config.xml"}
    return found | (for_studio if label_studio else {})


def write_sheet(
    found: Audit,
    drawn: pd.DataFrame,
    content: Content,
    paths: dict[str, Path],
    project: Project,
    title: str,
) -> None:
    """Writes `drawn`, which is indexed by position."""
    rows = drawn.index.to_numpy()
    sheet = _with_content(found, rows, content).assign(**drawn[[ORDER, DESIGN]])
    write_csv(paths["sheet"], sheet, for_editing=True)
    classes = found.evidence.spell(found.findings.classes)
    texts, images = content.texts, content.pictures(rows, large=True)
    page = render_sheet(
        sheet,
        classes,
        project,
        title=title,
        file_name=paths["sheet"].name,
        texts=texts,
        images=images,
    )
    write_text(paths["page"], page)
    if "tasks" in paths:
        tasks, config = studio.project(sheet, classes, texts, images)
        write_json(paths["tasks"], tasks)
        write_text(paths["config"], config)


def apart_from(ids: pd.Index, taken: Collection[str]) -> pd.Index:
    """The ids, under a heading that is not among `taken`."""
    return ids.rename(f"{ids.name}_id") if ids.name in taken else ids


def is_private(ids: pd.Index | pd.Series) -> bool:
    """Whether the ids are mail addresses, which stay off what is passed around."""
    return ids.dtype.kind not in "iu" and bool(np.mean(["@" in str(one) for one in ids]) > 0.5)


def _with_content(found: Audit, rows: np.ndarray, content: Content) -> pd.DataFrame:
    evidence, ids = found.evidence, row_names(found.evidence)
    given = pd.Series(evidence.spell(evidence.given.classes)).iloc[evidence.given.codes]

    def tells(name: str, cells: list[str]) -> bool:
        return name not in content.asked and _tells(pd.Series(cells, dtype=object), given)

    columns = {apart_from(ids, _OWN_COLUMNS).name: list(map(str, ids[rows]))}
    if ids.dtype.kind not in "iu" and tells(ids.name, list(map(str, ids[evidence.labelled]))):
        columns = {CODE: row_codes(ids[rows])}
    columns[ANSWER] = [""] * len(rows)
    # An id that is also the text is what the checker judges, whatever it tells.
    hidden = set() if CODE in columns and ids.name in content.texts else {ids.name}
    hidden |= {one for one in content.images if tells(one, content.cells(one, evidence.labelled))}
    shown = {name: content.cells(name, rows) for name in content.columns if name not in hidden}
    return pd.DataFrame(beside(columns, shown), rows, dtype=object)


def beside(own: dict[Any, list[Any]], shown: dict[str, list[str]]) -> dict[Any, list[Any]]:
    """A file's `own` columns, and the table's under names that are not taken for those."""
    columns = dict(own)
    for name, cells in shown.items():
        taken = set(map(heading_key, (*columns, *_OWN_COLUMNS, CONFLICT)))
        while answer_columns([name]) or heading_key(name) in taken:
            name += " (data)"
        columns[name] = cells
    return columns


def _tells(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether ids or paths are private, or show a row's label as `yes/29.jpg` does."""
    codes = pd.factorize(labels)[0]
    folders = cells.str.replace(r"[^/\\]*$", "", regex=True)
    words = cells.str.replace(r"\d+", "", regex=True)
    return is_private(cells) or any(
        forecast(one, codes).miss < _TELLING or _spells(one, labels) for one in (folders, words)
    )


def _spells(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether nearly every cell has its label as a word, however few rows each class has."""
    words = cells.str.casefold().str.split(r"[\W_]+", regex=True)
    named = [str(label).casefold() in own for label, own in zip(labels, words, strict=True)]
    return bool(np.mean(named) > 1 - _TELLING / 2)
