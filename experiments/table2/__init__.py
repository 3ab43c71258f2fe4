"""Table 2 of Liu & Guo: five methods on ten data sets, two priors and five pairs of flip rates."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np
from tqdm.auto import tqdm

from experiments import Options, _protocol
from experiments._data import chosen_datasets, load_paper_set
from experiments._results import COLUMNS, write_csv, write_results
from experiments.table2 import report
from experiments.table2.methods import FAMILIES
from experiments.table2.plan import TINY, Plan
from experiments.table2.trials import prepare
from peerjax.datasets import uci
from peerjax.files import write_json, write_text
from peerjax.storage.results import Row, Store


def main(options: Options) -> None:
    plan = TINY if options.tiny else Plan()
    names = chosen_datasets(options, uci.NAMES, ["heart"] if options.tiny else None)
    seeds = range(options.seeds or (2 if options.tiny else _protocol.SEEDS))
    # A missing file should stop the run now, rather than when its turn comes.
    tables = {name: load_paper_set(name, options) for name in names}
    flags = {"experiment": "table2", "tiny": options.tiny, "datasets": names, "seeds": len(seeds)}
    store = Store(options.out, flags | dataclasses.asdict(plan))

    units = {"-".join(unit): unit for unit in itertools.product(names, _protocol.PRIORS, FAMILIES)}
    if done := sum(map(store.has, units)):
        print(f"Carrying on: {done} of {len(units)} parts are already in {options.out}.")
    rows = []
    for title, (name, prior, family) in (bar := tqdm(units.items(), disable=None, leave=False)):
        bar.set_description(title)
        job = functools.partial(evaluate, name, *tables[name], prior, family, plan, seeds)
        rows += store.unit(title, job)

    results = write_results(options.out, rows)
    choices = [*COLUMNS[:-1], *(column for column in results if column not in COLUMNS)]
    write_csv(options.out / "choices.csv", results[choices])
    write_text(options.out / "table2.md", report.page(results, synthetic=options.tiny))
    means = results.groupby("method", sort=False)["accuracy"].mean().to_dict()
    write_json(options.out / "summary.json", {"accuracy": means, **store.seconds()})
    print(report.overview(results, synthetic=options.tiny))
    print(f"Wrote table2.md, results.csv, choices.csv and summary.json in {options.out}")


def evaluate(
    name: str,
    features: np.ndarray,
    labels: np.ndarray,
    prior: str,
    family: str,
    plan: Plan,
    seeds: Sequence[int],
) -> list[Row]:
    """A row for each method of `family`, rate and seed: its choices and its clean test accuracy."""
    trials, truth = prepare(name, features, labels, prior, plan.rates, seeds)
    rows = []
    for method, (scores, choices) in FAMILIES[family](trials, plan).items():
        accuracy = ((scores > 0) == truth[:, None]).mean(axis=-1)
        for (rate, (e0, e1)), (place, seed) in itertools.product(
            enumerate(plan.rates), enumerate(seeds)
        ):
            values = (name, prior, e0, e1, method, seed, accuracy[place, rate])
            chosen = {setting: grid[place, rate] for setting, grid in choices.items()}
            rows.append(dict(zip(COLUMNS, values, strict=True)) | chosen)
    return rows
