"""The benchmark's figures as Markdown, and the check that all methods learned equally well."""

import math
from collections.abc import Iterable
from typing import Any

from experiments.speed._job import Row

_RIVALS = ("torch_batched", "torch_loop")
_ACCURACY_MARGIN = 0.01


def markdown(summary: dict[str, Any]) -> str:
    cells = _cells(row for row in summary["rows"] if not row["elr"])
    methods = list(next(iter(cells.values())))
    rivals = [name for name in _RIVALS if name in methods]
    methods = ["peerjax", *rivals]
    speed = [["Width", "Runs", *methods, *(f"× {name}" for name in rivals), "Share of peak FLOP/s"]]
    costs = [["Width", "Runs", "Method", "Compile (s)", "Peak memory (MB)", "Accuracy", "Set-up"]]
    for (width, runs), cell in cells.items():
        rate = {name: cell[name]["steps_per_second"] for name in methods}
        speed.append(
            [
                *(str(width), f"{runs:,}"),
                *(f"{float(f'{rate[name]:.3g}'):,.0f}" for name in methods),
                *(f"{rate['peerjax'] / rate[name]:.1f}" for name in rivals),
                f"{cell['peerjax']['matmul_share']:.0%}",
            ]
        )
        forms = {"compile_seconds": ".1f", "peak_memory_mb": ".0f", "accuracy": ".3f", "setup": ""}
        for name in methods:
            figures = [format(cell[name][column], form) for column, form in forms.items()]
            costs.append([str(width), f"{runs:,}", name, *figures])
    rates = ", ".join(f"{rate:,.0f} in {name}" for name, rate in summary["matmul_gflops"].items())
    parts = [
        f"Optimiser steps a second over all runs, on {summary['hardware']}:",
        _table(speed),
        f"The share is of the best rate of a large matrix product, in GFLOP/s: {rates}.",
        _table(costs),
    ]
    for (width, runs), cell in _cells(row for row in summary["rows"] if row["elr"]).items():
        rate = {name: row["steps_per_second"] for name, row in cell.items()}
        figures = [f"{name} {value:,.0f}" for name, value in rate.items()]
        if "torch_loop" in rate:
            figures.append(f"a ratio of {rate['peerjax'] / rate['torch_loop']:.1f}")
        parts.append(
            f"{runs} seeds of ELR at width {width}, in steps a second: {'; '.join(figures)}."
        )
    if "demo_seconds" in summary:
        first, second = summary["demo_seconds"]
        parts.append(
            f"`peerjax demo` takes {first:.1f} s with an empty cache and {second:.1f} s the second "
            f"time, a ratio of {second / first:.2f}."
        )
    return "\n\n".join(parts) + "\n"


def check_learning(rows: list[Row]) -> None:
    """Speeds are comparable only if accuracies agree, within 0.01 and three standard errors."""
    for (width, runs), cell in _cells(rows).items():
        ours = cell["peerjax"]
        for name, row in cell.items():
            error = math.hypot(ours["accuracy_error"], row["accuracy_error"])
            if not abs(ours["accuracy"] - row["accuracy"]) <= _ACCURACY_MARGIN + 3 * error:
                raise ValueError(
                    f"At width {width} with {runs} runs, peerjax reached {ours['accuracy']:.3f} "
                    f"and {name} {row['accuracy']:.3f}, so their speeds are not comparable."
                )


def _cells(rows: Iterable[Row]) -> dict[tuple[int, int], dict[str, Row]]:
    cells: dict[tuple[int, int], dict[str, Row]] = {}
    for row in rows:
        cells.setdefault((row["width"], row["runs"]), {})[row["method"]] = row
    return cells


def _table(lines: list[list[str]]) -> str:
    head, *body = lines
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---:"] * len(head), *body))
