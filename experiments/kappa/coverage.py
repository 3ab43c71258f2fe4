"""How often the intervals of `estimate_kappa` and `estimate_noise` hold, for normal classes."""

import itertools
from typing import Any

import jax
import numpy as np
import pandas as pd

from experiments._results import markdown
from peerjax.kappa import estimate_kappa, estimate_noise
from peerjax.storage.results import Row

_GAPS, _SIZES, _SHARES = (1, 2, 4), (300, 3000), (0.0, 0.3)
# `e1` is the cell's share, and `e0` this part of it.
_E0_PER_E1 = 1 / 3
# The fewest resamples whose extremes make a 95% interval. That keeps this affordable.
_SAMPLES_A_SEED, _DRAWS = 4, 39
# The interval was developed on seeds below this.
_FIRST_SEED = 10_000


def run(seeds: int, tiny: bool) -> list[Row]:
    cells = list(itertools.product(_GAPS, _SIZES, _SHARES))[: 1 if tiny else None]
    samples = range(_FIRST_SEED, _FIRST_SEED + seeds * (1 if tiny else _SAMPLES_A_SEED))
    return [
        {"figure": figure, "gap": gap, "rows": size, "share": share}
        | {"held": bool(lower <= true <= upper), "width": float(upper - lower)}
        for (gap, size, share), seed in itertools.product(cells, samples)
        for trial in (_of_two_samples, _of_labels)
        for figure, (true, (lower, upper)) in trial(gap, size, share, seed).items()
    ]


def _of_two_samples(gap: int, size: int, share: float, seed: int) -> dict[str, tuple[float, Any]]:
    """The true value and its interval."""
    rng = np.random.default_rng(seed)
    mixture, component = rng.normal(gap * (rng.random(size) < share)), rng.normal(gap, size=size)
    found = estimate_kappa(mixture, component, key=jax.random.key(seed), draws=_DRAWS)
    return {"κ": (share, found.interval)}


def _of_labels(gap: int, size: int, e1: float, seed: int) -> dict[str, tuple[float, Any]]:
    """The same for two equally common classes, of about `size` rows each."""
    rng, e0 = np.random.default_rng(seed), _E0_PER_E1 * e1
    truth = rng.random(2 * size) < 0.5
    labels = truth ^ (rng.random(2 * size) < np.where(truth, e1, e0))
    found = estimate_noise(rng.normal(gap * truth), labels, key=jax.random.key(seed), draws=_DRAWS)
    true = {"e0": e0, "e1": e1, "kappa0": e1 / (1 - e0 + e1), "kappa1": e0 / (1 - e1 + e0)}
    true["prior"] = 0.5
    return {name: (value, getattr(found.interval, name)) for name, value in true.items()}


def report(trials: pd.DataFrame) -> str:
    means = trials.groupby(["figure", "gap", "rows", "share"], sort=False).mean()
    cells = means.apply(lambda one: f"{one['held']:.0%} ({one['width']:.2f})", axis=1).unstack(
        [2, 3]
    )
    header = ["Figure", "Gap", *(f"n = {rows:,}, κ or e1 = {share:g}" for rows, share in cells)]
    lines = [[figure, str(gap), *row] for (figure, gap), row in cells.iterrows()]
    return "How often each 95% interval held, and its mean width.\n\n" + markdown(header, lines)
