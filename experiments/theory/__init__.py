"""Checks the theory of peer loss in simulation. It needs no data; `--seeds` counts the samples."""

import numpy as np

from experiments import Options
from experiments._results import markdown
from experiments.theory import checks
from peerjax.figures import new_figure, save_figure
from peerjax.files import write_json
from peerjax.storage.results import Store

_CHECKS = {
    "lemma_3": checks.invariance,
    "theorem_5": checks.best_alpha,
    "theorem_6": checks.excess_risk,
    "theorem_8": checks.generalization,
}


def main(options: Options) -> None:
    if options.datasets:
        raise ValueError("the theory experiment simulates its data; leave out --datasets.")
    trials = options.seeds or (20 if options.tiny else 1000)
    sizes = np.array([1000, 10_000] if options.tiny else [100, 300, 1000, 3000, 10_000, 100_000])
    # The checks are too quick to resume; opening a store keeps other results out of the folder.
    Store(options.out, {"experiment": "theory", "tiny": options.tiny, "seeds": trials})
    figure, panels = new_figure(2, 2)
    summary = {}
    for panel, (name, check) in zip(panels, _CHECKS.items(), strict=True):
        rows = summary[name] = check(panel, trials, sizes)
        panel.legend(frameon=False, fontsize="small")
        texts = ([f"{x:.3f}" if isinstance(x, float) else x for x in row.values()] for row in rows)
        print(f"{name.replace('_', ' ').title()}\n\n{markdown(list(rows[0]), texts)}")
    save_figure(figure, options.out / "theory.png")
    write_json(options.out / "summary.json", summary)
    print(f"Wrote theory.png and summary.json in {options.out}")
