"""A grid of noise rates, α and seeds on all devices and hosts, with checkpoints."""

import jax
import numpy as np
import pandas as pd

from experiments import Options
from peerjax import train
from peerjax.datasets.bundled import standardized, wisconsin
from peerjax.files import write_text

_RATES = [(0.1, 0.3), (0.2, 0.2), (0.2, 0.4), (0.4, 0.4)]
_ALPHAS = [0.0, 0.5, 1.0]
_TEST_SHARE = 0.15


def main(options: Options) -> None:
    seeds = options.seeds or (2 if options.tiny else 64)
    features, labels = wisconsin()
    orders = [np.random.default_rng(seed).permutation(len(labels)) for seed in range(seeds)]
    test_rows = np.stack(orders)[:, : round(_TEST_SHARE * len(labels))]
    runs = train.sweep(
        train.Data(standardized(features), labels, test_rows=test_rows),
        train.Config(method="peer_loss", steps=40 if options.tiny else 1000, records=4),
        seeds=seeds,
        noise=_RATES,
        alpha=_ALPHAS,
        checkpoint=options.out / "checkpoint",
        checkpoint_seconds=10,
    )
    if jax.process_index() != 0:
        return
    table = pd.DataFrame(
        {
            "e0": runs.settings.noise[:, 0, 1],
            "e1": runs.settings.noise[:, 1, 0],
            "alpha": runs.settings.alpha,
            "seed": runs.seed,
            "accuracy": runs.result.curves.accuracy[:, -1],
        }
    )
    write_text(options.out / "sweep.csv", table.to_csv(index=False))
    print(f"Wisconsin breast cancer: clean test accuracy, mean over {seeds} seeds")
    print(table.pivot_table("accuracy", ["e0", "e1"], "alpha").round(3))
    print(f"Wrote {options.out / 'sweep.csv'}")
