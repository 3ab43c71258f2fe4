"""The plot of `peerjax kappa`: the two samples' scores, and the curve whose floor is κ."""

import os
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from peerjax.figures import COLORS, new_figure, save_figure
from peerjax.inference.shares import Cut, Share

_NAMES = ("mixture", "component")
_FEWEST_ROWS = 10


def plot_ratios(
    scores: np.ndarray,
    in_component: np.ndarray,
    estimates: Sequence[Share],
    cut: Cut | None,
    delta: float,
    path: str | os.PathLike[str],
) -> None:
    """Draws a ratio curve for each of `estimates`: the component's share, then the reverse."""
    figure, (histogram, *panels) = new_figure(1, 1 + len(estimates), size=(4.8, 3.8))
    finite = scores[np.isfinite(scores)]
    edges = np.histogram_bin_edges(finite, 50)
    samples = scores[~in_component], scores[in_component]
    for name, sample in zip(_NAMES, samples, strict=True):
        histogram.stairs(np.histogram(sample, edges)[0] / len(sample), edges, label=name, lw=1.5)
    if cut and np.isfinite(cut.threshold):
        label = f"cut: keep {cut.side}"
        histogram.axvline(cut.threshold, color=COLORS[-1], linestyle=":", label=label)
    histogram.set(title="Scores", xlabel="Score (higher: more like the component)")
    histogram.set(ylabel="Share of rows")
    histogram.legend(frameon=False)

    views = [(samples, _NAMES), ((-samples[1], -samples[0]), _NAMES[::-1])]
    for panel, found, (pair, (whole, part)) in zip(panels, estimates, views, strict=False):
        _curve(panel, *pair, found, f"{100 * (1 - delta):g}%")
        panel.set(
            title=f"Share of the {part}'s kind in the {whole}",
            xlabel=f"Share of the {part} beyond a threshold",
            ylabel=f"Ratio of shares, {whole} / {part}",
        )
    save_figure(figure, path)


def _curve(panel: Axes, whole: np.ndarray, part: np.ndarray, found: Share, level: str) -> None:
    whole, part = np.sort(whole), np.sort(part)
    ranks = np.linspace(min(_FEWEST_ROWS, len(part)), len(part), 400).astype(int)
    thresholds = np.unique(part[-ranks])
    f, h = (1 - np.searchsorted(sample, thresholds) / len(sample) for sample in (whole, part))
    panel.plot(h, f / h, marker="." if len(h) < 30 else None, label="ratio")
    panel.axhline(found.kappa, color=COLORS[1], label=f"estimate {found.kappa:.3f}")
    panel.axhspan(*found.interval, color=COLORS[1], alpha=0.15, lw=0, label=f"{level} interval")
    bound = f"{level} bound {found.upper:.3f}"
    panel.axhline(found.upper, color=COLORS[-1], linestyle="--", lw=1, label=bound)
    panel.set(xlim=(0, 1), ylim=(0, min(1.3, 0.05 + 2.5 * found.upper)))
    panel.legend(frameon=False)
