"""`results.csv`, the paper's published figures, and Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from peerjax.files import write_text
from peerjax.study.tables import entries, markdown

__all__ = [
    "CELL",
    "COLUMNS",
    "entries",
    "markdown",
    "paper_table2",
    "summarize",
    "write_csv",
    "write_results",
]

CELL = ["dataset", "prior", "e0", "e1"]
COLUMNS = [*CELL, "method", "seed", "accuracy"]


def write_results(out: Path, rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Writes the `COLUMNS` of `rows` to `results.csv`, and returns the rows with all their keys."""
    results = pd.DataFrame(list(rows))
    write_csv(out / "results.csv", results[COLUMNS])
    return results


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, table.to_csv(index=False, lineterminator="\n"))


def paper_table2() -> pd.DataFrame:
    """The accuracies that Liu & Guo print, indexed by `CELL`, with one column a method."""
    return pd.read_csv(Path(__file__).with_name("paper_table2.csv"), comment="#", index_col=CELL)


def summarize(results: pd.DataFrame, by: Sequence[str] = CELL) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mean accuracy and its standard error over seeds, each `[groups of by, methods]`.

    Cells within a group are averaged for each seed first. With no `by`, the one group is "all".
    """
    keys = list(by) or ["group"]
    groups = results.assign(group="all").groupby([*keys, "method", "seed"], sort=False)
    per_seed = groups["accuracy"].mean().groupby([*keys, "method"], sort=False)
    order = results.assign(group="all").set_index(keys).index.unique()
    mean, error = (
        values.unstack("method").reindex(index=order, columns=results["method"].unique())
        for values in (per_seed.mean(), per_seed.sem())
    )
    return mean, error
