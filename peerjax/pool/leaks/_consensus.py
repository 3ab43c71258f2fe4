"""Finds votes that were left beside their consensus. No one of them gives the labels away."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from peerjax.evidence import find_codes
from peerjax.inference import Labels
from peerjax.tables import PLAIN_ANSWERS, TRUTH_VALUES

# Besides the classes, a column of votes may hold a mark for no vote, such as -1.
_OTHER_VALUES = 1
# Agreement is Cohen's kappa. A voter has at least this much with the labels.
_LEAST_AGREEMENT = 0.2
# A row's votes are clear if this share of them name one class.
_CLEAR = 0.8
# Fewer clear rows than this, or than this share, could be just the obvious ones.
_FEWEST_CLEAR, _LEAST_CLEAR = 30, 0.2
# A consensus agrees so well with clear votes, since only checks and strong features overrule them.
# Numbers, or yes and no, are in honest columns too, so such classes need the second figure.
_FOLLOWED, _FOLLOWED_IF_PLAIN = 0.85, 0.98


def find_votes(table: pd.DataFrame, labels: Labels) -> list[str]:
    """The columns that hold the classes, if the labels follow them as a consensus would.

    Most such columns must agree with the labels, which indicators of 0 and 1 seldom do.

    >>> labels, rows = Labels(np.array(["cat", "dog"]), np.arange(90) % 2), np.arange(90)
    >>> votes = {f"vote{n}": labels.classes[labels.codes ^ (rows % n == 0)] for n in (5, 7, 9)}
    >>> find_votes(pd.DataFrame(votes).assign(size=rows), labels)
    ['vote5', 'vote7', 'vote9']
    """
    read = {name: _as_votes(column, labels.classes) for name, column in table.items()}
    held = {name: votes for name, votes in read.items() if votes is not None}
    voters = [name for name in held if _agreement(held[name], labels.codes) >= _LEAST_AGREEMENT]
    if len(voters) < 2 or 2 * len(voters) <= len(held):
        return []
    tallies = sum(held[name][:, None] == np.arange(len(labels.classes)) for name in voters)
    is_clear = np.max(tallies, axis=1) >= np.maximum(2, _CLEAR * np.sum(tallies, axis=1))
    if is_clear.sum() < max(_FEWEST_CLEAR, _LEAST_CLEAR * len(table)):
        return []
    least = _FOLLOWED_IF_PLAIN if all(map(_is_plain, labels.classes)) else _FOLLOWED
    majority = np.where(is_clear, np.argmax(tallies, axis=1), -1)
    return voters if _agreement(majority, labels.codes) >= least else []


def _as_votes(column: pd.Series, classes: np.ndarray) -> np.ndarray | None:
    """The code of each row's class or -1, unless the column holds something else."""
    cells, values = pd.factorize(column)
    if len(values) > len(classes) + _OTHER_VALUES:
        return None
    codes = find_codes(_as_features(values), _as_features(classes))
    is_classes = (codes >= 0).sum() > 1 and (codes < 0).sum() <= _OTHER_VALUES
    return np.append(codes, -1)[cells] if is_classes else None


def _as_features(values: Iterable[object]) -> np.ndarray:
    """Among features, truth values are read as numbers."""
    return np.array([TRUTH_VALUES.get(str(one).casefold(), one) for one in values], object)


def _is_plain(name: object) -> bool:
    text = str(name).casefold()
    return text in PLAIN_ANSWERS or not any(map(str.isalpha, text))


def _agreement(votes: np.ndarray, codes: np.ndarray) -> float:
    """On the rows with a vote: 0 by chance, and 1 if the two never differ."""
    votes, codes = votes[votes >= 0], codes[votes >= 0]
    classes = max(votes.max(), codes.max()) + 1
    by_chance = np.bincount(votes, minlength=classes) @ np.bincount(codes, minlength=classes)
    misses_by_chance = 1 - by_chance / len(votes) ** 2
    return float(1 - np.mean(votes != codes) / misses_by_chance) if misses_by_chance else 0.0
