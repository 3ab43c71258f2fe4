"""Turns a column of cells into classes."""

import collections
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax.tables._numbers import read_numbers
from peerjax.tables._text import (
    NO_VALUE,
    counted,
    distinct,
    fold,
    listing,
    merge_spellings,
    plain,
    quote,
    rival_spellings,
    spelling_key,
)

# Codes such as 1E5 or 1- are not numbers here, but NumPy's 1.0e+00 is.
_BARE_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d*(?:[eE][+-]?\d+)?)?")
_PADDED, _SHORT_CODE = re.compile(r"0\d+"), re.compile(r"[A-Z][a-z]?|[A-Z]{2,5}")
# These ways to say "no value" are also words, which can name a class among other words.
_WORDS = {"none", "nil", "nat", "missing", "unknown", "nd"}
_ZEROS = {"none", "nil"}
PLAIN_ANSWERS = {"true", "false", "t", "f", "yes", "no", "y", "n", "pos", "neg"}
_LIST = re.compile(r"""[\[({](['"]).*\1,? +(['"]).*\2[\])}]|\[\d+(?:,? +\d+)+\]""")
_TAG_MARKS = "#|;,+/"


class DoubtfulLabelError(ValueError):
    """Labels that can be read in two ways. `flags` says how the command takes each reading."""

    def __init__(self, problem: str, flags: str) -> None:
        super().__init__(f"{problem}; {flags}.")
        self.problem = problem


class Labels(NamedTuple):
    """Each row's class, or -1 where its label is blank.

    `names` spells each class as the file mostly does. `values` holds the classes in rising order,
    as integers if they all are whole numbers, so that 2 comes before 10.
    """

    codes: np.ndarray
    names: list[str]
    values: np.ndarray
    notes: list[str]

    def of(self, codes: np.ndarray) -> pd.Categorical:
        """These classes in the type that the library takes as it is."""
        return pd.Categorical.from_codes(codes, self.values)

    def find(self, typed: str) -> int | None:
        """The class that a user means by `typed`."""
        return find_label(typed, self.names)


def find_label(typed: str, names: list[str]) -> int | None:
    """The position of the one name that `typed` spells."""
    if typed in names:
        return names.index(typed)
    *keys, key = _keys([*names, typed], match_case=False)
    return keys.index(key) if keys.count(key) == 1 else None


def read_labels(
    column: pd.Series,
    *,
    missing: Sequence[str] = (),
    keep: Sequence[str] = (),
    match_case: bool | None = None,
) -> Labels:
    """Classes, whatever their spaces or letter case. A blank, `NA` and the like are no label.

    Args:
        missing: Further texts that are no label.
        keep: Texts that are classes, whatever they look like.
        match_case: Whether `A` and `a`, or `1` and `01`, differ. `None` asks if both are common.

    >>> labels = read_labels(pd.Series(["10", "2", " 2.0", "NA"], name="grade"))
    >>> labels.names, labels.codes.tolist()
    (['2', '10'], [1, 0, 0, -1])
    """
    codes, texts = distinct(column)
    counts = np.bincount(codes, minlength=len(texts))
    keys, absent = _keys(texts.tolist(), match_case), {"", *_keys(missing, match_case)}
    spellings = merge_spellings(texts, [None if key in absent else key for key in keys], counts)
    names = {key: next(iter(tally)) for key, tally in spellings.items()}
    kept = {names.get(key) for key in _keys(keep, match_case)}
    notes = []
    if blanks := [
        key for key, name in names.items() if name not in kept and _is_blank(name, names)
    ]:
        rows = sum(sum(spellings.pop(key).values()) for key in blanks)
        shown = listing(map(names.pop, blanks), 3)
        notes.append(f"Took {shown} as no label, {counted(rows, 'time')}.")
    if (tags := _tags(list(names.values()))) and kept.isdisjoint(tags):
        raise DoubtfulLabelError(
            f"the labels {listing(tags, 3)} hold several tags a row, and peerjax takes one class; "
            "make a yes-or-no column for each tag",
            f"or pass --keep_label={_as_flag(tags[0])} if each combination is a class",
        )
    if match_case is None and (rivals := rival_spellings(spellings.values())):
        raise DoubtfulLabelError(
            f"the labels {listing(rivals, 3)} are each common, and may be one class or several",
            "pass --match_case to keep them apart, or --nomatch_case to merge them",
        )
    if merged := [found for found in spellings.values() if len(found) > 1]:
        groups = "; ".join(listing(found, 4) for found in merged[:3]) + "; ..." * (len(merged) > 3)
        notes.append(f"Spellings of one label were merged: {groups}.")
    whole = all(isinstance(key, int) for key in names)
    order = sorted(names, key=lambda key: key if whole else names[key])
    position = {key: code for code, key in enumerate(order)}
    classes = np.array([position.get(key, -1) for key in keys], int)[codes]
    spelt = [names[key] for key in order]
    return Labels(classes, spelt, np.array(order, int) if whole else np.array(spelt, object), notes)


def _is_blank(name: str, names: dict[Any, str]) -> bool:
    """Whether a label such as `NA`, `-` or `None` stands for no label, among these others."""
    if fold(name) not in NO_VALUE:
        return False
    others = [other for other in names.values() if fold(other) not in NO_VALUE]
    if not name.strip("-"):
        return not any(other.endswith("+") for other in others)
    if len(others) > 1 and PLAIN_ANSWERS.issuperset(map(fold, others)):
        return fold(name) not in _WORDS or name == "None"
    if fold(name) in _WORDS:
        if len(others) > 1 and all(map(_BARE_NUMBER.fullmatch, others)):
            if fold(name) not in _ZEROS or "0" in others:
                return True
            is_doubtful = True
        else:  # Python writes None for a gap, and the word would be spelt as the others are.
            is_doubtful = name == "None" and len(others) > 1 and not any(map(str.istitle, others))
    else:  # NA is also North America, Namibia and sodium.
        codes = [other for other in others if _SHORT_CODE.fullmatch(other)]
        is_coded = len(codes) > max(1, len(others) / 2) and any(code[1:] for code in codes)
        is_doubtful = fold(name) == "na" and is_coded
    if is_doubtful:
        raise DoubtfulLabelError(
            f"the label {quote(name)} may be a class, like {listing(others, 2)}, or mean no label",
            f"pass --keep_label={name} or --missing_label={name}",
        )
    return fold(name) not in _WORDS


def _tags(names: list[str]) -> list[str]:
    """The labels that are lists, or that join other labels, or the same tags in two orders."""
    found = [name for name in names if _LIST.fullmatch(name)]
    for mark in _TAG_MARKS:
        joined = [name for name in names if mark in name and not _BARE_NUMBER.fullmatch(name)]
        parts = {name: frozenset(map(str.strip, name.strip("[]").split(mark))) for name in joined}
        orders, alone = collections.Counter(parts.values()), set(names)
        mixed = [
            name
            for name, tags in parts.items()
            if all(tags) and (orders[tags] > 1 or tags <= alone)
        ]
        found += mixed if mixed[1:] else []
    return list(dict.fromkeys(found))


def _as_flag(name: str) -> str:
    """A flag that takes a list reads it as a line of CSV."""
    return shlex.quote('"' + name.replace('"', '""') + '"' if "," in name else name)


def is_continuous(labels: Labels) -> bool:
    """Whether the labels are measurements: numbers, of which few rows share each."""
    numbers = read_numbers(labels.names[:1000]).values(".")
    if len(numbers) < 3 or np.isnan(numbers).mean() > 0.1:
        return False
    rows, classes = int((labels.codes >= 0).sum()), len(labels.names)
    if (numbers > np.floor(numbers)).any():
        return classes > min(20, rows / 5)
    # Class numbers count from 0 or 1; a dense run that starts higher is an age, a year or a count.
    run = np.nanmin(numbers) > 1 and np.nanmax(numbers) - np.nanmin(numbers) < 2 * classes
    return classes > 20 and bool(classes > rows / 5 or run)


def _keys(texts: Sequence[str], match_case: bool | None) -> list[Any]:
    """An integer for each whole number, such as 1, +1 or 1.0, and a spelling key for the rest."""
    numbers = read_numbers(texts).values(".").tolist()
    return [
        int(number)
        if number.is_integer()
        and abs(number) < 2**53
        and _BARE_NUMBER.fullmatch(plain(text))
        and not (match_case and _PADDED.fullmatch(plain(text)))
        else spelling_key(text, match_case)
        for text, number in zip(texts, numbers, strict=True)
    ]
