"""From a frame to the numbers that models learn from. It never sees a label."""

from peerjax.features._categories import CategoryColumn
from peerjax.features._embedded import EmbeddedColumn
from peerjax.features._encoded import Encoded
from peerjax.features._encoder import Encoder
from peerjax.features._fit import Columns, Settings, sort_columns
from peerjax.features._frames import as_frame, has_names
from peerjax.features._images import describe_unreadable, is_address, thumbnail, unreadable_images
from peerjax.features._numbers import NumberColumn
from peerjax.features._pretrained import Embedder, Pretrained
from peerjax.features._roles import (
    ColumnRole,
    as_names,
    column_roles,
    find_id,
    names_images,
    with_short_texts,
)
from peerjax.features._text import TextColumn
from peerjax.features.limits import check_width

__all__ = [
    "CategoryColumn",
    "ColumnRole",
    "Columns",
    "EmbeddedColumn",
    "Embedder",
    "Encoded",
    "Encoder",
    "NumberColumn",
    "Pretrained",
    "Settings",
    "TextColumn",
    "as_frame",
    "as_names",
    "check_width",
    "column_roles",
    "describe_unreadable",
    "find_id",
    "has_names",
    "is_address",
    "names_images",
    "sort_columns",
    "thumbnail",
    "unreadable_images",
    "with_short_texts",
]
