"""What rechecked rows add on six sets with real mistakes. The checks are simulated from the truth.

Each seed is another 70/30 split. At each budget, peerjax and its rivals get the same number of
true training labels, and are scored on the true test labels.
"""

import functools
from collections.abc import Callable

import pandas as pd
from tqdm.auto import tqdm

from experiments import Options, _real, _rivals
from experiments._data import chosen_datasets
from experiments._results import write_csv
from experiments.real_noise import methods, tables
from peerjax.files import write_json, write_text
from peerjax.storage.results import Row, Store

_SEEDS = 4
_SHEETS, _TINY_SHEETS = 300, 6


def main(options: Options) -> None:
    names = chosen_datasets(options, _real.NAMES, _real.NAMES[-1:] if options.tiny else _real.NAMES)
    seeds = options.seeds or (1 if options.tiny else _SEEDS)
    for name in names:  # A missing file should stop the run now, rather than when its turn comes.
        _real.load(name, options)
    flags = {"experiment": "real_noise", "datasets": names, "seeds": seeds, "tiny": options.tiny}
    store = Store(options.out, flags)
    sheets = -(-(_TINY_SHEETS if options.tiny else _SHEETS) // seeds)
    runners: dict[str, Callable[..., list[Row]]] = {
        "peerjax": functools.partial(methods.run_peerjax, sheets=sheets),
        "checked_alone": methods.run_checked_alone,
    }
    if _rivals.has_cleanlab():
        runners["cleanlab"] = methods.run_cleanlab

    def run(title: str, name: str, seed: int) -> list[Row]:
        trial = _real.trial(name, seed, options)
        found = runners[title](trial, seed, methods.budgets(len(trial.noisy), options.tiny))
        return [{"dataset": name, "seed": seed} | row for row in found]

    rows = []
    units = [(title, name, seed) for seed in range(seeds) for name in names for title in runners]
    for unit in tqdm(units, disable=None, leave=False):
        rows += store.unit("-".join(map(str, unit)), functools.partial(run, *unit))

    everything = pd.DataFrame(rows)
    is_sheet = everything["method"] == "sheet"
    results, drawn = (everything[part].dropna(axis=1, how="all") for part in (~is_sheet, is_sheet))
    test_rows = {name: round(_real.TEST_SHARE * len(_real.load(name, options))) for name in names}
    results = results.assign(test_rows=results["dataset"].map(test_rows))
    page, summary = tables.report(results, drawn)
    write_csv(options.out / "results.csv", results)
    write_csv(options.out / "sheets.csv", drawn)
    write_text(options.out / "real_noise.md", f"{page}\n{_real.PROVENANCE}\n")
    write_json(options.out / "summary.json", summary | store.seconds())
    print(f"{page}\nWrote real_noise.md, results.csv, sheets.csv and summary.json in {options.out}")
