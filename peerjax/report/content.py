"""What a row looks like to a person: its images, its texts and its other fields."""

import dataclasses
from typing import Any, NamedTuple

import pandas as pd

from peerjax.features import thumbnail
from peerjax.tables import Table

# More than this do not fit on a screen, and are mostly an embedding's numbers.
_MOST_COLUMNS = 30
_THUMBNAIL_PIXELS, _PICTURE_PIXELS = 128, 448
_ORDER = {"image": 0, "text": 1, "number": 3}


class Card(NamedTuple):
    """One row. `texts` and `fields` pair names with cells, and an unreadable image is `None`."""

    id: str
    images: list[str | None]
    texts: list[tuple[str, str]]
    fields: list[tuple[str, str]]


@dataclasses.dataclass(frozen=True)
class Content:
    """The `columns` of `table` that are shown. `images` has the full paths of the image columns."""

    table: Table
    ids: pd.Series
    columns: list[str]
    texts: list[str]
    images: pd.DataFrame

    def pictures(self, rows: pd.Index, large: bool = False) -> dict[str, list[str | None]]:
        size = _PICTURE_PIXELS if large else _THUMBNAIL_PIXELS
        chosen = self.images.loc[rows]
        return {name: [thumbnail(path, size) for path in paths] for name, paths in chosen.items()}

    def cards(self, rows: pd.Index, most_fields: int) -> dict[Any, Card]:
        texts = [name for name in self.columns if name in self.texts]
        fields = [name for name in self.columns if name not in {*texts, *self.images}]
        fields = fields[:most_fields]
        cells = {name: self.table.written(name, rows).tolist() for name in (*texts, *fields)}
        pictures = self.pictures(rows).values()
        return {
            row: Card(
                str(self.ids.loc[row]),
                [column[place] for column in pictures],
                [(name, cells[name][place]) for name in texts],
                [(name, cells[name][place]) for name in fields],
            )
            for place, row in enumerate(rows)
        }


def columns_to_show(columns: pd.DataFrame) -> list[str]:
    """From `PeerClassifier.columns_`: those in use, with images and texts first."""
    roles = columns["role"][columns["reason"] == ""]
    return sorted(roles.index, key=lambda name: _ORDER.get(roles[name], 2))[:_MOST_COLUMNS]
