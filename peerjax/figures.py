"""The look that all plots share. It uses no global Matplotlib state."""

import os
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from peerjax.files import atomic_path

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (5.6, 3.8)
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels in reading order; `size` is one panel's, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.set_prop_cycle(color=COLORS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, panels


def plot_band(panel: Axes, x: Any, runs: Any, label: str) -> None:
    """Draws the mean of `runs` `[seeds, points]` inside a band of one standard deviation."""
    mean, spread = np.nanmean(runs, axis=0), np.nanstd(runs, axis=0)
    (line,) = panel.plot(x, mean, label=label)
    panel.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=130)
