"""What became of the classes between two editions of a table: renamed, merged or split."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.evidence import Evidence, find_codes
from peerjax.tables import listing, quote
from peerjax.workflow._marks import label_marks

# A class has become another if this share of its rows went there. A few may have been corrected.
_MOVED_TOGETHER = 0.9
# Up to this share of a class's rows, or this many, are slips or corrections and no part of it.
_STRAY_SHARE, _STRAY_ROWS = 0.05, 2
# Fewer rows than this may all have been corrected to one class, if others keep their name.
_LEAST_MERGED = 10


class _Doubt(NamedTuple):
    """Why answers that name `name` have no one meaning.

    They do have one if they know all of `heirs` too, or if there are no more than `safe` answers.
    """

    name: str
    cause: str
    heirs: tuple[str, ...] = ()
    safe: int = 0


class Renames:
    """From `pairs` of undisputed labels or votes: the `old` one's mark, and the `new` one as spelt.

    Attributes:
        new: Today's name for each earlier class that has another.
        so_far: The same for the answers, over all rounds. It lacks the names that were used again.
        merged: For those of them that went into another class, how many answers there were then.
    """

    def __init__(
        self, earlier: Evidence, now: Evidence, pairs: pd.DataFrame, merged: Mapping[str, int]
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
        self._went = {
            spelt[mark]: counts.droplevel("old").rename(same)
            for mark, counts in pairs[pairs["new"] != ""].value_counts().groupby(level="old")
            if mark in spelt
        }
        self._known, self._kept = set(names), set(same.values())
        sizes = np.bincount(now.given.codes, minlength=len(today))
        self._sizes = pd.Series(sizes, list(same.values())).groupby(level=0).sum()
        moved = {name: to for name in self._went if (to := self._moved_to(name))}
        self.new = {name: to for name, to in moved.items() if self._is_sure(name, to, moved)}
        self._doubts, self.so_far = list[_Doubt](), dict[str, str]()
        for name in self._went.keys() - self.new.keys() - earlier.renamed.keys():
            self._doubts += self._split(name)
        for name, was in ({name: name for name in self.new} | earlier.renamed).items():
            self._follow(name, was, merged.get(name, 0))
        count = int(earlier.answers["answer"].count())
        merged = {name: count for name, to in self.new.items() if to in self._known} | {**merged}
        self.merged = {name: merged[name] for name in self.so_far if name in merged}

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
            for name, cause, heirs, safe in sorted(self._doubts):
                merged = [old for old, new in self._earlier.renamed.items() if new == name]
                knows = heirs and all(_names_any(said, [heir]) for heir in heirs)
                if _names_any(said, [name, *merged]) and not knows and answers.count() > safe:
                    raise ValueError(
                        f"The answers so far name {quote(name)}, but {cause}. Name the classes "
                        "as in the last run, or choose another --out for the new ones."
                    )

    def notes(self) -> list[str]:
        """On today's new names, and on old ones that some rows still have."""
        followed = [
            f"The rows of {quote(old)} are now {quote(new)}, and the answers follow them."
            + f" Some rows still have the label {quote(old)}." * (old in self._kept)
            for old, new in self.so_far.items()
            if old in self._kept or old not in self._earlier.renamed
        ]
        return followed + [
            f"Most rows of {quote(name)} are now {quote(self._parts(name)[0])}, but too many keep "
            "the name to take that for a merge. The answers that name it stand."
            for name, counts in self._went.items()
            if name in self._kept - self.new.keys()
            and counts.drop(name, errors="ignore").max() > max(_STRAY_ROWS, counts.sum() / 2)
        ]

    def _follow(self, name: str, was: str, safe: int) -> None:
        """Answers that say `name` mean the last run's class `was`, unless the name is back."""
        heir = self.new.get(was, was)
        takers = [one for one in self._went if one != name and name in self._parts(one)]
        if others := [one for one in takers if one != was]:
            cause = f"{quote(name)} now stands for the rows of {listing(others)}"
            self._doubts.append(_Doubt(name, cause))
        elif takers and heir != name:
            cause = f"some of its rows have gone back to {quote(name)}"
            self._doubts.append(_Doubt(was, cause, safe=safe))
        elif heir != name and self._sizes.get(name, 0) > _most_strays(self._sizes.get(heir, 0)):
            cause = f"that class became {quote(heir)}, and other rows now have its name"
            self._doubts.append(_Doubt(name, cause))
        elif heir != name:
            self.so_far[name] = heir

    def _parts(self, name: str) -> list[str]:
        """Where a class's rows are now, the commonest first, but for strays."""
        counts = self._went[name]
        is_part = (counts > _most_strays(counts.sum())) | (counts == counts.max())
        return counts.index[is_part].tolist()

    def _moved_to(self, name: str) -> str | None:
        (first, *rest), counts = self._parts(name), self._went[name]
        least = min(_MOVED_TOGETHER * counts.sum(), counts.sum() - _STRAY_ROWS)
        is_most = counts[first] > _STRAY_ROWS or len(counts) == 1
        is_whole = is_most and counts[first] >= least and self._known.issuperset(rest)
        return first if is_whole and name not in (first, *rest) else None

    def _is_sure(self, name: str, to: str, moved: dict[str, str]) -> bool:
        """The few rows of a rare class may all have been corrected."""
        if to not in self._known or to == self._earlier.renamed.get(name):
            return True
        rows, is_free = int(self._went[name][to]), name not in self._kept or to in moved
        return rows > _STRAY_ROWS if is_free else rows >= _LEAST_MERGED

    def _split(self, name: str) -> list[_Doubt]:
        parts, counts = self._parts(name), self._went[name]
        cause = f"its rows have been split among {listing(parts if parts[1:] else counts.index)}"
        if name not in self._kept:
            return [_Doubt(name, cause)] * bool(counts.sum() > _STRAY_ROWS)
        old = {*self._known, *self._earlier.renamed}
        heirs = tuple(one for one in parts if one not in old)
        return [_Doubt(name, cause, heirs)] * bool(heirs)


def _most_strays(rows: int) -> float:
    return max(_STRAY_ROWS, _STRAY_SHARE * rows)


def _names_any(answers: Iterable[object], names: list[str]) -> bool:
    return bool((find_codes(answers, np.array(names, object)) >= 0).any())
