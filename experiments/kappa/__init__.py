"""How accurate the noise-rate estimates are: against other estimators, and as samples grow."""

import pandas as pd

from experiments import Options
from experiments._noisy_scores import available
from experiments._results import write_csv
from experiments.kappa import benchmark, coverage, growth
from peerjax.files import write_text
from peerjax.storage.results import Store

_SEEDS = 10


def main(options: Options) -> None:
    """Writes `rates.csv`, `growth.csv`, `growth.png` and `report.md`; resumes if interrupted."""
    names = available(options, benchmark.DATASETS, tiny=("gaussian", "image"))
    seeds = options.seeds or (1 if options.tiny else _SEEDS)
    methods = benchmark.methods()
    flags = {"experiment": "kappa", "seeds": seeds, "tiny": options.tiny, "methods": methods}
    store = Store(options.out, flags)

    rates = pd.DataFrame(benchmark.run(store, names, seeds, methods, options))
    write_csv(options.out / "rates.csv", rates)
    sizes = pd.DataFrame(store.unit("growth", lambda: growth.run(seeds, options.tiny)))
    write_csv(options.out / "growth.csv", sizes)
    growth.plot(sizes, options.out / "growth.png")
    held = pd.DataFrame(store.unit("intervals", lambda: coverage.run(seeds, options.tiny)))

    report = f"{benchmark.report(rates)}\n{growth.report(sizes)}\n{coverage.report(held)}"
    write_text(options.out / "report.md", report)
    print(f"\n{report}\nWrote report.md, rates.csv, growth.csv and growth.png in {options.out}")
