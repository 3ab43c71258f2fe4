"""Turns texts or images into the vectors of a pretrained model, or of the user's own."""

import contextlib
import dataclasses
import hashlib
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from peerjax.features._cache import EmbeddingCache
from peerjax.features._encoded import Encoded
from peerjax.features._images import (
    UnreadableImageError,
    describe_unreadable,
    open_image,
    shorter_sides,
)
from peerjax.features._numbers import embedding_scale
from peerjax.features._pretrained import Embedder, Pretrained
from peerjax.features._roles import Role
from peerjax.features._text import as_texts
from peerjax.features.limits import MAX_TEXT_LENGTH
from peerjax.tables import quote

_BATCH = {"text": 128, "image": 16}
# Large files are decoded at a reduced size, no smaller than what common models take.
_DECODED_SIDE = 384
# Images up to the first size are enlarged to the second, at a quarter of the usual work.
_TINY_SIDE, _ENLARGED_SIDE = 64, 112


@dataclasses.dataclass(frozen=True, eq=False)
class EmbeddedColumn:
    """Becomes `scale * (vector - centre)`, and a blank or an unreadable image zeros."""

    name: str
    role: Role
    model: Pretrained | Embedder
    centre: np.ndarray
    scale: float

    @property
    def size(self) -> int:
        return len(self.centre)

    def encode(self, column: pd.Series, verbose: bool = False) -> Encoded:
        cells = as_texts(column)
        problems = shorter_sides(cells)[1] if self.role == "image" else {}
        vectors = _embed(cells, self.role, self.model, problems, verbose, is_training=False)
        if problems:
            message = f"{describe_unreadable(problems)}. Those rows count as having no image."
            warnings.warn(message, stacklevel=5)
        return self._scaled(cells, vectors, problems)

    def _scaled(
        self, cells: list[str], vectors: dict[str, np.ndarray], problems: dict[str, str]
    ) -> Encoded:
        dense = np.array([vectors.get(cell, self.centre) for cell in cells], np.float32)
        dense = np.float32(self.scale) * (dense.reshape(len(cells), self.size) - self.centre)
        return Encoded(dense, unreadable=np.array([cell in problems for cell in cells], bool))


def fit_embedded(
    name: str,
    column: pd.Series,
    role: Role,
    model: str | os.PathLike[str] | Embedder,
    variance: float | None,
    notes: list[str],
    verbose: bool,
) -> tuple[EmbeddedColumn, Encoded]:
    """The encoding and the encoded column. For `variance`, see `embedding_scale`."""
    cells = as_texts(column)
    sides, problems = shorter_sides(cells) if role == "image" else ([], {})
    if isinstance(model, str | os.PathLike):
        side = _ENLARGED_SIDE if sides and np.median(sides) <= _TINY_SIDE else None
        model = Pretrained.find(os.fspath(model), role, side)
    elif not callable(getattr(model, "encode", None)):
        raise ValueError(
            f"{role}_encoder must be a hub name, a folder or an object with an `encode` method, "
            f"found {quote(model)}."
        )
    vectors = _embed(cells, role, model, problems, verbose, is_training=True)
    if not vectors:
        cause = describe_unreadable(problems) if problems else "it is empty"
        raise ValueError(f"Column {name!r} has no {role} to learn from: {cause}.")
    if problems:
        notes.insert(0, f"{describe_unreadable(problems)}. Those rows are not learnt from.")
    matrix = np.array(list(vectors.values()))
    part = EmbeddedColumn(name, role, model, matrix.mean(axis=0), embedding_scale(matrix, variance))
    return part, part._scaled(cells, vectors, problems)


def _embed(
    cells: list[str],
    role: Role,
    model: Pretrained | Embedder,
    problems: dict[str, str],
    verbose: bool,
    *,
    is_training: bool,
) -> dict[str, np.ndarray]:
    """The vector of each cell that has one. An image that proves damaged is added to `problems`."""
    wanted = [cell for cell in dict.fromkeys(cells) if cell.strip() and cell not in problems]
    keys = {cell: _content_key(cell, role) for cell in wanted}
    cache = EmbeddingCache(repr(model)) if isinstance(model, Pretrained) else None
    found = cache.fetch(keys.values()) if cache else {}
    # Texts of like length share a batch, so that little of it is padding.
    new = sorted((cell for cell in wanted if keys[cell] not in found), key=len, reverse=True)
    running = model.running if new and isinstance(model, Pretrained) else contextlib.nullcontext
    hidden = not (verbose and new)
    with (
        running(is_training),
        tqdm(desc=f"Encoding {role}s", total=len(new), disable=hidden, leave=False) as bar,
    ):
        for first in range(0, len(new), _BATCH[role]):
            batch, items = new[first : first + _BATCH[role]], {}
            for cell in batch:
                try:
                    is_text = role == "text"
                    items[keys[cell]] = (
                        cell[:MAX_TEXT_LENGTH] if is_text else open_image(cell, _DECODED_SIDE)
                    )
                except UnreadableImageError as error:
                    problems[cell] = str(error)
            vectors = dict(zip(items, _checked(model, list(items.values())), strict=True))
            found |= vectors
            if cache:
                cache.store(vectors)
            bar.update(len(batch))
    return {cell: found[keys[cell]] for cell in wanted if keys[cell] in found}


def _content_key(cell: str, role: Role) -> bytes:
    if role == "text":
        return hashlib.sha256(cell.encode(errors="replace")).digest()
    with Path(cell).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _checked(model: Embedder, items: list[object]) -> np.ndarray:
    vectors = np.asarray(model.encode(items) if items else np.zeros((0, 0)), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(items) or not np.isfinite(vectors).all():
        raise ValueError(
            f"The encoder must give one row of finite numbers for each item; for {len(items)} "
            f"items it gave an array of shape {vectors.shape}."
        )
    return vectors
