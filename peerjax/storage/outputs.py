"""The one rule for what a command may write.

A command replaces a file only if it was told to overwrite. It never replaces one of its inputs or
a sheet that holds answers. It replaces all of its files or none, and touches no other file.
"""

import contextlib
import errno
import functools
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from peerjax.files import clear_partials, final_paths

_ANSWER_HEADER = re.compile(rb"checked.?label", re.IGNORECASE)
_NEVER_SHEETS = (".html", ".json", ".npz", ".png")
_HEADER_BYTES = 2**20
_PACKED = (b"PK", b"\xd0\xcf", b"\x1f\x8b", b"PAR1")  # Workbooks, gzip and Parquet hide the header.


def check_writable(
    targets: Sequence[Path], overwrite: bool, inputs: Sequence[str | os.PathLike[str]] = ()
) -> None:
    """Refuses, before any long work, what could not or should not be written."""
    for target in targets:
        folder = next(parent for parent in target.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder; choose another --out.")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))
        if target.exists():
            _check_replaceable(target, overwrite, inputs)


def _check_replaceable(
    target: Path, overwrite: bool, inputs: Sequence[str | os.PathLike[str]]
) -> None:
    if not target.is_file():
        raise ValueError(f"{target} exists and is not an ordinary file; choose another --out.")
    if any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise ValueError(f"{target} is an input, so it is not replaced; choose another --out.")
    if holds_answers(target):
        raise ValueError(
            f"{target} holds answers in checked_label, so it is never replaced; move it, or "
            "choose another --out."
        )
    if not overwrite:
        raise ValueError(f"{target} exists; pass --overwrite to replace it, or another --out.")
    try:
        target.open("r+b").close()
    except PermissionError:
        raise ValueError(
            f"{target} is read-only or open in another program; close it, or choose another --out."
        ) from None


@contextlib.contextmanager
def written_together(targets: Sequence[Path]) -> Iterator[list[Path]]:
    """Yields temporary paths, which replace the targets only once all of them are complete.

    It is a command's last work, since from the first replacement on Ctrl-C no longer stops it.
    """
    try:
        for target in targets:
            clear_partials(target)
        with final_paths(targets) as partials:
            yield partials
    except OSError as error:
        raise OSError(
            f"could not write to {targets[0].parent}: {error.strerror or error}. "
            "Nothing was replaced."
        ) from None


def holds_answers(path: Path) -> bool:
    """Whether `path` is a table with a filled `checked_label` cell, or may be one."""
    if path.suffix in _NEVER_SHEETS or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        named = bool(_ANSWER_HEADER.search(start.replace(b"\0", b"")))
        if not (named or start.startswith(_PACKED)):
            return False
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(start)).digest()
    return _has_filled_cell(path, digest, named)


@functools.lru_cache
def _has_filled_cell(path: Path, digest: bytes, named: bool) -> bool:
    """A run asks this several times, and `digest` makes it read the file again once it changes."""
    from peerjax.tables import ReadOptions, read_table, schema_of

    try:
        table = read_table(path, ReadOptions(header=True), like=schema_of([], {}, True))
    except ValueError:
        return named  # What cannot be read is not known to be blank.
    columns = [name for name in table.names if _ANSWER_HEADER.fullmatch(name.encode())]
    return any((table.written(name) != "").any() for name in columns)


def without_answers(path: Path) -> Path:
    """`path` or, if that holds answers, the first of NAME-2, NAME-3, ... that does not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not holds_answers(one))


def has_key(summary: Path, key: str) -> bool:
    """Whether `summary` is a JSON object with `key`, by which a command knows its own results."""
    try:
        return key in json.loads(summary.read_bytes())
    except (OSError, ValueError, TypeError):
        return False
