"""Every estimator on the same out-of-fold scores, with known flip rates."""

import functools
import importlib.util
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from experiments import Options
from experiments._noisy_scores import Source, Trial
from experiments._results import markdown
from peerjax.kappa import estimate_noise
from peerjax.storage.results import Row, Store

_GROUPS = {
    "six sets": ("gaussian", "twonorm", "waveform", "splice", "image", "breast"),
    "imbalanced": ("htru2", "adult", "optdigits"),
    "overlapping": ("diabetes", "german"),
}
DATASETS = tuple(itertools.chain(*_GROUPS.values()))
FLIPS = ((0.0, 0.0), (0.1, 0.3), (0.2, 0.2), (0.2, 0.4), (0.4, 0.4))


def methods() -> list[str]:
    return ["fit", "bbe", "dkw", *["cleanlab"] * bool(importlib.util.find_spec("cleanlab"))]


def run(
    store: Store, names: Sequence[str], seeds: int, methods: Sequence[str], options: Options
) -> Iterator[Row]:
    for name in names:
        print(f"Estimating on {name}", flush=True)
        source = Source(name, options)
        for seed in range(seeds):
            work = functools.partial(_rows, source, name, seed, methods)
            yield from store.unit(f"{name}-{seed}", work)


def _rows(source: Source, name: str, seed: int, methods: Sequence[str]) -> list[Row]:
    rows = []
    for e0, e1 in FLIPS:
        trial = source.trial(e0, e1, seed)
        cell = {"dataset": name, "e0": e0, "e1": e1, "seed": seed}
        rows += [cell | {"method": method} | _estimate(method, trial) for method in methods]
    return rows


def _estimate(method: str, trial: Trial) -> Row:
    if method == "cleanlab":
        from cleanlab.count import estimate_py_and_noise_matrices_from_probabilities

        chances = np.column_stack([1 - trial.chance, trial.chance])
        noise = estimate_py_and_noise_matrices_from_probabilities(trial.noisy, chances)[1]
        return {"e0_estimate": noise[1, 0], "e1_estimate": noise[0, 1]}
    found = estimate_noise(trial.chance, trial.noisy, method=method)  # type: ignore[arg-type]
    return {
        "e0_estimate": found.e0,
        "e1_estimate": found.e1,
        "e0_upper": found.e0_upper,
        "e1_upper": found.e1_upper,
        "signal": found.signal,
        "levels_off": found.e0_levels_off & found.e1_levels_off,
    }


def report(rates: pd.DataFrame) -> str:
    truth = rates[["e0", "e1"]].to_numpy()
    margins = rates[["e0_upper", "e1_upper"]].to_numpy(float) - truth
    rates = rates.assign(
        error=np.abs(rates[["e0_estimate", "e1_estimate"]].to_numpy() - truth).mean(axis=1),
        covered=(margins >= 0).all(axis=1),
        excess=np.where(truth.any(axis=1), margins.mean(axis=1), np.nan),
    )
    names = list(rates["method"].unique())
    lines = []
    for title, members in _GROUPS.items():
        group = rates[rates["dataset"].isin(members)]
        parts = list(group.groupby("dataset", sort=False))
        if len(parts) == len(members):
            parts.append((f"**{title}**", group))
        lines += [[name, *_figures(part, names)] for name, part in parts]
    header = ["data set", *names, "fit / bbe", "covered", "excess", "flagged"]
    absent = "cleanlab is not installed, so it was left out: pip install cleanlab.\n\n"
    return (
        "Mean absolute error of e0 and e1. For the fit: the runs in which both 95% bounds held, "
        "their mean excess where there is noise, and the runs flagged for no signal or overlap.\n\n"
        + absent * ("cleanlab" not in names)
        + markdown(header, lines)
    )


def _figures(rates: pd.DataFrame, methods: Sequence[str]) -> list[str]:
    errors, ours = rates.groupby("method")["error"].mean(), rates[rates["method"] == "fit"]
    return [
        *(f"{errors[method]:.4f}" for method in methods),
        f"{errors['fit'] / errors['bbe']:.2f}",
        f"{ours['covered'].mean():.1%}",
        f"{ours['excess'].mean():.3f}",
        f"{1 - ours['levels_off'].astype(float).mean():.0%}",
    ]
