"""Decides what separates the fields of a text file."""

import re

import numpy as np

from peerjax.tables._names import loose
from peerjax.tables._numbers import read_numbers
from peerjax.tables._records import scan
from peerjax.tables._types import Hints, ReadOptions

# In order of preference: a comma is the likeliest to be part of a value.
NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
# The ASCII unit separator, which splits nothing in a file of one column.
SINGLE_COLUMN = "\x1f"
_DECLARATION = re.compile(rb'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)


def choose_separator(data: bytes, options: ReadOptions, hints: Hints) -> tuple[bytes, str]:
    """The separator, and the text with skipped lines and any `sep=` line made blank."""
    if options.skip_rows:
        *skipped, rest = data.split(b"\n", options.skip_rows)
        if not rest:
            raise ValueError(f"--skip_rows={options.skip_rows} skips all of its lines.")
        data = b"\n" * len(skipped) + rest
    separator = options.separator
    if (declared := _DECLARATION.match(data)) and declared[1].isascii():
        data, separator = data[declared.end() - 1 :], separator or declared[1].decode()
    head = _head(data)
    # Nothing else shows that a lone column of sentences is not split by its commas or spaces.
    if [loose(head.split(b"\n")[0].decode().strip('"'))] == list(map(loose, hints.required)):
        separator = separator or SINGLE_COLUMN
    separator = separator or _detect(head, options.decimal)
    return _single_spaced(data) if separator == " " else data, separator


def _head(data: bytes) -> bytes:
    """About the first 200 lines that are neither blank nor comments."""
    lines = data[: 2**22].decode(errors="ignore").encode().lstrip(b"\n").split(b"\n", 400)
    kept = [line for line in lines[:-1] or lines if line.strip()]
    return b"\n".join(([line for line in kept if line[:1] != b"#"] or kept)[:200]) + b"\n"


def _detect(head: bytes, decimal: str | None) -> str:
    agreement = {mark: _agreement(head, mark) for mark in NAMES}
    best = max("\t;|,", key=lambda mark: agreement[mark])
    lines = head.decode().split("\n")[:-1]
    if _one_column_of_numbers(lines, decimal):
        return SINGLE_COLUMN
    if best == "," and agreement[" "] >= agreement[","] > 0:
        with_commas = [word for line in lines for word in line.split() if "," in word]
        if not np.isnan(read_numbers(with_commas).second).any() and ", " not in head.decode():
            return " "
    if agreement[best] >= 0.5 or agreement[best] > agreement[" "]:
        return best
    return " " if agreement[" "] > 0.5 else SINGLE_COLUMN


def _agreement(head: bytes, mark: str) -> float:
    """The share of records that have the commonest number of fields above one."""
    if mark.encode() not in head:
        return 0.0
    fields = scan(_single_spaced(head) if mark == " " else head, mark).fields
    tally = np.bincount(fields, minlength=3)[2:]
    # A few lines with the mark, among many without, are one column with a title or a stray mark.
    if not len(fields) or np.mean(fields[len(fields) // 2 :] > 1) < 0.5:
        return 0.0
    return float(tally.max() / len(fields))


def _one_column_of_numbers(lines: list[str], decimal: str | None) -> bool:
    """Whether lines such as `0,25` are single numbers rather than pairs of whole numbers."""
    valid = read_numbers(lines).valid
    first = int(valid.argmax()) if valid.any() else len(lines)
    numbers = lines[first:]
    if not numbers or valid[first:].mean() < 0.9 or "\t" in numbers[0].strip():
        return False
    if first:
        return "," not in lines[first - 1] and " " not in numbers[0].strip()
    whole_line = sum("," not in line for line in numbers) > 1
    return decimal == "," or whole_line or any(re.search(r",0\d", line) for line in numbers)


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
