"""Reads tables as people save them, and writes safe CSV files. Internal: names may change."""

from peerjax.tables._arrays import spread_lists
from peerjax.tables._columns import TRUTH_VALUES, convert_frame
from peerjax.tables._folder import IMAGE_COLUMN, IMAGE_SUFFIXES, LABEL_COLUMN
from peerjax.tables._labels import (
    PLAIN_ANSWERS,
    DoubtfulLabelError,
    Labels,
    find_label,
    is_continuous,
    read_labels,
)
from peerjax.tables._names import columns_from, looks_like_id
from peerjax.tables._read import Table, read_table, schema_of
from peerjax.tables._text import (
    NO_VALUE,
    PHRASE_WORDS,
    counted,
    is_phrase,
    listing,
    places,
    quote,
    spelling_key,
)
from peerjax.tables._types import ReadOptions
from peerjax.tables._write import write_csv

__all__ = [
    "IMAGE_COLUMN",
    "IMAGE_SUFFIXES",
    "LABEL_COLUMN",
    "NO_VALUE",
    "PHRASE_WORDS",
    "PLAIN_ANSWERS",
    "TRUTH_VALUES",
    "DoubtfulLabelError",
    "Labels",
    "ReadOptions",
    "Table",
    "columns_from",
    "convert_frame",
    "counted",
    "find_label",
    "is_continuous",
    "is_phrase",
    "listing",
    "looks_like_id",
    "places",
    "quote",
    "read_labels",
    "read_table",
    "schema_of",
    "spelling_key",
    "spread_lists",
    "write_csv",
]
