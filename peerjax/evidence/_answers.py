"""The one reader of answers: sheets and chosen rows, from Python or as a tool saved them."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from peerjax.evidence._checks import ANSWER_COLUMNS, AT_RANDOM, FINAL
from peerjax.evidence._locate import Locator, Past, row_codes, row_names
from peerjax.evidence._matching import few, is_counted
from peerjax.evidence._meaning import SKIP, Meanings
from peerjax.evidence._record import Evidence
from peerjax.features import as_frame, has_names
from peerjax.inference.checks import decode
from peerjax.sheet_columns import (
    ANSWER,
    CODE,
    CONFLICT,
    DESIGN,
    GIVEN,
    ORDER,
    answer_columns,
    heading_key,
)
from peerjax.tables import ReadOptions, counted, listing, quote, read_table, schema_of

# In a source, this stands between the file and the person within it.
BY = ", by "
_PERSON = "answered_in_the_tool_by"


class NoAnswersError(ValueError):
    """What was passed as `checked` is blank."""


class _Line(NamedTuple):
    row: int
    answer: Any
    design: str | None
    source: str


def with_answers(
    evidence: Evidence, checked: Any, encoding: str | None = None, at_random: bool = False
) -> Evidence:
    """`add_answers`, for callers that have nowhere to list conflicts but in an error."""
    added = add_answers(evidence, checked, encoding, at_random)
    conflicts = added.answered.conflicts
    if new := [row for row in conflicts if row not in evidence.answered.conflicts]:
        each = [
            f"row {few(added.names[[row]])}: "
            + " and ".join(f"{source} says {few([answer])}" for source, answer in conflicts[row])
            for row in new
        ]
        raise ValueError(
            f"Conflicting answers for {'; '.join(each)}. Keep one answer for each row."
        )
    return added


def add_answers(
    evidence: Evidence,
    checked: Any,
    encoding: str | None = None,
    at_random: bool = False,
    past: Past | None = None,
    named: Callable[[str], str] = str,
) -> Evidence:
    """Adds whatever users pass as `checked` to the answers so far.

    Args:
        checked: A sheet or the path of one, a Series or dict of chosen rows' true labels, a list of
            those, or `None`.
        encoding: That of the files, if it is not UTF-8.
        at_random: Whether the rows that no sheet drew are, together, a plain random sample.
        named: From a file's path to the `source` of its answers.
    """
    parts = list(checked) if isinstance(checked, list | tuple) else [checked]
    if checked is None or not parts:
        return evidence
    meanings, notes, sources, is_blank = Meanings(evidence, encoding), list[str](), [], True
    locator, tag = Locator(evidence, meanings, past), f"{AT_RANDOM}{len(evidence.answers)}"
    held = evidence.answers.astype(object).where(evidence.answers.notna(), None)
    lines = [_Line(*line) for line in held.itertuples(index=False)]
    for number, part in enumerate(parts):
        source = "checked" if len(parts) == 1 else f"checked[{number}]"
        if is_file := isinstance(part, str | os.PathLike):
            source = os.fspath(part)
            part = _read_file(source, encoding, notes)
        sheet, columns = _own_columns(_as_sheet(part, source), evidence, source, is_file)
        if ORDER in sheet and DESIGN not in sheet:
            notes.append(f"{source} has lost its {DESIGN!r} column, so its rows count as chosen.")
        new, name = list[_Line](), named(source) if is_file else source
        for typed in columns:
            answers = meanings.of(typed, source, notes)
            rows, designs = locator.rows(sheet, answers, source)
            designs = [FINAL] * len(sheet) if CONFLICT in sheet else designs
            # One file may hold several people's answers, in its lines or in its columns.
            heading = "" if heading_key(typed.name) == heading_key(ANSWER) else typed.name
            people = sheet[_PERSON] if _PERSON in sheet else [heading] * len(sheet)
            by = [f"{name}{BY}{person}" if person else name for person in people]
            new += map(_Line, rows.tolist(), answers, designs, by)
        new = [line for line in new if line.row >= 0]
        is_blank &= all(line.answer is None or line.answer is SKIP for line in new)
        notes += _revisions(lines, new, evidence, source) if is_file else []
        lines = _merged(lines, new, is_file, tag if at_random else None)
        sources.append(source)
    if is_blank and _count(lines) == evidence.answers["answer"].count():
        raise NoAnswersError(f"{', '.join(sources)}: the column {ANSWER} holds no answers yet.")
    return dataclasses.replace(
        evidence,
        answers=pd.DataFrame(lines, columns=ANSWER_COLUMNS, dtype=object),
        populations=locator.populations,
        notes=[*evidence.notes, *notes],
    )


def _count(lines: list[_Line]) -> int:
    return sum(line.answer is not None for line in lines)


def _said(lines: list[_Line]) -> dict[tuple[str, int], _Line]:
    return {(line.source, line.row): line for line in lines if line.answer is not None}


def _merged(held: list[_Line], new: list[_Line], is_file: bool, tag: str | None) -> list[_Line]:
    """What a file says of a row replaces what it said before. A blank takes nothing back."""
    earlier, said = (_said(held), _said(new)) if is_file else ({}, {})
    lines = [one._replace(answer=None) if (one.source, one.row) in said else one for one in held]
    for line in new:
        design = line.design or earlier.get((line.source, line.row), line).design or tag
        lines.append(
            line._replace(answer=None if line.answer is SKIP else line.answer, design=design)
        )
    # A blank line matters only as a turn on a sheet.
    return list(dict.fromkeys(one for one in lines if one.answer is not None or decode(one.design)))


def _revisions(held: list[_Line], new: list[_Line], evidence: Evidence, source: str) -> list[str]:
    """Two people may have saved under one name, so every answer that gives way is named."""
    earlier, said, names = _said(held), _said(new), evidence.names
    changed = [
        f"{few(names[[row]])} was {few([old.answer])}"
        for (by, row), old in earlier.items()
        if row < len(names) and said.get((by, row), old).answer != old.answer
    ]
    blanked = len({(line.source, line.row) for line in new} & earlier.keys() - said.keys())
    return [
        *[f"{source} has changed its earlier answers: {'; '.join(changed)}."] * bool(changed),
        *[
            f"{source} is now blank on {counted(blanked, 'row')} that it had answered. Those "
            "answers stand; a ? takes one back."
        ]
        * bool(blanked),
    ]


def _read_file(path: str, encoding: str | None, notes: list[str]) -> pd.DataFrame:
    try:
        file = read_table(path, ReadOptions(encoding=encoding), like=schema_of([ANSWER], {}, True))
    except ValueError as error:
        hint = " That flag applies to the table too; if that is UTF-8, save the sheet as CSV UTF-8."
        raise ValueError(f"{error}{hint * ('--encoding=cp' in str(error))}") from None
    notes += [f"{path}: {note}" for note in file.notes]
    cells = file.excerpt(file.names, file.frame.index)
    if DESIGN not in cells or not file.bookkeeping:
        return cells
    # A sheet that went through a labelling tool, whose own ids name its tasks.
    answers = cells.get(file.roles.get("label", ANSWER), "")
    people = cells.get(file.roles.get("annotator", "annotator"), "")
    return cells[[DESIGN]].assign(**{ANSWER: answers, _PERSON: people})


def _as_sheet(part: Any, source: str) -> pd.DataFrame:
    if isinstance(part, Mapping):
        part = pd.Series(part, dtype=object)
    if isinstance(part, pd.Series):
        return part.to_frame(ANSWER)
    if not has_names(part):
        raise ValueError(
            f"{source} must be a recheck sheet or its path, or a Series of true labels on the "
            f"table's index; found {type(part).__name__}."
        )
    return as_frame(part)


def _own_columns(
    frame: pd.DataFrame, evidence: Evidence, source: str, is_file: bool
) -> tuple[pd.DataFrame, list[pd.Series]]:
    """The sheet's bookkeeping, indexed by the rows' names, and each column of answers."""
    found = {heading_key(name): name for name in reversed(frame.columns)}
    headings = answer_columns(list(map(str, frame.columns)))
    if not headings:
        raise ValueError(f"{source} has no {ANSWER!r} column; it has {few(frame.columns)}.")
    kept = (ORDER, DESIGN, CONFLICT, _PERSON, *[GIVEN] * (DESIGN not in found))
    own = {name: frame[found[heading_key(name)]] for name in kept if heading_key(name) in found}
    ids, lines = row_names(evidence), evidence.index.name
    choices = [ids.name, f"{ids.name}_id", lines, CODE]
    if ids.has_duplicates or (ids == "").any():
        choices.insert(0, lines)
    choices = [one for one in choices if one and one not in (ANSWER, ORDER, DESIGN)]
    name = next((one for one in choices if heading_key(one) in found), None)
    if name is not None and (is_file or (is_counted(frame.index) and frame.index.name is None)):
        names = frame[found[heading_key(name)]]
        if name == CODE:
            names = names.map(dict(zip(row_codes(ids), ids, strict=True))).fillna(names)
        index = pd.Index(names, name=lines if name == lines else ids.name)
    elif is_file and DESIGN in own and all(map(decode, own[DESIGN])):
        index = pd.Index([None] * len(frame), object)
    elif is_file:
        raise ValueError(
            f"{source}: it has no column {quote(ids.name)} to name the rows by, only "
            f"{listing(frame.columns)}. Is it from another table?"
        )
    elif evidence.spellings is not None and frame.index.name is None and DESIGN not in own:
        raise ValueError(
            f"This audit is of a file, and names its rows by {quote(ids.name)}, not by position. "
            f"Index {source} by that, and give the index that name."
        )
    else:
        index = frame.index
    sheet = pd.DataFrame({name: column.to_numpy() for name, column in own.items()}, index)
    return sheet, [frame[name] for name in headings]
