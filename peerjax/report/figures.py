"""The former name of `peerjax.figures`."""

from peerjax.figures import COLORS, new_figure, plot_band, save_figure

__all__ = ["COLORS", "new_figure", "plot_band", "save_figure"]
