"""Error against sample size, on simulated problems that defeat simpler estimators."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from experiments._noisy_scores import flipped
from experiments._results import markdown
from experiments.kappa.benchmark import FLIPS
from peerjax.figures import new_figure, save_figure
from peerjax.kappa import estimate_noise, families, search_kappa
from peerjax.storage.results import Row

_SIZES = (500, 5000, 50_000, 500_000)
_TINY_SIZES = (300, 3000)
_XOR_KAPPA = 0.3
# Off the origin, so that no coarse grid lines up with the classes.
_XOR_CENTRE = np.array([0.3, -0.2])
_TITLES = {
    "gaussian": "Gaussian classes: error of e",
    "step": "Step-shaped posterior: error of e",
    "xor": "XOR classes: bound minus κ",
}


def run(seeds: int, tiny: bool) -> list[Row]:
    rows = []
    for size in _TINY_SIZES if tiny else _SIZES:
        print(f"Simulating {size:,} rows", flush=True)
        rows += [*_rates(size, seeds), *_xor(size, seeds, depth=4 if tiny else 12)]
    return rows


def _rates(size: int, seeds: int) -> Iterator[Row]:
    for problem, seed in itertools.product(("gaussian", "step"), range(seeds)):
        rng = np.random.default_rng([size, seed])
        errors: dict[str, list[float]] = {"fit": [], "bbe": [], "dkw": []}
        for e0, e1 in FLIPS:
            if problem == "gaussian":
                clean = rng.integers(2, size=size)
                scores = rng.normal(2.0 * clean - 1)
            else:
                scores = rng.random(size)
                steps = np.digitize(scores, [0.05, 0.5, 0.95])
                clean = (rng.random(size) < np.array([0, 0.25, 0.75, 1])[steps]).astype(int)
            noisy = flipped(rng, clean, e0, e1)
            for method, misses in errors.items():
                found = estimate_noise(scores, noisy, method=method)  # type: ignore[arg-type]
                misses += [abs(float(found.e0) - e0), abs(float(found.e1) - e1)]
        for method, misses in errors.items():
            yield _row(problem, size, method, seed, np.mean(misses))


def _xor(size: int, seeds: int, depth: int) -> Iterator[Row]:
    """The component fills two opposite quadrants, and the rest of the mixture the other two."""

    def draw(seed: int, share: float) -> np.ndarray:
        rng = np.random.default_rng([size, seed, round(10 * share)])
        points = rng.normal(size=(size // 2, 2))
        side = np.where(rng.random(len(points)) < share, 1, -1)
        points[:, 1] = np.abs(points[:, 1]) * np.sign(points[:, 0]) * side
        return points + _XOR_CENTRE

    samples = [np.stack([draw(seed, share) for seed in range(seeds)]) for share in (_XOR_KAPPA, 1)]
    for name, family in (("stumps", families.stumps()), ("grids", families.dyadic_grids(depth))):
        found = jax.jit(jax.vmap(functools.partial(search_kappa, families=family)))(*samples)
        for seed, upper in enumerate(np.asarray(found.upper)):
            yield _row("xor", size, name, seed, upper - _XOR_KAPPA)


def _row(problem: str, size: int, method: str, seed: int, error: np.floating) -> Row:
    return {"problem": problem, "rows": size, "method": method, "seed": seed, "error": error}


def report(results: pd.DataFrame) -> str:
    means = results.pivot_table("error", ["problem", "method"], "rows", sort=False)
    lines = [
        [_TITLES[problem], method, *(f"{error:.3f}" for error in errors)]
        for (problem, method), errors in means.iterrows()
    ]
    return markdown(["problem", "method", *(f"n = {size:,}" for size in means.columns)], lines)


def plot(results: pd.DataFrame, path: Path) -> None:
    figure, panels = new_figure(1, len(_TITLES), size=(4.2, 3.6))
    for panel, (problem, title) in zip(panels, _TITLES.items(), strict=True):
        means = results[results["problem"] == problem].pivot_table(
            "error", "rows", "method", sort=False
        )
        for method, errors in means.items():
            panel.loglog(errors, marker="o", label=method)
        panel.set(title=title, xlabel="Rows")
        panel.legend(frameon=False)
    save_figure(figure, path)
