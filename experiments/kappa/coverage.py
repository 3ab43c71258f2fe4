"""How often the interval of `estimate_kappa` holds the true share, for normal classes."""

import itertools

import jax
import numpy as np
import pandas as pd

from experiments._results import markdown
from peerjax.kappa import estimate_kappa
from peerjax.storage.results import Row

_GAPS, _SIZES, _SHARES = (1, 2, 4), (300, 3000), (0.0, 0.3)
# Fewer resamples than the default make this affordable, and the intervals a little narrower.
_SAMPLES_A_SEED, _DRAWS = 4, 25
# The interval was developed on seeds below this.
_FIRST_SEED = 10_000


def run(seeds: int, tiny: bool) -> list[Row]:
    cells = list(itertools.product(_GAPS, _SIZES, _SHARES))
    samples = range(_FIRST_SEED, _FIRST_SEED + seeds * (1 if tiny else _SAMPLES_A_SEED))
    return [_trial(*cell, seed) for cell in cells[: 1 if tiny else None] for seed in samples]


def _trial(gap: int, size: int, share: float, seed: int) -> Row:
    rng = np.random.default_rng(seed)
    mixture, component = rng.normal(gap * (rng.random(size) < share)), rng.normal(gap, size=size)
    found = estimate_kappa(mixture, component, key=jax.random.key(seed), draws=_DRAWS)
    lower, upper = np.asarray(found.interval).tolist()
    cell = {"gap": gap, "rows": size, "kappa": share}
    return cell | {"held": lower <= share <= upper, "width": upper - lower}


def report(trials: pd.DataFrame) -> str:
    means = trials.groupby(["gap", "rows", "kappa"]).mean()
    cells = means.apply(lambda one: f"{one['held']:.0%} ({one['width']:.2f})", axis=1).unstack(
        [1, 2]
    )
    header = ["Gap", *(f"n = {rows:,}, κ = {share:g}" for rows, share in cells)]
    lines = [[str(gap), *row] for gap, row in cells.iterrows()]
    return "How often the 95% interval held κ, and its mean width.\n\n" + markdown(header, lines)
