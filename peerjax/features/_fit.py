"""Chooses and fits the encoding of each column."""

import dataclasses
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from peerjax.features._categories import fit_category
from peerjax.features._embedded import fit_embedded
from peerjax.features._encoded import Encoded, Part
from peerjax.features._numbers import NumberColumn, find_embeddings, fit_embedding, fit_number
from peerjax.features._pretrained import DEFAULT_IMAGE_ENCODER, Embedder
from peerjax.features._readings import Readings, read_columns
from peerjax.features._roles import ColumnRole, Names, column_names, column_roles
from peerjax.features._text import fit_text
from peerjax.tables import listing

# Beside other columns, an embedding's total variance is at least this. Its leading directions,
# which hold a few percent each, then weigh as much as one column does.
_EMBEDDING_VARIANCE = 32
# The n-grams' dense summary gives way to other columns, since the sparse rows carry the text.
_SUMMARY_VARIANCE = 2
_MEDIA = ("text", "image")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `PeerClassifier` that concern the features."""

    text_encoder: str | os.PathLike[str] | Embedder | None = None
    image_encoder: str | os.PathLike[str] | Embedder | None = None
    text_columns: Names = None
    image_columns: Names = None
    verbose: bool = False


class Fit(NamedTuple):
    """An encoder's fields, the frame as it was read, and the parts that have encoded it already."""

    parts: list[NumberColumn | Part]
    notes: list[str]
    roles: list[ColumnRole]
    readings: Readings
    table: pd.DataFrame
    ready: list[Encoded | None]


def fit_columns(frame: pd.DataFrame, settings: Settings) -> Fit:
    named = settings.text_columns, settings.image_columns
    table, readings, notes = read_columns(frame, *named)
    roles = column_roles(table, *named, find_images=settings.image_encoder is not None)
    used = {one.name: one.role for one in roles if one.used}
    for role in _MEDIA:
        if getattr(settings, f"{role}_encoder") is not None and role not in used.values():
            raise ValueError(
                f"{role}_encoder is set, but no column was read as {role}; name one in "
                f"{role}_columns."
            )
    written, table = (one.set_axis(column_names(frame), axis=1) for one in (frame, table))
    for name in (name for name in used if used[name] in _MEDIA):
        table[name] = written[name]
    if texts := [name for name in used if used[name] == "text"]:
        notes.insert(0, f"Read as free text: {listing(texts, 10)}.")

    fitted = list(_parts(table, roles, settings, notes))
    if used and (empty := _empty_rows(table, list(used))):
        notes.append(f"{empty} row(s) have no feature values at all and were imputed.")
    dates = {name: {"kind": "date"} for name in used if used[name] == "date"}
    kept = {name: readings[name] for name in used if name in readings and used[name] not in _MEDIA}
    parts, ready = [part for part, _ in fitted], [encoded for _, encoded in fitted]
    return Fit(parts, notes, roles, dates | kept, table, ready)


def _parts(
    table: pd.DataFrame, roles: list[ColumnRole], settings: Settings, notes: list[str]
) -> Iterator[tuple[NumberColumn | Part, Encoded | None]]:
    used = [one for one in roles if one.used]
    embeddings = find_embeddings(table[[one.name for one in used if one.role == "number"]])
    plain = sum(one.role not in _MEDIA for one in used) - sum(map(len, embeddings))
    blocks = sum(one.role in _MEDIA for one in used) + len(embeddings)
    variance = None if plain + blocks == 1 else max(_EMBEDDING_VARIANCE, plain)
    coordinates = [part for names in embeddings for part in fit_embedding(table[names], variance)]
    scaled = {part.name: part for part in coordinates}
    image_model = (
        DEFAULT_IMAGE_ENCODER if settings.image_encoder is None else settings.image_encoder
    )

    for name, role, reason in roles:
        if reason:
            notes.append(f"Column {name!r} was left out: {reason}.")
        elif role == "category":
            yield fit_category(name, table[name], notes), None
        elif role not in _MEDIA:
            yield scaled.get(name) or fit_number(name, table[name], notes), None
        else:
            model = settings.text_encoder if role == "text" else image_model
            if model is not None:
                yield fit_embedded(
                    name, table[name], role, model, variance, notes, settings.verbose
                )
            if role == "text":
                share = _SUMMARY_VARIANCE if plain else variance
                yield fit_text(name, table[name], share, summarise=model is None)


def _empty_rows(frame: pd.DataFrame, names: list[str]) -> int:
    empty = np.ones(len(frame), bool)
    for name in names:
        empty &= frame[name].isna().to_numpy()
        if not empty.any():
            break
    return int(empty.sum())
