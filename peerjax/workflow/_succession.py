"""How a table follows on from the one that a folder's last run saw."""

import dataclasses

import numpy as np
import pandas as pd

from peerjax.evidence import (
    CELLS,
    CONTENT,
    ID,
    LABEL,
    MOST_CORRECTED,
    Evidence,
    Past,
    carried,
    find_codes,
    match_rows,
    row_names,
)
from peerjax.report.cleaned import spelt_labels
from peerjax.storage import Ledger, StoredAudit
from peerjax.tables import counted, listing
from peerjax.workflow._marks import label_marks
from peerjax.workflow._renames import Renames

# A table is another one if fewer than this part of the rows are found again.
_LEAST_FOUND = 0.5
# Further votes change the consensus of no more than this share of the items.
_MOST_OUTVOTED = 0.3
_NAMED_ROWS, _REMEMBERED_RUNS = 50, 10


class Succession:
    """From the last run's `audit` and ledger to the ledger `now` of the table's `evidence`."""

    def __init__(self, audit: StoredAudit, then: Ledger, now: Ledger, evidence: Evidence) -> None:
        self._before, self._then, self._now = audit.evidence, then, now
        self._index, self._labels = evidence.index, np.array(spelt_labels(evidence), object)
        self._classes = evidence.spell(evidence.labels.classes)
        self._size = size = len(audit.evidence.index)
        advised = then.marks.copy()
        advised[:size, LABEL] = label_marks(audit.evidence.spell(audit.findings.rows["label"]))
        # Equal rows are told apart by their labels, which may have become the advice.
        closer = max(then.marks, advised, key=lambda marks: _agreement(marks[:size], now.marks))
        are_counts = _are_counts(audit.evidence.ids) and _are_counts(evidence.ids)
        self._edition = match_rows(closer, size, now.marks, are_counts)
        # These go by the rows of the last run's table.
        self._is_found, self._places = self._edition.is_present[:size], self._edition.places[:size]
        rows, known = (
            self._places * self._is_found,
            np.stack([then.marks, advised])[:, :size, LABEL],
        )
        # A disputed row may have taken the advice, so that it tells nothing of its class.
        is_agreed = self._is_found & (known[0] == known[1])
        if _has_crowd(audit.evidence) and _has_crowd(evidence):
            pairs = _paired_votes(audit.evidence, evidence, self._places)
        else:
            pairs = pd.DataFrame({"old": known[0, is_agreed], "new": self._labels[rows[is_agreed]]})
        self.renames = Renames(audit.evidence, evidence, pairs, then.merged)
        is_other = (now.marks[rows, LABEL] != self.renames.marks(known)).all(axis=0)
        self._is_relabelled = self._is_found & is_other

    @property
    def is_same_table(self) -> bool:
        """Labels may change wholesale only where the content vouches for the rows."""
        marks, is_found = self._now.marks, self._is_found
        least = _LEAST_FOUND * min(self._size, len(marks))
        if is_found.sum() < least:
            return False
        is_alike = is_found & ~self._edition.is_edited[: self._size]
        if marks[:, CONTENT].any() and is_alike.sum() >= least:
            is_same_column = not set(self._now.labels).isdisjoint(self._then.labels)
            return is_same_column or not self._is_wholesale(self._is_relabelled)
        if self._before.voters is not None and marks[:, ID].any():
            return bool(self._is_relabelled.mean() <= _MOST_OUTVOTED)
        unasked = self._is_relabelled & ~self._before.answered.is_checked
        return not (self._is_wholesale(unasked) if marks[:, :LABEL].any() else unasked.any())

    def carry(self, evidence: Evidence) -> tuple[Evidence, Ledger, Past]:
        """Today's evidence and ledger with the earlier answers and sheets, and how to read more."""
        edition, then = self._edition, self._then
        drawn = {code: (int(edition.places[row]), name) for code, (row, name) in then.drawn.items()}
        marks = np.concatenate([self._now.marks, then.marks[~edition.is_present]])
        evidence = dataclasses.replace(evidence, renamed=self.renames.so_far)
        evidence = carried(self._before, evidence, edition, drawn)
        answered = evidence.answers.dropna(subset="design")[["design", "row"]].to_numpy()
        lines = [edition.moved(one) for one in then.lines]
        ledger = self._now._replace(
            project=then.project,
            marks=marks,
            drawn=drawn,
            answered=then.answered,
            files=then.files,
            merged=self.renames.merged,
        )
        past = Past(
            {code: (row, None) for code, row in answered} | drawn, None, [*map(pd.Index, lines)]
        )
        if evidence.ids is None or not evidence.ids.is_unique:
            index = self._before.index
            if not (self._is_found.all() and evidence.index[self._places].equals(index)):
                lines = [edition.moved(index.to_numpy()), *lines][:_REMEMBERED_RUNS]
                past = past._replace(renamed=pd.Index(lines[0], name=index.name))
        elif (ids := self._before.ids) is not None:
            is_found, now = self._is_found, self._now.marks[self._places[self._is_found], ID]
            if (then.marks[: self._size][is_found, ID] != now).any():
                past = past._replace(
                    renamed=pd.Index(edition.moved(ids.to_numpy(object)), name=ids.name)
                )
        return evidence, ledger._replace(lines=lines), past

    def first_labels(self, is_answered: np.ndarray | None = None) -> pd.Series:
        """By today's row, the labels that the table gave up for the advice or the answers.

        Inference goes on with those, as the corrections would make the sample look better than the
        other rows. Without `is_answered`, which marks today's rows, they only help to read answers.
        """
        rows, before = self._places[self._is_found], self._before
        names = [self.renames.new.get(name, name) for name in before.spell(before.labels.classes)]
        codes = find_codes(names, np.array(self._classes, object))
        names = [
            name if code < 0 else self._classes[code]
            for name, code in zip(names, codes, strict=True)
        ]
        first = np.array([*names, ""], object)[before.labels.codes[self._is_found]]
        today = self._labels[rows]
        is_own = self._is_relabelled[self._is_found]
        if is_answered is not None:
            is_own = is_own & ~is_answered[rows]
            if is_own.sum() > MOST_CORRECTED * self._size or not is_answered.any():
                return pd.Series(dtype=object)
        # A blank stays one, unless it stands for a checked row that no class fits.
        is_unfit = (before.answered.is_checked & (before.answered.truth < 0))[self._is_found]
        is_own = is_own | ((today == "") & ~is_unfit)
        # People who label the gaps agree with the advice often, but not nearly always.
        is_filled = (first == "") & (today != "")
        if is_filled.any() and self._is_wholesale(is_own[is_filled]):
            is_own = is_own | is_filled
        is_taken = ~is_own & (first != today)
        return pd.Series(first[is_taken], self._index[rows[is_taken]], dtype=object)

    def notes(self, evidence: Evidence) -> list[str]:
        """On the rows that came and went, and the checked ones that did not stay as they were."""
        edition, removed = self._edition, int(np.sum(~self._is_found))
        added = edition.size - self._size + removed
        notes = [f"Since the last run, {counted(added, 'row')} came and {removed:,} went."]
        notes *= bool(added or removed)
        notes += self.renames.notes()
        answered, names = (
            evidence.answers.dropna(subset="answer")["row"].to_numpy(int),
            row_names(evidence),
        )
        if len(edited := np.intersect1d(answered, edition.places[edition.is_edited])):
            notes.append(
                f"Checked, and edited since the last run: {names.name} "
                f"{listing(names[edited], _NAMED_ROWS)}. Their answers stand; change any that no "
                "longer hold."
            )
        if len(gone := np.intersect1d(answered, self._places[~self._is_found])):
            listed = listing((evidence.departed[row - edition.size] for row in gone), _NAMED_ROWS)
            notes.append(
                f"Checked, and removed or edited past knowing since the last run: {names.name} "
                f"{listed}. Their answers are kept, in case they come back."
            )
        return notes

    def _is_wholesale(self, is_relabelled: np.ndarray) -> bool:
        return bool(is_relabelled.mean() > MOST_CORRECTED)


def _has_crowd(evidence: Evidence) -> bool:
    return evidence.voters is not None and len(evidence.voters.votes.item) > len(evidence.labelled)


def _paired_votes(before: Evidence, now: Evidence, places: np.ndarray) -> pd.DataFrame:
    """Each vote then and today. Unlike their consensus, votes do not shift when classes merge."""
    old, new = _votes(before, places), _votes(now, np.arange(len(now.index)))
    pairs = pd.concat({"old": old, "new": new}, axis=1, join="inner")
    return pairs.assign(old=label_marks(pairs["old"]))


def _votes(evidence: Evidence, places: np.ndarray) -> pd.Series:
    """As spelt, by today's row and the annotator, where those two tell the vote."""
    voters = evidence.voters
    assert voters is not None
    item, annotator, label, weight = voters.votes
    rows = places[evidence.labelled[np.argsort(voters.item)]]
    names = np.array(evidence.spell(evidence.labels.classes), object)
    votes = pd.Series(names[label], [rows[item], voters.names[annotator]])[weight > 0]
    return votes[~votes.index.duplicated(keep=False)]


def _agreement(old: np.ndarray, new: np.ndarray) -> int:
    """How many rows of two editions can be paired by their cells and label."""
    counts = (pd.Series(marks[:, CELLS] ^ marks[:, LABEL]).value_counts() for marks in (old, new))
    return int(pd.concat(counts, axis=1, join="inner").min(axis=1).sum())


def _are_counts(ids: pd.Index | None) -> bool:
    """Whether the numbers in them rise by one from row to row."""
    if ids is None:
        return False
    numbers = pd.to_numeric(ids.str.extract(r"(\d{1,15})\D*$", expand=False))
    return bool((np.diff(numbers) == 1).all())
