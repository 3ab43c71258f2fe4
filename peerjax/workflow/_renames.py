"""What became of the classes between two editions of a table: renamed, merged or split."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.evidence import Evidence, find_codes
from peerjax.tables import listing, quote
from peerjax.workflow._marks import label_marks

# A class has become another if this share of its rows went there. A few may have been corrected.
_MOVED_TOGETHER = 0.9
# Up to this share of a class's rows, or this many, are slips or corrections and no part of it.
_STRAY_SHARE, _STRAY_ROWS = 0.02, 2


class _Doubt(NamedTuple):
    """Why answers that name `name` have no one meaning, unless they know all of `heirs` too."""

    name: str
    cause: str
    heirs: tuple[str, ...] = ()


class Renames:
    """From rows whose label was undisputed: their earlier `marks`, and today's `labels` as spelt.

    Attributes:
        new: Today's name for each earlier class that has another.
        so_far: The same for the answers, over all rounds. It lacks the names that were used again.
    """

    def __init__(
        self, earlier: Evidence, now: Evidence, marks: np.ndarray, labels: np.ndarray
    ) -> None:
        self._earlier = earlier
        names, today = earlier.spell(earlier.checks.classes), now.spell(now.labels.classes)
        own = label_marks(names)
        # Another spelling of a class is that class.
        spelt = dict(zip(own.tolist(), names, strict=True))
        same = {
            name: spelt.get(mark, name)
            for name, mark in zip(today, label_marks(today).tolist(), strict=True)
        }
        pairs = pd.DataFrame({"old": marks, "new": labels})[labels != ""].value_counts()
        self._went = {
            spelt[mark]: counts.droplevel("old").rename(same)
            for mark, counts in pairs.groupby(level="old")
            if mark in spelt
        }
        self._known, self._kept = set(names), set(same.values())
        moved = {name: to for name in self._went if (to := self._moved_to(name))}
        self.new = {name: to for name, to in moved.items() if self._is_sure(name, to, moved)}
        self._doubts, self.so_far = list[_Doubt](), dict[str, str]()
        for name in self._went.keys() - self.new.keys() - earlier.renamed.keys():
            self._doubts += self._split(name)
        for name, was in ({name: name for name in self.new} | earlier.renamed).items():
            takers = [one for one in self._went if one != name and name in self._parts(one)]
            if others := [one for one in takers if one != was]:
                cause = f"{quote(name)} now stands for the rows of {listing(others)}"
                self._doubts.append(_Doubt(name, cause))
            elif not takers:
                self.so_far[name] = self.new.get(was, was)

    def marks(self, earlier: np.ndarray) -> np.ndarray:
        """Those of earlier labels, under today's names."""
        found, (old, new) = earlier.copy(), map(label_marks, ([*self.new], [*self.new.values()]))
        for one, other in zip(old, new, strict=True):
            found[earlier == one] = other
        return found

    def check(self, evidence: Evidence) -> None:
        """Refuses answers whose class has become no one class of today's."""
        for answers in (self._earlier.answers["answer"], evidence.answers["answer"]):
            said = answers.dropna().unique()
            for name, cause, heirs in sorted(self._doubts):
                merged = [old for old, new in self._earlier.renamed.items() if new == name]
                knows = heirs and all(_names_any(said, [heir]) for heir in heirs)
                if _names_any(said, [name, *merged]) and not knows:
                    raise ValueError(
                        f"The answers so far name {quote(name)}, but {cause}. Give the classes "
                        "their earlier names, or choose another --out for the new ones."
                    )

    def notes(self) -> list[str]:
        """On today's new names, and on old ones that some rows still have."""
        return [
            f"The rows of {quote(old)} are now {quote(new)}, and the answers follow them."
            + f" Some rows still have the label {quote(old)}." * (old in self._kept)
            for old, new in self.so_far.items()
            if old in self._kept or old not in self._earlier.renamed
        ]

    def _parts(self, name: str) -> list[str]:
        """Where a class's rows are now, the commonest first, but for strays."""
        counts = self._went[name]
        most = max(_STRAY_ROWS, _STRAY_SHARE * counts.sum())
        return counts.index[(counts > most) | (counts == counts.max())].tolist()

    def _moved_to(self, name: str) -> str | None:
        (first, *rest), counts = self._parts(name), self._went[name]
        is_whole = counts[first] >= _MOVED_TOGETHER * counts.sum() and self._known.issuperset(rest)
        return first if is_whole and name not in (first, *rest) else None

    def _is_sure(self, name: str, to: str, moved: dict[str, str]) -> bool:
        """The few rows of a class that is still in use may all have been corrected."""
        counts = self._went[name]
        if name not in self._kept or to not in self._known:
            return True
        if to in moved:
            return bool(counts.sum() > _STRAY_ROWS)
        return bool(max(counts.get(name, 0), 1) <= _STRAY_SHARE * counts.sum())

    def _split(self, name: str) -> list[_Doubt]:
        parts = self._parts(name)
        cause = f"its rows have been split among {listing(parts)}"
        if name not in self._kept:
            return [_Doubt(name, cause)] * bool(self._went[name].sum() > _STRAY_ROWS)
        old = {*self._known, *self._earlier.renamed}
        heirs = tuple(one for one in parts if one not in old)
        return [_Doubt(name, cause, heirs)] * bool(heirs)


def _names_any(answers: Iterable[object], names: list[str]) -> bool:
    return bool((find_codes(answers, np.array(names, object)) >= 0).any())
