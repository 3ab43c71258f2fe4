"""Finds the rows that a file of answers is about, in a table that may have changed since."""

import contextlib
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.evidence._matching import few, filled_cells, find_rows, is_same_name
from peerjax.evidence._meaning import Meanings
from peerjax.evidence._record import Evidence
from peerjax.inference.checks import (
    Ticket,
    decode,
    fingerprints,
    name_digest,
    ranks,
    size_when_drawn,
)
from peerjax.sheet_columns import CONFLICT, DESIGN, GIVEN, ORDER
from peerjax.tables import quote

# A user may have corrected this share of the table itself since its issues were listed.
MOST_CORRECTED = 0.05


class Past(NamedTuple):
    """What earlier runs in a folder know. Rows go by position, with the departed ones.

    Attributes:
        drawn: For each design on their sheets, its row and the name that it had there.
        renamed: What the last run called each row, if those names have passed to other rows since.
        older: The lines that the rows had in runs before that, where those differ.
    """

    drawn: Mapping[str, tuple[int, Any]]
    renamed: pd.Index | None = None
    older: Sequence[pd.Index] = ()


def row_codes(ids: Iterable[Any]) -> list[str]:
    """Names that tell nothing, and that a spreadsheet leaves alone."""
    digests = (hashlib.blake2b(str(one).encode(errors="replace"), digest_size=6) for one in ids)
    return [f"r{one.hexdigest()}" for one in digests]


def row_names(evidence: Evidence) -> pd.Index:
    """What a file calls the rows: their ids, or else the index."""
    index = evidence.index.to_flat_index() if evidence.ids is None else evidence.ids
    return index.rename("row" if index.name is None else str(index.name))


class Locator:
    """`populations` gains an entry for each sheet that was drawn before rows were appended."""

    def __init__(self, evidence: Evidence, meanings: Meanings, past: Past | None) -> None:
        self._evidence, self._meanings, self._past = evidence, meanings, past or Past({})
        self.populations = dict(evidence.populations)

    def rows(
        self, sheet: pd.DataFrame, answers: list[Any], source: str
    ) -> tuple[np.ndarray, list[str | None]]:
        """Each line's row and design. A line with no design and no answer has the row -1."""
        evidence, names = self._evidence, sheet.index.tolist()
        is_by_id = evidence.ids is not None and sheet.index.name == evidence.ids.name
        index = row_names(evidence) if is_by_id else evidence.index
        designs = _designs(sheet, source)
        rows, sheets = np.full(len(sheet), -1), dict[int, list[int]]()
        for line, design in enumerate(designs):
            if design and design in self._past.drawn:
                rows[line], drawn_as = self._past.drawn[design]
                _check_names([names[line]], [drawn_as], source)
            elif design and (ticket := decode(design)):
                sheets.setdefault(ticket.sheet, []).append(line)
        for lines in sheets.values():
            tickets = list(filter(None, (decode(designs[line]) for line in lines)))
            own = [names[line] for line in lines]
            rows[lines] = evidence.labelled[self._drawn(own, tickets, index, source)]
            labels = evidence.labels.classes[evidence.labels.codes[rows[lines]]].tolist()
            _check_classes([answers[line] for line in lines], labels, tickets, source)
        chosen = [at for at, one in enumerate(answers) if one is not None and not designs[at]]
        if chosen or GIVEN in sheet:
            index = self._as_listed(sheet, answers, index, is_by_id, source)
            rows[chosen] = find_rows([names[line] for line in chosen], index, source)
        if CONFLICT in sheet and not np.isin(rows[chosen], evidence.answers["row"]).all():
            raise ValueError(f"{source} settles a row that has no conflict; use the latest list.")
        return rows, designs

    def _as_listed(
        self, sheet: pd.DataFrame, answers: list[Any], index: pd.Index, is_by_id: bool, source: str
    ) -> pd.Index:
        """The rows' names when the file was made. A list of ours shows that by its given labels."""
        past, gone = self._past, pd.Index(self._evidence.departed, object)
        if is_by_id and len(gone):
            gone = gone.where(~gone.isin(index) & ~gone.duplicated(), None)
            index = index.append(gone).rename(index.name)
        if past.renamed is not None and past.renamed.name == index.name:
            if GIVEN not in sheet:
                raise ValueError(
                    f"{source} names rows by {index.name}, and those have moved since the last "
                    "run. Run once without that file, and then name the rows as they are now."
                )
            index = past.renamed
        if GIVEN not in sheet:
            return index
        editions = [index, *(() if is_by_id else past.older)]
        each = [self._foreign(sheet[GIVEN], answers, one) for one in editions]
        is_foreign = each[best := int(np.argmin(np.sum(each, axis=1)))]
        is_answered = np.array([answer is not None for answer in answers])
        # The user may have corrected the table itself, by their answers and on a few other rows.
        if is_foreign[is_answered].any() or is_foreign.mean() > MOST_CORRECTED:
            raise ValueError(
                f"{source} is about another table: its {GIVEN} of row "
                f"{quote(sheet.index[is_foreign][0])} is not this one's. Move it, or choose "
                "another --out."
            )
        return editions[best]

    def _foreign(self, listed: pd.Series, answers: list[Any], index: pd.Index) -> np.ndarray:
        """Marks the lines whose row has neither the listed label nor the answer."""
        labels = self._evidence.labels
        codes = pd.Series(labels.codes, index[: len(labels.codes)].astype(str))
        codes = codes[~codes.index.duplicated(keep=False)]
        codes = codes.reindex(listed.index.astype(str), fill_value=-1)
        own, cells = map([*labels.classes.tolist(), None].__getitem__, codes), filled_cells(listed)
        meant = {cell: self._meanings.find(cell) for cell in set(cells) - {None}}
        triples = zip(own, cells, answers, strict=True)
        return np.array([one not in (None, meant.get(cell), said) for one, cell, said in triples])

    def _drawn(
        self, names: list[Any], tickets: list[Ticket], index: pd.Index, source: str
    ) -> np.ndarray:
        """One sheet's rows among the labelled ones, in a table that was sorted or has grown."""
        evidence, ticket = self._evidence, tickets[0]
        index, panel = index[evidence.labelled], evidence.panel
        readings = [evidence.given.codes]
        if panel is not None and ticket.tally != fingerprints(readings[0])[1]:
            readings.append(panel.consensus(plain=True)[panel.item])
        for given in readings:
            sequence, tally = fingerprints(given)
            is_same = (sequence, tally) == (ticket.sequence, ticket.tally)
            if not is_same and tally == ticket.tally and None not in names:
                with contextlib.suppress(ValueError):
                    rows = find_rows(names, index, source)
                    if (ranks(given)[rows] == [one.given for one in tickets]).all():
                        return rows
            elif size := len(given) if is_same else size_when_drawn(given, ticket):
                rows = np.array([one.row for one in tickets])
                _check_names(names, index[rows], source, index)
                if not is_same:
                    every = np.arange(len(evidence.index) + len(evidence.departed))
                    self.populations[str(ticket.sheet)] = np.isin(every, evidence.labelled[:size])
                return rows
        hint = " If it was drawn with NA or the like as a class, pass --keep_label."
        raise ValueError(
            f"{source} was drawn from another table, or the table's rows or labels have changed "
            "since. Pass the table as it was, or use peerjax update on the sheet's own folder. To "
            f"use the answers as chosen rows instead, remove the sheet's {DESIGN!r} column."
            + hint
            * bool(len(evidence.gaps))
        )


def _designs(sheet: pd.DataFrame, source: str) -> list[str | None]:
    """A table of chosen rows may have a column of its own with that name."""
    cells = filled_cells(sheet[DESIGN]) if DESIGN in sheet else [None] * len(sheet)
    designs = [str(cell).strip().lower() if cell and decode(cell) else None for cell in cells]
    triples = zip(sheet.index, cells, designs, strict=True)
    damaged = [name for name, cell, design in triples if cell is not None and not design]
    if damaged and (any(designs) or ORDER in sheet):
        raise ValueError(
            f"{source}: the {DESIGN!r} of row {few(damaged)} has been changed. Copy it again "
            "from the sheet as it was drawn."
        )
    return designs


def _check_classes(
    answers: list[Any], labels: list[Any], tickets: list[Ticket], source: str
) -> None:
    """Where a label has another name by now, the answers must not go by the old one."""
    renamed = [
        (answer, label, ticket.name)
        for answer, label, ticket in zip(answers, labels, tickets, strict=True)
        if answer is not None and name_digest(label) != ticket.name
    ]
    stale = [(answer, label) for answer, label, old in renamed if name_digest(answer) == old]
    if len(stale) > sum(answer == label for answer, label, _ in renamed):
        old, new = map(quote, stale[0])
        raise ValueError(
            f"{source} was drawn when the rows of {new} were called {old}, and its answers have "
            "the old names. Rename the answers too, or give the classes their earlier names."
        )


def _check_names(
    names: list[Any], drawn_as: Iterable[Any], source: str, index: pd.Index | None = None
) -> None:
    """Either name may be unknown."""
    strays = [
        name
        for name, own in zip(names, drawn_as, strict=True)
        if not (
            name in (None, "")
            or own is None
            or is_same_name(name, own)
            or [name] == row_codes([own])
        )
    ]
    if strays:
        if index is not None:
            find_rows(strays, index, source)
        raise ValueError(
            f"{source}: the {DESIGN!r} beside row {few(strays)} belongs to another row. Keep the "
            "sheet's row names, and sort all of its columns together."
        )
