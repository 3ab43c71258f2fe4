"""`results.csv`, the paper's published figures, and Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from peerjax.files import write_text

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


def entries(
    means: Iterable[float], errors: Iterable[float] | None = None, *, within: float | None = 0.02
) -> list[str]:
    """One row's figures as text, in bold where they are within the share `within` of the best.

    >>> entries([0.9, 0.885, 0.88], [0.01, 0.02, float("nan")])
    ['**0.900** ± 0.010', '**0.885** ± 0.020', '0.880']
    """
    values = pd.Series(list(means), dtype=float)
    spreads = [float("nan")] * len(values) if errors is None else errors
    texts = []
    for value, error in zip(values, spreads, strict=True):
        text = "–" if pd.isna(value) else f"{value:.3f}"
        if within is not None and value >= (1 - within) * values.max():
            text = f"**{text}**"
        texts.append(text if pd.isna(error) else f"{text} ± {error:.3f}")
    return texts


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, ending in a newline.

    >>> print(markdown(["a", "b"], [[1, "x|y"]]), end="")
    | a | b |
    | --- | --- |
    | 1 | x\\|y |
    """
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)
