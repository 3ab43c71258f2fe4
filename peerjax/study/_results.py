"""A finished study: its runs, their means, and the ways to show them."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from peerjax.storage.outputs import written_together
from peerjax.study import tables
from peerjax.tables import write_csv

Step = Literal["last", "best"]

FILES = ("table.csv", "curves.csv", "summary.md", "summary.tex", "curves.png")
HISTORY = "history.npz"
_TITLES = {"last": "the last step", "best": "the step chosen on noisy validation rows"}
_NOTES = {"†": "† Given the true flip rates.", "‡": "‡ A run diverged or collapsed."}
_PANELS_A_ROW = 3


@dataclasses.dataclass(frozen=True, repr=False)
class Study:
    """What `run` returns.

    Attributes:
        table: A row for each run. `accuracy` is on the test rows at the last step, and
            `best_accuracy` at `best_step`, the record with the highest validation peer score.
        curves: A row for each run and record; `run` is the index in `table`.
        compared: For each method, the settings whose values get a line each in a summary.
        history: By name in `Config.history`, each run's values `[records, N]`, in `table`'s order.
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    compared: dict[str, list[str]]
    history: dict[str, list[np.ndarray]] = dataclasses.field(default_factory=dict)

    def chosen(self, step: Step = "last") -> pd.DataFrame:
        """The runs that are reported: of those that differ only in `tune`, the best validated.

        That is the one with the highest peer score: its agreement with the noisy labels, less its
        agreement with other rows' labels. It adds the column `line`, the method's name with any
        compared settings.
        """
        table = self.table.assign(line=self._lines())
        groups = [table[name] for name in ("line", "noise", "seed")]
        accuracy, score = (
            table[self._column(f"validation_{name}", step)] for name in ("accuracy", "peer_score")
        )
        # Runs stored in format 1 have only their accuracy.
        unscored = (score.isna() & accuracy.notna()).groupby(groups).transform("any")
        score = score.mask(unscored, accuracy).fillna(-np.inf)
        return table.loc[score.groupby(groups, sort=False).idxmax()]

    def summary(self, step: Step = "last") -> pd.DataFrame:
        """Test accuracy by line and noise: its `mean`, and its standard `error` over the seeds.

        A diverged run has no accuracy, which leaves its cell without a mean.
        """
        accuracy, runs = self._column("accuracy", step), self.chosen(step)
        lost = runs[accuracy].isna()
        runs = runs.assign(failed=runs["diverged"] | runs["collapsed"], lost=lost)
        summary = runs.groupby(["line", "noise"], sort=False).agg(
            mean=(accuracy, "mean"),
            error=(accuracy, "sem"),
            seeds=("seed", "size"),
            failed=("failed", "sum"),
            true_rates=("true_rates", "first"),
            lost=("lost", "any"),
        )
        summary.loc[summary.pop("lost"), ["mean", "error"]] = np.nan
        return summary

    def markdown(self, step: Step = "last") -> str:
        """Mean ± standard error. The best of the methods not given the true rates is bold."""
        header, rows, notes = self._cells(step, tables.markdown_text)
        return tables.markdown(header, rows) + "".join(f"\n{note}\n" for note in notes)

    def latex(self, step: Step = "last") -> str:
        """The same table as a `tabular`, for the booktabs package."""
        return tables.latex(*self._cells(step, str))

    def report(self) -> str:
        """The Markdown tables for the last step and for the chosen one, with their captions."""
        return "\n".join(
            f"{self._caption(step)}\n\n{self.markdown(step)}" for step in self._steps()
        )

    def plot(self, metric: str = "accuracy") -> Any:
        """A Matplotlib figure of the reported runs' mean curves, with a panel for each noise."""
        from peerjax import figures

        if metric not in self.curves:
            raise ValueError(f"metric must be one of {', '.join(self.curves)}, found {metric!r}.")
        points = self.curves.join(self.chosen()["line"], on="run", how="inner")
        noises, lines = points["noise"].unique(), list(points["line"].unique())
        columns = min(len(noises), _PANELS_A_ROW)
        size = (max(4.0, 8.4 / columns), 4.4)
        figure, panels = figures.new_figure(math.ceil(len(noises) / columns), columns, size=size)
        for panel, noise in zip(panels, noises, strict=False):
            for place, line in enumerate(lines):
                own = points[(points["noise"] == noise) & (points["line"] == line)]
                # Tuned runs may differ in length, so they are aligned by record.
                by_record = own.groupby(own.groupby("run").cumcount())
                step, mean = by_record["step"].mean(), by_record[metric].mean()
                error = by_record[metric].sem().fillna(0)
                turn, color = divmod(place, len(figures.COLORS))
                look: dict[str, Any] = {
                    "color": figures.COLORS[color],
                    "linestyle": ("-", "--", ":")[turn % 3],
                }
                panel.plot(step, mean, **look)
                panel.fill_between(step, mean - error, mean + error, alpha=0.15, lw=0, **look)
            panel.set(title=_plain(noise), xlabel="Training step")
        for panel in panels[len(noises) :]:
            panel.set_visible(False)
        title = "Test accuracy" if metric == "accuracy" else _plain(metric)
        figure.supylabel(f"{title}, mean ± standard error", fontsize="medium")
        handles = panels[0].lines, list(map(_plain, lines))
        figure.legend(*handles, loc="outside lower center", ncols=columns + 2, frameon=False)
        return figure

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes table.csv, curves.csv, summary.md, summary.tex and curves.png; all or none.

        Any history goes into history.npz, as `NAME.RUN`.
        """
        latex = "\n".join(f"% {self._caption(step)}\n{self.latex(step)}" for step in self._steps())
        figure, names = self.plot(), [*FILES, *[HISTORY] * bool(self.history)]
        history: dict[str, Any] = {
            f"{name}.{run}": one
            for name, runs in self.history.items()
            for run, one in enumerate(runs)
        }
        with written_together([Path(folder, name) for name in names]) as paths:
            write_csv(paths[0], self.table.reset_index(names="run"))
            write_csv(paths[1], self.curves)
            if history:
                np.savez_compressed(paths[-1], **history)
            paths[2].write_text(self.report(), encoding="utf-8")
            paths[3].write_text(latex, encoding="utf-8")
            figure.savefig(paths[4], dpi=130)

    def __repr__(self) -> str:
        return self.report()

    def _repr_markdown_(self) -> str:
        return self.report()

    def _steps(self) -> list[Step]:
        return ["last", "best"] if self.table["best_step"].notna().any() else ["last"]

    def _column(self, name: str, step: Step) -> str:
        if step not in self._steps():
            raise ValueError(
                f"step must be 'last' or, with validation rows, 'best'; found {step!r}."
            )
        return name if step == "last" else f"best_{name}"

    def _caption(self, step: Step) -> str:
        seeds = self.table["seed"].nunique()
        return f"Test accuracy at {_TITLES[step]}, mean ± standard error over {seeds} seed(s)"

    def _lines(self) -> pd.Series:
        lines = self.table["method"].astype(object)
        for method, runs in self.table.groupby("method", sort=False):
            for name in self.compared[method]:
                if name in runs and runs[name].nunique() > 1:
                    lines.loc[runs.index] += runs[name].map(_shown).map(f", {name}={{}}".format)
        return lines

    def _cells(
        self, step: Step, text: Callable[[str], str]
    ) -> tuple[list[str], list[list[str]], list[str]]:
        summary = self.summary(step)
        lines, noises = (summary.index.unique(level) for level in ("line", "noise"))
        columns = []
        for noise in noises:
            cell = summary.xs(noise, level="noise").loc[lines]
            texts = pd.Series(tables.entries(cell["mean"], cell["error"], within=None), lines)
            fair = cell[~cell["true_rates"]]
            texts[fair.index] = tables.entries(fair["mean"], fair["error"], within=0)
            columns.append(texts + np.where(cell["failed"] > 0, " ‡", ""))
        told = summary["true_rates"].groupby("line").any()
        rows = [
            [text(line) + " †" * int(told[line]), *(one[line] for one in columns)] for line in lines
        ]
        notes = [_NOTES["†"]] * int(told.any()) + [_NOTES["‡"]] * int(summary["failed"].any())
        return ["Method", *map(text, noises)], rows, notes


def _shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _plain(text: str) -> str:
    """Keeps Matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")
