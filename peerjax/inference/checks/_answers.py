"""Reads filled sheets and chosen rows into one record of checks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.inference.checks._design import inclusion
from peerjax.inference.checks._matching import few, find_classes, find_rows, is_same_name
from peerjax.inference.checks._record import Checks, Round
from peerjax.inference.checks._sheet import ANSWER, DESIGN, ORDER
from peerjax.inference.checks._ticket import Ticket, decode, fingerprints, ranks


class _Entry(NamedTuple):
    row: int
    answer: Any
    ticket: Ticket | None
    source: str


def read_checks(checked: Any, index: pd.Index, classes: np.ndarray, given: np.ndarray) -> Checks:
    """Understands what users pass as `checked`.

    Args:
        checked: A sheet, a Series or dict of chosen rows' true labels, or a list of those. An
            error calls each by its `attrs["source"]`, if it has one.
        index: The table's row names.
        classes: Its sorted labels.
        given: The code of each row's label.
    """
    parts = list(checked) if isinstance(checked, list | tuple) else [checked]
    entries: list[_Entry] = []
    notes: list[str] = []
    for number, part in enumerate(parts):
        source = "checked" if len(parts) == 1 else f"checked[{number}]"
        entries += _entries(part, source, index, given)
        if isinstance(part, pd.DataFrame) and ORDER in part and DESIGN not in part:
            notes.append(f"A sheet has lost its {DESIGN!r} column, so its rows count as chosen.")
    filled = [entry for entry in entries if entry.answer is not None]
    if not filled:
        raise ValueError(f"checked holds no answers; fill in its {ANSWER!r} column first.")
    found, codes = find_classes([entry.answer for entry in filled], classes)
    truth = _agreed(filled, codes, index)
    columns = find_classes(classes.tolist(), found)[1]
    if new := np.delete(found, columns).tolist():
        notes.append(
            f"The answers hold a class that the labels lack: {few(new)}. It is learnt from the "
            "checked rows alone; if it is a typing mistake, correct it."
        )
    rows = np.array(sorted(truth))
    return Checks(
        classes=found,
        given=columns[given],
        columns=columns,
        rows=rows,
        truth=np.array([truth[row] for row in rows]),
        samples=_samples(entries),
        rounds=max((entry.ticket.round for entry in filled if entry.ticket), default=0),
        remarks=notes,
    )


def locate(part: pd.DataFrame, index: pd.Index, given: np.ndarray) -> np.ndarray:
    """The table's position for each row of one sheet. Each needs an answer or a design."""
    return np.array([entry.row for entry in _entries(part, "checked", index, given)], int)


def _entries(part: Any, source: str, index: pd.Index, given: np.ndarray) -> list[_Entry]:
    source = getattr(part, "attrs", {}).get("source", source)
    if isinstance(part, Mapping):
        part = pd.Series(part, dtype=object)
    if isinstance(part, pd.Series):
        part = part.to_frame(ANSWER)
    if not isinstance(part, pd.DataFrame):
        raise ValueError(
            f"{source} must be a sheet from recheck_sheet, or a Series of true labels on the "
            f"table's index; found {type(part).__name__}."
        )
    if ANSWER not in part:
        raise ValueError(f"{source} has no {ANSWER!r} column; it has {few(part.columns)}.")
    names, answers = part.index.tolist(), _cells(part[ANSWER])
    codes = _cells(part[DESIGN]) if DESIGN in part else [None] * len(part)
    tickets = [None if code is None else decode(code) for code in codes]
    if any(tickets) or ORDER in part:
        pairs = zip(names, codes, tickets, strict=True)
        if damaged := [name for name, code, ticket in pairs if code is not None and not ticket]:
            raise ValueError(
                f"{source}: the {DESIGN!r} of row {few(damaged)} has been changed. Copy it again "
                "from the sheet as it was drawn."
            )
    drawn = [(name, ticket) for name, ticket in zip(names, tickets, strict=True) if ticket]
    chosen = [one for one, ticket in enumerate(tickets) if not ticket and answers[one] is not None]
    rows = np.full(len(part), -1)
    rows[[bool(ticket) for ticket in tickets]] = _drawn_rows(drawn, source, index, given)
    if chosen:
        rows[chosen] = find_rows([names[one] for one in chosen], index, source)
    found = zip(rows.tolist(), answers, tickets, strict=True)
    return [_Entry(row, answer, ticket, source) for row, answer, ticket in found if row >= 0]


def _cells(column: pd.Series) -> list[Any]:
    """The values, with None for each kind of blank."""
    cells = zip(column.tolist(), column.isna(), strict=True)
    return [None if absent or not str(cell).strip() else cell for cell, absent in cells]


def _drawn_rows(
    drawn: list[tuple[Any, Ticket]], source: str, index: pd.Index, given: np.ndarray
) -> np.ndarray:
    """The positions of a sheet's rows. The table may have been sorted, but not changed."""
    if not drawn:
        return np.empty(0, int)
    sequence, tally = fingerprints(given)
    another = ValueError(
        f"{source} was drawn from another table, or the table's rows or labels have changed "
        "since. Pass the table as it was, and leave the corrections to the sheet. To use the "
        f"answers as chosen rows instead, remove the sheet's {DESIGN!r} column."
    )
    if any(ticket.tally != tally for _, ticket in drawn):
        raise another
    names = [name for name, _ in drawn]
    if any(ticket.sequence != sequence for _, ticket in drawn):
        try:
            rows = find_rows(names, index, source)
        except ValueError:
            raise another from None
        if (ranks(given)[rows] != [ticket.given for _, ticket in drawn]).any():
            raise another
        return rows
    rows = np.array([ticket.row for _, ticket in drawn])
    pairs = zip(names, index[rows], strict=True)
    if strays := [name for name, drawn_as in pairs if not is_same_name(name, drawn_as)]:
        find_rows(strays, index, source)
        raise ValueError(
            f"{source}: the {DESIGN!r} beside row {few(strays)} belongs to another row. Keep the "
            "sheet's row names, and sort all of its columns together."
        )
    return rows


def _agreed(filled: list[_Entry], codes: np.ndarray, index: pd.Index) -> dict[int, int]:
    first: dict[int, tuple[_Entry, int]] = {}
    conflicts = []
    for entry, code in zip(filled, codes.tolist(), strict=True):
        earlier, earlier_code = first.setdefault(entry.row, (entry, code))
        if code != earlier_code:
            conflicts.append((earlier, entry))
    if conflicts:
        one, other = conflicts[0]
        raise ValueError(
            f"Conflicting answers for row {few(index[[entry.row for entry, _ in conflicts]])}: "
            f"{one.source} says {few([one.answer])} and {other.source} says "
            f"{few([other.answer])}. Keep one answer for each row."
        )
    return {row: code for row, (_, code) in first.items()}


def _samples(entries: list[_Entry]) -> list[Round]:
    sheets: dict[tuple[int, int, int], dict[int, tuple[Ticket, int]]] = {}
    for row, _, ticket, _ in entries:
        if ticket:
            key = (ticket.round, ticket.known, ticket.sheet)
            sheets.setdefault(key, {})[ticket.order] = ticket, row
    filled = [entry for entry in entries if entry.answer is not None]
    answered = {entry.row for entry in filled}
    samples = []
    for (number, known, sheet), turns in sorted(sheets.items()):
        own = {one.ticket.order for one in filled if one.ticket and one.ticket.sheet == sheet}
        if not own:
            continue
        last = _last_turn(np.array(sorted(own)))
        tickets, rows = zip(*(turns[turn] for turn in sorted(turns) if turn <= last), strict=True)
        chances = inclusion(np.array([ticket.arc for ticket in tickets]), tickets[-1].points)
        on_sheet = {row for _, row in turns.values()}
        before = [row for row in _in_time_order(filled, number) if row not in on_sheet][:known]
        samples.append(
            Round(
                rows=np.array(rows),
                chances=np.minimum(chances, 1),
                answered=np.array([row in answered for row in rows]),
                before=np.array(before, int),
                deleted=last - len(rows),
                forgotten=known - len(before),
            )
        )
    return samples


def _last_turn(turns: np.ndarray) -> int:
    """Where the sample ends: a stray answer far down the sheet must not make skips of the gap.

    That is the turn that leaves the narrowest range, judged by the blanks alone. Skips add their
    share to its width, and `n` answers leave about `1.5 / √n`.
    """
    answers = np.arange(1, len(turns) + 1)
    widths = 1 - answers / turns + 1.5 / np.sqrt(answers)
    # Stopping at each skip near the end would make the sample lean to the easy rows.
    return int(turns[np.flatnonzero(widths <= 1.25 * widths.min())[-1]])


def _in_time_order(filled: list[_Entry], before_round: int) -> list[int]:
    """The rows that a round may have left out: those of earlier sheets, then chosen ones."""
    drawn = sorted(
        (ticket.round, ticket.order, row)
        for row, _, ticket, _ in filled
        if ticket and ticket.round < before_round
    )
    chosen = [entry.row for entry in filled if not entry.ticket]
    return list(dict.fromkeys([row for *_, row in drawn] + chosen))
