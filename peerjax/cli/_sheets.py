"""Recheck sheets as files: out with each row's content, and back as a spreadsheet saves them."""

import hashlib
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags

from peerjax.classifier import forecast
from peerjax.cli._rows import row_names
from peerjax.files import peek_json
from peerjax.inference.checks import ANSWER, DESIGN, ORDER, locate, read_checks
from peerjax.report.recheck import CODE
from peerjax.storage.edits import answer_columns, answered_files
from peerjax.tables import (
    Labels,
    ReadOptions,
    Table,
    counted,
    listing,
    quote,
    read_labels,
    read_table,
    schema_of,
)

_OWN_COLUMNS, _GIVEN = (ANSWER, ORDER, DESIGN), "given_label"
# What people type for a row that they cannot judge, unless it is one of the classes.
_NO_ANSWER = ("?", "??", "-", "--", "skip", "skipped", "n/a", "#n/a", "na", "nan")
# What a spreadsheet makes of a typed class such as 1-2 or 3/4.
_DATE = re.compile(r"\d\d?[-. ]+[^\W\d]{3}|[^\W\d]{3}[-. ]+\d\d|\d+([-/.])\d+\1\d+(?: 00:00:00)?")
# A name gives the label away if, without its digits, it misses less than this; see `Forecast`.
_TELLING = 0.4
_MOST_CORRECTED = 0.05


class Answers(NamedTuple):
    """`checked` for `fit`, the labels with any new class appended, and sentences for the user."""

    checked: list[pd.DataFrame] | None
    labels: Labels
    notes: list[str]


def shown_columns(table: Table, typed: list[str], label_columns: list[str]) -> list[str]:
    """The columns that `--show` names."""
    names = list(dict.fromkeys(map(table.find, typed)))
    if hidden := [name for name in names if name in label_columns]:
        raise flags.Error(f"--show names the label {quote(hidden[0])}, which would sway a checker")
    return names


def telling_columns(
    table: Table, id_column: str | None, images: Sequence[str], labels: pd.Series
) -> list[str]:
    """The ids and paths that are private, or show a row's label as `yes/29.jpg` does."""
    codes = pd.factorize(labels)[0]

    def tells(name: str) -> bool:
        cells = table.written(name).loc[labels.index]
        folders = cells.str.replace(r"[^/\\]*$", "", regex=True)
        words = cells.str.replace(r"\d+", "", regex=True)
        return is_private(cells) or any(
            forecast(one, codes).miss < _TELLING or _spells(one, labels) for one in (folders, words)
        )

    return [name for name in dict.fromkeys([id_column, *images]) if name and tells(name)]


def is_private(ids: pd.Series) -> bool:
    """Whether the ids are mail addresses, which stay off what is passed around."""
    return bool(ids.astype(str).str.contains("@", regex=False).mean() > 0.5)


def _spells(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether nearly every cell has its label as a word, however few rows each class has."""
    words = cells.str.casefold().str.split(r"[\W_]+", regex=True)
    named = [str(label).casefold() in own for label, own in zip(labels, words, strict=True)]
    return bool(np.mean(named) > 1 - _TELLING / 2)


def _row_codes(ids: pd.Series) -> pd.Series:
    """Names that tell nothing, and that a spreadsheet leaves alone."""
    digests = (hashlib.blake2b(str(one).encode(errors="replace"), digest_size=6) for one in ids)
    return pd.Series([f"r{one.hexdigest()}" for one in digests], ids.index, name=CODE)


def sheet_rows(
    sheet: pd.DataFrame,
    table: Table,
    id_column: str | None,
    content: Sequence[str],
    telling: Collection[str],
) -> pd.DataFrame:
    """The sheet with the ids and the `content` columns as written, but for the `telling` ones."""
    ids = row_names(table, id_column, _OWN_COLUMNS).loc[sheet.index].astype(str)
    ids = _row_codes(ids) if id_column in telling else ids
    columns: dict[Any, Any] = {ids.name: ids, ANSWER: ""}
    for name in (name for name in content if name not in telling):
        shown = name
        while answer_columns([shown]) or _key(shown) in map(_key, (*columns, *_OWN_COLUMNS)):
            shown += " (data)"
        columns[shown] = table.written(name, sheet.index)
    return pd.DataFrame(columns, dtype=object).assign(**sheet[[ORDER, DESIGN]])


def add_stored_answers(values: flags.FlagValues) -> None:
    """Adds to `--checked` the files in `--out` that hold answers, so that a rerun loses none."""
    if values.out:
        named = [Path(path).resolve() for path in values.checked]
        stored = answered_files(Path(values.out).expanduser())
        others = [str(path) for path in stored if path.resolve() not in named]
        values["checked"].value = [*values.checked, *others]


def check_answers_kept(values: flags.FlagValues) -> None:
    """Measured results give way only to measured ones."""
    summary = Path(values.out).expanduser() / "summary.json"
    if not values.checked and peek_json(summary).get("checks"):
        raise ValueError(
            f"the results in {summary.parent} rest on answers that were saved elsewhere; name "
            "them in --checked, or choose another --out."
        )


def read_checked(
    values: flags.FlagValues, table: Table, id_column: str | None, labels: Labels, index: pd.Index
) -> Answers:
    """Reads the sheets and chosen rows of `--checked`, for the labelled rows `index` of `table`."""
    paths = values.checked
    given = pd.Series(labels.codes, table.frame.index).loc[index].to_numpy()
    ids = row_names(table, id_column, _OWN_COLUMNS).loc[index]
    names, parts, notes = {str(ids.name): pd.Index(ids), str(index.name): index}, [], []
    for path in paths:
        file = _read_sheet(path, values.encoding)
        notes += [f"{path}: {note}" for note in file.notes]
        own, answers = _own_columns(file, path, ids, id_column), 0
        for name in answer_columns(file.names) or [file.find(ANSWER)]:
            labels, classes, unsure = _classes(file.written(name), labels, path, values.encoding)
            if unsure:
                notes.append(f"{path}: the answers {listing(unsure)} are taken as skips.")
            part = own.assign(**{ANSWER: classes})
            part.attrs["source"] = path
            _check_given(part, names[str(part.index.name)], given, labels)
            answers += int(part[ANSWER].notna().sum())
            # A list of chosen rows may be long and mostly blank, and its blank rows say nothing.
            parts.append(part[part[ANSWER].notna() | (part.get(DESIGN, "") != "")])
        notes.append(f"Read {path}: {counted(answers, 'answer')}.")
    if not any(part[ANSWER].notna().any() for part in parts):
        if not values["checked"].present:
            return Answers(None, labels, notes)
        raise ValueError(f"{', '.join(paths)}: the column {ANSWER} holds no answers yet.")
    try:
        rows = [locate(part, names[str(part.index.name)], given) for part in parts]
    except ValueError as error:
        hint = " If it was drawn with NA or the like as a class, pass --keep_label."
        raise ValueError(f"{error}{hint * bool((labels.codes < 0).any())}") from None
    # Conflicts are looked for here too, where they can be named by the user's ids.
    named = pd.Index(ids) if ids.is_unique else index
    renamed = [part.set_axis(named[one]) for part, one in zip(parts, rows, strict=True)]
    read_checks(renamed, named, labels.values, given)
    checked = [part.set_axis(index[one]) for part, one in zip(parts, rows, strict=True)]
    return Answers(checked, labels, notes)


def _read_sheet(path: str, encoding: str | None) -> Table:
    try:
        return read_table(path, ReadOptions(encoding=encoding), like=schema_of([ANSWER], {}, True))
    except ValueError as error:
        hint = " That flag applies to the table too; if that is UTF-8, save the sheet as CSV UTF-8."
        raise ValueError(f"{error}{hint * ('--encoding=cp' in str(error))}") from None


def _check_given(part: pd.DataFrame, names: pd.Index, given: np.ndarray, labels: Labels) -> None:
    """A list of issues shows by its given labels whether it is about this table."""
    if _GIVEN not in part or not names.is_unique:
        return
    rows = names.astype(str).get_indexer(part.index)
    part, given = part[rows >= 0], given[rows[rows >= 0]]
    listed = part[_GIVEN].map(
        {text: labels.find(text.removeprefix("'")) for text in part[_GIVEN].unique()}
    )
    # The user may have corrected the table itself, by their answers and on a few other rows.
    is_foreign = (listed != given) & (labels.values[given] != part[ANSWER])
    if is_foreign[part[ANSWER].notna()].any() or is_foreign.mean() > _MOST_CORRECTED:
        raise ValueError(
            f"{part.attrs['source']} is about another table: its {_GIVEN} of row "
            f"{quote(part.index[is_foreign][0])} is not this one's. Move it, or choose another "
            "--out."
        )


def _own_columns(file: Table, path: str, ids: pd.Series, id_column: str | None) -> pd.DataFrame:
    """The sheet's own columns as text, indexed by ids or, where those cannot serve, by lines."""
    found = {_key(name): name for name in reversed(file.names)}
    lines = str(ids.index.name)
    choices = [str(ids.name), id_column, f"{id_column}_id", lines]
    if not ids.is_unique or (ids == "").any():
        choices.insert(0, lines)
    if (
        name := next((one for one in (*choices, CODE) if one and _key(one) in found), None)
    ) is None:
        raise ValueError(
            f"{path}: it has no column {quote(ids.name)} to name the rows by, only "
            f"{listing(file.names)}. Is it from another table?"
        )
    kept = (ORDER, DESIGN, *[_GIVEN] * (_key(DESIGN) not in found))
    columns = {own: file.written(found[_key(own)]) for own in kept if _key(own) in found}
    names = file.written(found[_key(name)])
    if name == CODE:
        names = names.map(dict(zip(_row_codes(ids), ids, strict=True))).fillna(names)
    index = pd.Index(names, name=lines if name == lines else ids.name)
    return pd.DataFrame(columns, file.frame.index).set_axis(index)


def _key(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).casefold())) or str(name)


def _classes(
    typed: pd.Series, labels: Labels, path: str, encoding: str | None
) -> tuple[Labels, np.ndarray, list[str]]:
    """The labels with any new class, each answer in their values or None, and the non-answers."""
    values: dict[str, Any] = {"": None}
    unsure = []
    for text in typed[typed != ""].unique():
        # A saved sheet has an apostrophe before a label that looks like a formula.
        spellings = [text, text.removeprefix("'")]
        if encoding:  # A sheet of format 1 is UTF-8 with no mark to say so.
            spellings.append(text.encode(encoding, "replace").decode(errors="replace"))
        if (
            code := next((one for one in map(labels.find, spellings) if one is not None), None)
        ) is None:
            if encoding and labels.find(text.encode().decode(encoding, "replace")) is not None:
                raise ValueError(
                    f"{path} is {encoding}, but the table is UTF-8, and --encoding applies to "
                    "both; save the sheet as CSV UTF-8, and drop the flag."
                )
            if _DATE.fullmatch(text):
                raise ValueError(
                    f"{path}: the answer {quote(text)} is no class, and a spreadsheet may have "
                    "made a date of one; type the class with an apostrophe in front."
                )
            new = read_labels(pd.Series([text]), missing=_NO_ANSWER)
            if not new.names:
                unsure.append(text)
                values[text] = None
                continue
            code, labels = len(labels.names), _with_class(labels, new)
        values[text] = labels.values.tolist()[code]
    return labels, np.array([values[text] for text in typed], object), unsure


def _with_class(labels: Labels, new: Labels) -> Labels:
    if labels.values.dtype == new.values.dtype:
        values = np.concatenate([labels.values, new.values])
    else:
        values = np.array([*labels.values.tolist(), *new.names], object)
    return labels._replace(names=[*labels.names, *new.names], values=values)
