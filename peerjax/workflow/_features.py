"""Sorts a table's columns into features and an id."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peerjax.features import (
    check_width,
    column_roles,
    describe_unreadable,
    find_id,
    is_address,
    names_images,
    unreadable_images,
    with_short_texts,
)
from peerjax.tables import Table, quote
from peerjax.workflow._options import Options, UsageError

# A feature can do without a value, unlike a prediction.
OR_MISSING = ", or pass --missing=inf,-inf"


@dataclasses.dataclass(frozen=True)
class Features:
    """What to learn from. `frame` has full paths to its images, and no row whose image is bad."""

    frame: pd.DataFrame
    id_column: str | None
    notes: list[str]
    settings: dict[str, Any]


def choose_features(
    options: Options,
    table: Table,
    frame: pd.DataFrame,
    id_column: str | None = None,
    *,
    are_spare: bool = False,
) -> Features:
    """Applies the library's rule and the options to `frame`, a part of `table.frame`.

    Beside votes, features `are_spare`, and images that are not at hand are done without.
    """
    check_width(frame)
    check_finite(table, frame, OR_MISSING)
    categories = [name for name in map(table.find, options.text) if name in frame]
    frame = frame.astype(dict.fromkeys(categories, "category"))
    texts, images = (_named(options, flag, table, frame) for flag in ("free_text", "image"))
    roles = column_roles(frame, texts, images, options.image_encoder is not None)
    if texts is None:
        detected = with_short_texts(frame, roles)
        texts = [name for name, role, _ in detected if role == "text" and name not in categories]
    images = [name for name, role, _ in roles if role == "image"]
    for kind, found, flag in (("text", texts, "free_text"), ("image", images, "image")):
        if getattr(options, f"{kind}_encoder") and not found:
            raise ValueError(
                f"{table.source}: --{kind}_encoder is set, but no column was read as {kind}; name "
                f"one with --{flag}."
            )

    notes = []
    if id_column is None and (id_column := find_id(frame, roles)):
        frame = frame if id_column in texts else frame.drop(columns=id_column)
        notes.append(f"Column {quote(id_column)} is taken as the id; --id names another.")
    unused = (name for name, role, _ in roles if role == "id" and names_images(table.frame[name]))
    notes += [
        f"Column {quote(name)} names images; --image learns from them too." for name in unused
    ]
    for name in [*images] if are_spare and options.image is None else []:
        paths = table.written(name, frame.index).map(functools.partial(_full_path, table.folder))
        if not any(map(os.path.isfile, paths)):
            frame, images = frame.drop(columns=name), [one for one in images if one != name]
            notes.append(f"The images in {quote(name)} are not here; --show puts it on the sheet.")
    frame, skipped = with_images(table, frame, images)
    settings = {
        "text_encoder": options.text_encoder,
        "image_encoder": options.image_encoder,
        "text_columns": texts,
        "image_columns": images,
        "keep_columns": _named(options, "keep", table, frame) or None,
        "verbose": options.progress,
    }
    id_column = id_column or next(iter(images), None)
    return Features(frame, id_column, notes + skipped, settings)


def _named(options: Options, flag: str, table: Table, frame: pd.DataFrame) -> list[str] | None:
    if (typed := getattr(options, flag)) is None:
        return None
    names = [table.find(name) for name in typed]
    if taken := [name for name in names if name not in frame]:
        raise UsageError(f"--{flag} names the column {quote(taken[0])}, which has another role")
    return names


def with_images(
    table: Table, frame: pd.DataFrame, columns: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The frame with full paths in `columns`, less the rows whose image is bad, and notes."""
    notes, folder = [], table.folder.absolute()
    for name in columns:
        cells = table.written(name).loc[frame.index]
        paths = cells.map(functools.partial(_full_path, folder))
        problems = unreadable_images(paths)
        is_bad = paths.isin(problems)
        frame = frame.assign(**{name: paths})[~is_bad]
        if problems:
            as_written = dict(zip(cells[is_bad], paths[is_bad].map(problems), strict=True))
            found = describe_unreadable(as_written)
            if frame.empty:
                raise ValueError(f"{table.source}: {found}. Paths start from {folder}.")
            notes.append(f"{found}. Those rows were left out.")
    return frame, notes


def shown_beside(table: Table, frame: pd.DataFrame, id_column: str | None) -> pd.DataFrame:
    """Columns that are only shown: without the id, and with full paths to any images."""
    full = functools.partial(_full_path, table.folder.absolute())
    images = [one.name for one in column_roles(frame, None, None, True) if one.role == "image"]
    paths = {name: table.written(name).loc[frame.index].map(full) for name in images}
    return frame.drop(columns=[id_column], errors="ignore").assign(**paths)


def _full_path(folder: Path, cell: str) -> str:
    """A table that was made on Windows has backslashes in its paths."""
    return str(folder / cell.replace("\\", "/")) if cell and not is_address(cell) else cell


def detect_id(frame: pd.DataFrame) -> str | None:
    """The column that best identifies rows, in a table whose text is not read."""
    return find_id(frame, column_roles(frame, text_columns=(), image_columns=()))


def check_finite(table: Table, frame: pd.DataFrame, or_else: str = "") -> None:
    for name, column in frame.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column.to_numpy())).any():
            raise ValueError(
                f"{table.source}: {frame.index.name} {frame.index[infinite.argmax()]}, column "
                f"{quote(name)} is infinite; correct it{or_else}."
            )
