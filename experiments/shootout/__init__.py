"""PeerClassifier against cleanlab and against its own variants, on identical splits."""

import functools
from collections.abc import Callable, Iterator

import pandas as pd
from tqdm.auto import tqdm

from experiments import Options, _protocol
from experiments._data import chosen_datasets
from experiments._results import COLUMNS, markdown, summarize, write_csv, write_results
from experiments._rivals import Trial, has_cleanlab, run_cleanlab
from experiments.shootout import trials, variants
from experiments.shootout.trials import Cell
from peerjax.datasets import uci
from peerjax.files import write_json, write_text
from peerjax.storage.results import Row, Store

Runner = Callable[[Trial, int], dict[str, dict[str, float]]]

_FEW_SEEDS = 2


def main(options: Options) -> None:
    known = [*uci.NAMES, *trials.INJECTED, *trials.REAL]
    default = ["heart", "ag_news"] if options.tiny else None if options.data_dir else uci.NAMES
    names = chosen_datasets(options, known, default)
    seeds = options.seeds or (1 if options.tiny else _protocol.SEEDS)
    for name in names:  # A missing file should stop the run now, rather than when its turn comes.
        trials.load(name, options)
    flags = {"experiment": "shootout", "datasets": names, "seeds": seeds, "tiny": options.tiny}
    store = Store(options.out, flags)
    with_cleanlab = has_cleanlab()

    rows = []
    units = list(_units(names, seeds, with_cleanlab, options))
    for title, runner, source, cell, seed in tqdm(units, disable=None, leave=False):
        name = "-".join(map(str, [title, *source, seed]))
        found = store.unit(name, functools.partial(_run, runner, source, seed, options))
        rows += [row | cell._asdict() for row in found]

    results = write_results(options.out, rows)
    write_csv(options.out / "audit.csv", results[[*COLUMNS[:-1], "auc"]].dropna(subset="auc"))
    page, summary = _report(results)
    write_text(options.out / "shootout.md", page)
    write_json(options.out / "summary.json", summary | store.seconds())
    print(f"{page}\nWrote shootout.md, results.csv, audit.csv and summary.json in {options.out}")


def _units(
    names: list[str], seeds: int, with_cleanlab: bool, options: Options
) -> Iterator[tuple[str, Runner, Cell, Cell, int]]:
    """Each job: its title, its runner, the cell that it computes, the one it fills, its seed."""
    for name in names:
        cells = list(trials.cells(name, options))
        for cell in cells:
            # The rows do not depend on the noise, so one clean fit serves all its levels.
            first = next(c for c in cells if c.prior == cell.prior or name == "optdigits")
            for seed in range(seeds if name in uci.NAMES else min(seeds, _FEW_SEEDS)):
                yield "classifier", variants.run_classifier, cell, cell, seed
                if with_cleanlab:
                    yield "cleanlab", run_cleanlab, cell, cell, seed
                if seed < _FEW_SEEDS:
                    yield "ablations", variants.run_ablations, cell, cell, seed
                yield "clean", variants.run_on_clean_labels, first, cell, seed


def _run(runner: Runner, cell: Cell, seed: int, options: Options) -> list[Row]:
    scores = runner(trials.trial(cell, seed, options), seed)
    return [cell._asdict() | {"method": name, "seed": seed} | scores[name] for name in scores]


def _report(results: pd.DataFrame) -> tuple[str, dict[str, dict[str, dict[str, float]]]]:
    """Tables of means by data set, in which every method of a table has the same seeds."""
    rivals = results[results["method"].str.match("peer_classifier|cleanlab")]
    clean = results[results["method"].str.match("clean_labels")]
    ablations = results[~results["method"].str.match("clean") & (results["seed"] < _FEW_SEEDS)]
    sections, summary = [], {}
    for key, title, table in (
        ("accuracy", "Clean test accuracy", rivals),
        ("auc", "AUC for finding wrong labels", rivals.assign(accuracy=rivals["auc"])),
        ("variants", f"Accuracy of the variants, on the first {_FEW_SEEDS} seeds", ablations),
        ("clean", "Accuracy after training on the clean labels", clean),
    ):
        means = summarize(table, ["dataset"])[0]
        is_paper = means.index.isin(uci.NAMES)
        groups = {"paper's sets": means[is_paper], "larger tables": means[~is_paper]}
        totals = {name: part.mean().to_dict() for name, part in groups.items() if len(part)}
        lines = [[name, *(f"{value:.3f}" for value in row)] for name, row in means.iterrows()]
        lines += [
            [f"**{name}**", *(f"**{v:.3f}**" for v in row.values())] for name, row in totals.items()
        ]
        sections.append(f"## {title}\n\n{markdown(['data set', *means.columns], lines)}")
        summary[key] = totals
    return "\n".join(sections), summary
