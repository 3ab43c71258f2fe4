"""What an encoder gives the models, and what it asks of the encoding of each column."""

import dataclasses
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from peerjax.features._roles import Role


@dataclasses.dataclass(frozen=True, eq=False)
class Encoded:
    """Rows as numbers.

    Attributes:
        dense: `[N, D]` float32, centred. A number or a category has a variance of about 1.
        sparse: `[N, S]` float32, not centred, or `None`: a block of unit length for each column of
            free text, and an indicator for each column with very many categories.
        unreadable: `[N]`, whether the row names an image that could not be read.
        discrete: Whether every column is a category, so that equal rows need not be copies.
    """

    dense: np.ndarray
    sparse: csr_array | None = None
    unreadable: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    discrete: bool = False

    def __post_init__(self) -> None:
        if not len(self.unreadable):
            object.__setattr__(self, "unreadable", np.zeros(len(self.dense), bool))

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Any) -> Self:
        """The rows of a slice, a mask or an array of positions."""
        sparse = None if self.sparse is None else self.sparse[rows]
        return type(self)(self.dense[rows], sparse, self.unreadable[rows], self.discrete)


class Part(Protocol):
    """The fitted encoding of one column. It is a dataclass, listed in `storage._feature_parts`."""

    @property
    def name(self) -> str: ...

    @property
    def role(self) -> Role: ...

    @property
    def size(self) -> int:
        """The number of dense columns that it gives."""

    def encode(self, column: pd.Series, verbose: bool = False) -> Encoded: ...
