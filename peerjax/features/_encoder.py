"""Turns a table into well-scaled numbers. It never sees a label."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from peerjax.features._encoded import Encoded, Part
from peerjax.features._fit import Columns, Fit, Settings, fit_columns, sort_columns
from peerjax.features._numbers import NumberColumn, write_numbers
from peerjax.features._readings import Readings, read_again
from peerjax.features._roles import ColumnRole, Role, column_names
from peerjax.features.limits import check_size


@dataclasses.dataclass(frozen=True)
class Encoder:
    """How each column of a table becomes numbers.

    Attributes:
        parts: The encoding of each column that is used. Text may have two.
        notes: Sentences on what was imputed, left out or read as text.
        roles: The role of every column. A model of format 1 has none.
        readings: How columns of strings were read as dates, numbers or categories. `None` in a
            model of format 1, which takes every column as it is.

    >>> frame = pd.DataFrame({"size": [1.0, 2, 4], "day": ["1 May 2024", "2 May 2024", ""]})
    >>> encoder, encoded = Encoder.fit_encode(frame)
    >>> encoder.describe()["role"].tolist(), encoded.dense.shape
    (['number', 'date'], (3, 3))
    """

    parts: list[NumberColumn | Part]
    notes: list[str]
    roles: Sequence[ColumnRole] = ()
    readings: Readings | None = dataclasses.field(default=None, compare=False)

    @classmethod
    def fit(cls, frame: pd.DataFrame, **settings: Any) -> Self:
        """The encoder of `fit_encode`."""
        chosen = Settings(**settings)
        return cls._of(fit_columns(sort_columns(frame, chosen), chosen))

    @classmethod
    def fit_encode(cls, frame: pd.DataFrame, **settings: Any) -> tuple[Self, Encoded]:
        """An encoder and the encoded `frame`, whose texts and images are read once.

        The settings are `PeerClassifier`'s `text_encoder`, `image_encoder`, `text_columns`,
        `image_columns` and `verbose`.
        """
        chosen = Settings(**settings)
        return cls.of_columns(sort_columns(frame, chosen), chosen)

    @classmethod
    def of_columns(cls, columns: Columns, settings: Settings) -> tuple[Self, Encoded]:
        """`fit_encode`, for a frame whose columns are already read and have their roles."""
        fit = fit_columns(columns, settings)
        encoder = cls._of(fit)
        return encoder, encoder._assemble(fit.table, fit.ready, verbose=False)

    @classmethod
    def _of(cls, fit: Fit) -> Self:
        encoder = cls(fit.parts, fit.notes, fit.roles, fit.readings)
        check_size(encoder.size)
        return encoder

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are used."""
        return list(dict.fromkeys(part.name for part in self.parts))

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def discrete(self) -> bool:
        """Whether every column that is used is a category."""
        return len(self.named("category")) == len(self.parts)

    def named(self, role: Role) -> list[str]:
        """The names of the columns that are used in this role."""
        return [
            one.name
            for one in self.roles or self._roles_of_parts()
            if one.used and one.role == role
        ]

    def describe(self, names: Sequence[str] = ()) -> pd.DataFrame:
        """Each column's `role`, whether it is `used`, and the `reason` if it is not.

        A model of format 1 does not know why it left a column out. Those of `names` get no role.
        """
        known = {
            one.name: (one.role, one.used, one.reason)
            for one in self.roles or self._roles_of_parts()
        }
        rows = {name: known.get(name, (None, False, "not recorded")) for name in names or known}
        index = pd.Index(list(rows), name="column")
        return pd.DataFrame(list(rows.values()), index, ["role", "used", "reason"])

    def encode(self, frame: pd.DataFrame, verbose: bool = False) -> Encoded:
        """The rows as numbers, with one column of zeros if no column is used."""
        present = set(names := column_names(frame))
        if missing := [name for name in self.columns if name not in present]:
            raise ValueError(
                f"The table lacks {len(missing)} column(s) that the model was fitted on: "
                f"{', '.join(map(repr, missing[:10]))}."
            )
        table = frame.set_axis(names, axis=1)
        if self.readings is not None:
            table, notes = read_again(table, self.readings, self.named("number"))
            for note in notes:
                warnings.warn(note, stacklevel=3)
        return self._assemble(table, [None] * len(self.parts), verbose)

    def _assemble(self, table: pd.DataFrame, ready: list[Encoded | None], verbose: bool) -> Encoded:
        starts = np.cumsum([0, *(part.size for part in self.parts)])
        dense = np.zeros((len(table), max(starts[-1], 1)), np.float32)
        blocks, unreadable, numbers = [], np.zeros(len(table), bool), {}
        for at, part in enumerate(self.parts):
            if isinstance(part, NumberColumn):
                numbers[at] = part
                continue
            if (encoded := ready[at]) is None:
                encoded = part.encode(table[part.name], verbose)
            dense[:, starts[at] : starts[at + 1]] = encoded.dense
            unreadable |= encoded.unreadable
            if encoded.sparse is not None and encoded.sparse.shape[1]:
                blocks.append(encoded.sparse)
        if numbers:
            columns = table[[part.name for part in numbers.values()]]
            write_numbers(list(numbers.values()), columns, dense, starts[list(numbers)])
        joined = sparse.hstack(blocks, format="csr") if blocks[1:] else next(iter(blocks), None)
        return Encoded(dense, joined, unreadable, self.discrete)

    def _roles_of_parts(self) -> list[ColumnRole]:
        return [ColumnRole(part.name, getattr(part, "role", "number")) for part in self.parts]
