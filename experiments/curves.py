"""Clean test accuracy during training, as in Figures 2 and 4 of Liu & Guo.

The classes are equalized and α is 1, so nothing is tuned: the curves are only looked at.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import Options, _protocol
from experiments._data import chosen_datasets, load_paper_set
from experiments._results import COLUMNS, entries, markdown, summarize, write_csv, write_results
from experiments.table2 import networks
from experiments.table2.networks import Candidates
from experiments.table2.plan import TINY, Plan
from experiments.table2.trials import prepare
from peerjax.datasets import uci
from peerjax.figures import new_figure, plot_band, save_figure
from peerjax.files import write_json
from peerjax.storage.results import Row, Store

_PLAN = Plan(rates=((0.1, 0.3), (0.2, 0.4), (0.4, 0.4)), learning_rates=(7e-4,))
_PRIOR = "equalized"
_RECORDS = 40
_COLUMNS = 5
# Each method's title, loss and α.
_METHODS = {
    "peer_logistic": ("peer loss, logistic", "logistic", 1.0),
    "nn": ("cross-entropy", "logistic", 0.0),
    "surrogate": ("surrogate (true rates)", "surrogate", 0.0),
    "peer_sigmoid": ("peer loss, sigmoid", "sigmoid", 1.0),
}


def main(options: Options) -> None:
    plan = TINY if options.tiny else _PLAN
    names = chosen_datasets(options, uci.NAMES, ["heart"] if options.tiny else None)
    seeds = range(options.seeds or (2 if options.tiny else _protocol.SEEDS))
    tables = {name: load_paper_set(name, options) for name in names}
    flags = {"experiment": "curves", "tiny": options.tiny, "datasets": names, "seeds": len(seeds)}
    store = Store(options.out, flags | dataclasses.asdict(plan))

    rows = []
    for name in names:
        rows += store.unit(name, functools.partial(_train, name, *tables[name], plan, seeds))
    results = write_results(options.out, rows)
    points = results.drop(columns="accuracy").explode(["step", "curve"])
    write_csv(options.out / "curves.csv", points.rename(columns={"curve": "accuracy"}))
    for (e0, e1), cell in results.groupby(["e0", "e1"]):
        source = "synthetic stand-ins" if options.tiny else "equalized classes"
        title = f"e0 = {e0}, e1 = {e1}, {source}; mean ± s.d. over {len(seeds)} seeds"
        _plot(cell, title, options.out / f"curves_{e0}_{e1}.png")

    final = summarize(results, [])[0].iloc[0]
    peak = results.groupby(["method", "dataset", "e0", "e1"])["curve"].agg(
        lambda curves: np.mean(list(curves), axis=0).max()
    )
    summary = {"accuracy": final.to_dict(), "peak": peak.groupby("method").mean().to_dict()}
    write_json(options.out / "summary.json", summary | store.seconds())
    lines = [
        [method, *entries([summary["peak"][method], final[method]], within=None)]
        for method in _METHODS
    ]
    print(markdown(["method", "peak of the mean curve", "last step"], lines))
    print(f"Wrote curves_E0_E1.png, curves.csv, results.csv and summary.json in {options.out}")


def _train(
    name: str, features: np.ndarray, labels: np.ndarray, plan: Plan, seeds: Sequence[int]
) -> list[Row]:
    trials, truth = prepare(name, features, labels, _PRIOR, plan.rates, seeds)
    validation, rows = slice(trials.validation), []
    for method, (_, loss, alpha) in _METHODS.items():
        candidates = Candidates(loss, plan.learning_rates[0], alpha)
        run = networks.fit(trials, candidates, plan, validation, truth=truth, records=_RECORDS)
        for rate, place in np.ndindex(len(plan.rates), len(seeds)):
            step, _, curve = (part[place, rate, 0] for part in run.curves)
            curve = curve.astype(float).round(6)
            values = (name, _PRIOR, *plan.rates[rate], method, seeds[place], curve[-1])
            rows.append(dict(zip(COLUMNS, values, strict=True), step=step, curve=curve))
    return rows


def _plot(cell: pd.DataFrame, title: str, path: Path) -> None:
    datasets = cell.groupby("dataset", sort=False)
    columns = min(len(datasets), _COLUMNS)
    size = (3.1, 2.8) if columns > 2 else (8.4 / columns, 4.2)
    figure, panels = new_figure(math.ceil(len(datasets) / columns), columns, size=size)
    for panel, (name, runs) in zip(panels, datasets, strict=False):
        for method, seeds in runs.groupby("method", sort=False):
            curves = np.array(list(seeds["curve"]), float)
            plot_band(panel, seeds["step"].iloc[0], curves, _METHODS[method][0])
        panel.set(title=name, xlabel="Training step")
    for panel in panels[len(datasets) :]:
        panel.set_visible(False)
    figure.supylabel("Clean test accuracy", fontsize="medium")
    figure.suptitle(title)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    save_figure(figure, path)
