"""Classes that were renamed or merged between two editions of a table."""

import numpy as np
import pandas as pd

from peerjax.evidence import Evidence
from peerjax.workflow._marks import label_marks

# A class has become another if this share of its rows went there. A few may have been corrected.
_MOVED_TOGETHER = 0.9


def vanished(earlier: Evidence, now: Evidence) -> list[str]:
    """The classes that the earlier labels or answers had, and that today's labels lack."""
    names = np.array(earlier.spell(earlier.checks.classes), object)
    today = label_marks(now.spell(now.labels.classes))
    return names[~np.isin(label_marks(names), today)].tolist()


def find_renames(gone: list[str], marks: np.ndarray, labels: np.ndarray) -> dict[str, str]:
    """Today's name for each of the classes `gone` that has one.

    `marks` are some rows' earlier labels, and `labels` today's, as they are spelt.
    """
    found = {}
    for name, mark in zip(gone, label_marks(gone), strict=True):
        shares = pd.Series(labels[(marks == mark) & (labels != "")]).value_counts(normalize=True)
        if len(shares) and shares.iloc[0] >= _MOVED_TOGETHER:
            found[name] = shares.index[0]
    return found


def renamed_marks(marks: np.ndarray, renames: dict[str, str]) -> np.ndarray:
    found = marks.copy()
    for old, new in zip(label_marks([*renames]), label_marks([*renames.values()]), strict=True):
        found[marks == old] = new
    return found


def still_renamed(earlier: dict[str, str], new: dict[str, str], now: Evidence) -> dict[str, str]:
    """All renames so far, but for those whose old name has come back."""
    today = now.spell(now.labels.classes)
    return {old: new.get(name, name) for old, name in earlier.items() if old not in today} | new
