"""From a frame to the numbers that models learn from. It never sees a label."""

from peerjax.features._categories import CategoryColumn
from peerjax.features._embedded import EmbeddedColumn
from peerjax.features._encoded import Encoded
from peerjax.features._encoder import Encoder
from peerjax.features._frames import as_frame, has_names
from peerjax.features._images import describe_unreadable, is_address, thumbnail, unreadable_images
from peerjax.features._numbers import NumberColumn
from peerjax.features._pretrained import Embedder, Pretrained
from peerjax.features._roles import ColumnRole, column_roles, find_id, names_images
from peerjax.features._text import TextColumn

__all__ = [
    "CategoryColumn",
    "ColumnRole",
    "EmbeddedColumn",
    "Embedder",
    "Encoded",
    "Encoder",
    "NumberColumn",
    "Pretrained",
    "TextColumn",
    "as_frame",
    "column_roles",
    "describe_unreadable",
    "find_id",
    "has_names",
    "is_address",
    "names_images",
    "thumbnail",
    "unreadable_images",
]
