"""From every answer so far to the record of checks, with each sheet's design."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.evidence._matching import few, find_classes
from peerjax.inference import Labels
from peerjax.inference.checks import Checks, Round, Ticket, decode, inclusion

ANSWER_COLUMNS = ["row", "answer", "design", "source"]
# With a number, the design of rows that are a plain random sample on the user's word.
AT_RANDOM = "random "


class Answered(NamedTuple):
    """The checks on the labelled rows, and every row's answer as a code of theirs, or -1."""

    checks: Checks
    truth: np.ndarray


class _Entry(NamedTuple):
    row: int
    answer: Any
    ticket: Ticket | None
    source: str


def settle(answers: pd.DataFrame, labels: Labels, names: pd.Index) -> Answered:
    """Raises `ValueError`, with the row's name from `names`, if two answers conflict."""
    cells = answers.astype(object).where(answers.notna(), None).itertuples(index=False)
    entries = [_Entry(row, answer, code and decode(code), by) for row, answer, code, by in cells]
    filled = [entry for entry in entries if entry.answer is not None]
    classes, codes = find_classes([entry.answer for entry in filled], labels.classes)
    columns = find_classes(labels.classes.tolist(), classes)[1]
    truth, agreed = np.full(len(names), -1), _agreed(filled, codes, names)
    truth[list(agreed)] = list(agreed.values())
    new = np.delete(classes, columns).tolist()
    note = (
        f"The answers hold a class that the labels lack: {few(new)}. It is learnt from the checked "
        "rows alone; if it is a typing mistake, correct it."
    )
    is_labelled = labels.codes >= 0
    places, rows = np.cumsum(is_labelled) - 1, np.flatnonzero(truth[is_labelled] >= 0)
    placed = [one._replace(row=int(places[one.row])) for one in entries if is_labelled[one.row]]
    checks = Checks(
        classes=classes,
        given=columns[labels.codes[is_labelled]],
        columns=columns,
        rows=rows,
        truth=truth[is_labelled][rows],
        samples=[*_samples(placed), *_plain_samples(answers, places, is_labelled)],
        rounds=max((entry.ticket.round for entry in filled if entry.ticket), default=0),
        remarks=[note] * bool(new),
    )
    return Answered(checks, truth)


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


def _plain_samples(
    answers: pd.DataFrame, places: np.ndarray, is_labelled: np.ndarray
) -> list[Round]:
    samples, drawn = [], answers[answers["design"].astype(str).str.startswith(AT_RANDOM)]
    for _, batch in drawn.groupby("design")["row"]:
        rows = np.unique(batch.to_numpy(int))
        if size := len(rows := places[rows[is_labelled[rows]]]):
            chances = np.full(size, size / is_labelled.sum())
            samples.append(Round(rows, chances, np.ones(size, bool), np.empty(0, int), 0, 0))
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
