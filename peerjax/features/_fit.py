"""Chooses and fits the encoding of each column."""

import dataclasses
import os
from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

import pandas as pd

from peerjax.features._categories import fit_category
from peerjax.features._embedded import fit_embedded
from peerjax.features._encoded import Encoded, Part
from peerjax.features._numbers import NumberColumn, find_embeddings, fit_embedding, fit_number
from peerjax.features._pretrained import DEFAULT_IMAGE_ENCODER, Embedder
from peerjax.features._readings import Readings, read_columns
from peerjax.features._roles import ColumnRole, Names, column_names, column_roles, with_short_texts
from peerjax.features._text import as_texts, fit_text
from peerjax.features.limits import MAX_CATEGORIES, MAX_TEXT_LENGTH, check_size, check_width
from peerjax.tables import counted, listing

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


class Columns(NamedTuple):
    """A frame as it was read, under names that are text, and what each column is."""

    table: pd.DataFrame
    roles: list[ColumnRole]
    readings: Readings
    notes: list[str]

    def without(self, names: Collection[str], reason: str) -> Self:
        roles = [one._replace(reason=reason) if one.name in names else one for one in self.roles]
        return self._replace(roles=roles)


def sort_columns(frame: pd.DataFrame, settings: Settings) -> Columns:
    check_width(frame)
    named = settings.text_columns, settings.image_columns
    table, readings, notes = read_columns(frame, *named)
    roles = column_roles(table, *named, find_images=settings.image_encoder is not None)
    if settings.text_columns is None:
        roles = with_short_texts(table, roles)
    written, table = (one.set_axis(column_names(frame), axis=1) for one in (frame, table))
    for name in (one.name for one in roles if one.used and one.role in _MEDIA):
        table[name] = written[name]
    kinds = [(one.name, one.role) for one in roles if one.used and one.role not in _MEDIA]
    check_size(
        sum(min(table[n].nunique(), MAX_CATEGORIES) if r == "category" else 1 for n, r in kinds)
    )
    return Columns(table, roles, readings, notes)


def fit_columns(columns: Columns, settings: Settings) -> Fit:
    table, roles, readings, notes = columns._replace(notes=list(columns.notes))
    used = {one.name: one.role for one in roles if one.used}
    for role in _MEDIA:
        if getattr(settings, f"{role}_encoder") is not None and role not in used.values():
            raise ValueError(
                f"{role}_encoder is set, but no column was read as {role}; name one in "
                f"{role}_columns."
            )
    notes = [*_left_out(roles), *notes, *_gaps(table, list(used))]
    if texts := [name for name in used if used[name] == "text"]:
        notes.append(f"Read as free text: {listing(texts, 10)}.")
    if long := sum(len(cell) > MAX_TEXT_LENGTH for one in texts for cell in as_texts(table[one])):
        notes.append(
            f"Only the first {MAX_TEXT_LENGTH:,} characters are read of {counted(long, 'text')}."
        )
    fitted = list(_parts(table, roles, settings, notes))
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

    for name, role, _ in used:
        if role == "category":
            yield fit_category(name, table[name]), None
        elif role not in _MEDIA:
            yield scaled.get(name) or fit_number(name, table[name]), None
        else:
            model = settings.text_encoder if role == "text" else image_model
            if model is not None:
                yield fit_embedded(
                    name, table[name], role, model, variance, notes, settings.verbose
                )
            if role == "text":
                share = _SUMMARY_VARIANCE if plain else variance
                yield fit_text(name, table[name], share, model is None, settings.verbose)


def _left_out(roles: list[ColumnRole]) -> Iterator[str]:
    for reason in dict.fromkeys(one.reason for one in roles if one.reason):
        first, *others = (one.name for one in roles if one.reason == reason)
        also = f" So {'were' if others[1:] else 'was'} {listing(others)}." * bool(others)
        yield f"Column {first!r} was left out: {reason}.{also}"


def _gaps(table: pd.DataFrame, used: list[str]) -> list[str]:
    blank = table[used].isna()
    if not (names := blank.columns[blank.any()].tolist()):
        return []
    empty = int(blank.all(axis=1).sum())
    rows = f"; {counted(empty, 'row')} had no feature values at all" * bool(empty)
    return [f"Missing values in {listing(names)} were imputed and marked{rows}."]
