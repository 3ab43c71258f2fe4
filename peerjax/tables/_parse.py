"""Runs pandas' parser over records that are known to be well formed."""

import csv
import io
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from peerjax._cores import MAX_THREADS, core_count, map_on_cores
from peerjax.tables._records import Records
from peerjax.tables._text import NO_VALUE

BLANKS = {form for text in NO_VALUE for form in (text, text.upper(), text.title())} | {"NaN"}
_ROWS_PER_THREAD = 50_000


def parse(
    records: Records, body: np.ndarray, decimal: str, wanted: list[int], numbers: Collection[int]
) -> dict[int, pd.Series]:
    """The columns `wanted`, as text. The type of those in `numbers` is pandas' choice; check it."""
    width, view = int(records.fields[body].max()), memoryview(records.data)
    header = records.separator.join(f"c{position}" for position in range(width)) + "\n"

    def read(rows: np.ndarray) -> pd.DataFrame:
        gaps = np.flatnonzero(np.diff(rows) > 1)
        starts, stops = records.starts[[rows[np.r_[0, gaps + 1]], rows[np.r_[gaps, -1]] + 1]]
        runs = [view[start:stop] for start, stop in zip(starts, stops, strict=True)]
        return pd.read_csv(
            io.BytesIO(b"".join([header.encode(), *runs])),
            sep=records.separator,
            usecols=wanted if len(wanted) < width else None,
            dtype={f"c{position}": "str" for position in wanted if position not in numbers},
            na_values={f"c{position}": list(BLANKS) for position in numbers},
            keep_default_na=False,
            decimal=decimal,
            quoting=csv.QUOTE_MINIMAL if records.quoted else csv.QUOTE_NONE,
            skipinitialspace=records.separator != " ",
            skip_blank_lines=False,
            low_memory=bool(records.fields[rows].min() == width),
        )

    threads = np.clip(len(body) // _ROWS_PER_THREAD, 1, min(core_count(), MAX_THREADS))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = pd.concat(map_on_cores(read, np.array_split(body, threads)), ignore_index=True)
    return {position: frame[f"c{position}"] for position in wanted}
