"""Thresholds that allow for the noise against ones that ignore it, under each criterion.

Half the rows choose the threshold, from noisy labels. The other half score it, on clean ones.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments import Options
from experiments._noisy_scores import Source, Trial, available
from experiments._results import markdown, write_csv
from peerjax import kappa
from peerjax.files import write_text

_DATASETS = ("gaussian", "twonorm", "waveform", "breast", "htru2")
_FLIPS = ((0.1, 0.3), (0.3, 0.1), (0.2, 0.4))
_SEEDS = 10
_LEVEL = 0.1
_MISS_COST = 5.0


class _Criterion(NamedTuple):
    choose: Callable[..., kappa.Decision]
    options: dict[str, Any]
    measures: tuple[str, ...]


_CRITERIA = {
    "accuracy": _Criterion(kappa.accuracy_threshold, {}, ("error",)),
    "balanced": _Criterion(kappa.balanced_threshold, {}, ("balanced_error",)),
    "minmax": _Criterion(kappa.minmax_threshold, {}, ("worst_error",)),
    "costs": _Criterion(
        kappa.cost_threshold, {"false_positive": 1.0, "false_negative": _MISS_COST}, ("cost",)
    ),
    "neyman_pearson": _Criterion(kappa.neyman_pearson_threshold, {"level": _LEVEL}, ("r0", "r1")),
}


def main(options: Options) -> None:
    """Writes `criteria.csv` and `report.md`."""
    rows = []
    for name in available(options, _DATASETS, tiny=("gaussian",)):
        print(f"Deciding on {name}", flush=True)
        source = Source(name, options)
        seeds = range(options.seeds or (2 if options.tiny else _SEEDS))
        for (e0, e1), seed in itertools.product(_FLIPS, seeds):
            cell = {"dataset": name, "e0": e0, "e1": e1, "seed": seed}
            rows += [cell | row for row in _decide(source.trial(e0, e1, seed), e0, e1, seed)]
    results = pd.DataFrame(rows)
    write_csv(options.out / "criteria.csv", results)
    report = _report(results)
    write_text(options.out / "report.md", report)
    print(f"\n{report}\nWrote report.md and criteria.csv in {options.out}")


def _decide(trial: Trial, e0: float, e1: float, seed: int) -> Iterator[dict[str, Any]]:
    chosen, test = np.array_split(np.random.default_rng(seed).permutation(len(trial.clean)), 2)
    sample = trial.chance[chosen], trial.noisy[chosen]
    transition = np.asarray(kappa.estimate_noise(*sample).transition)
    rates = {
        "uncorrected": (0.0, 0.0),
        "estimated rates": (transition[0, 1], transition[1, 0]),
        "true rates": (e0, e1),
    }
    for name, (choose, settings, _) in _CRITERIA.items():
        rules = {method: choose(*sample, *pair, **settings) for method, pair in rates.items()}
        if name == "neyman_pearson":
            rules["conservative"] = choose(*sample, 0.0, 0.0, conservative=True, **settings)
        for method, rule in rules.items():
            measured = _measure(rule.predict(trial.chance[test]), trial.clean[test] == 1)
            yield {"criterion": name, "method": method} | measured


def _measure(calls: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    r0, r1, prior = calls[~truth].mean(), 1 - calls[truth].mean(), truth.mean()
    return {
        "error": (1 - prior) * r0 + prior * r1,
        "balanced_error": (r0 + r1) / 2,
        "worst_error": max(r0, r1),
        "cost": (1 - prior) * r0 + _MISS_COST * prior * r1,
        "r0": r0,
        "r1": r1,
    }


def _report(results: pd.DataFrame) -> str:
    methods, lines = list(results["method"].unique()), []
    results = results.assign(over_level=results["r0"] > _LEVEL)
    for name, criterion in _CRITERIA.items():
        groups = results[results["criterion"] == name].groupby("method")
        for measure in (*criterion.measures, *["over_level"] * ("level" in criterion.options)):
            means = groups[measure].mean()
            cells = (f"{means[method]:.3f}" if method in means else "–" for method in methods)
            lines.append([name, measure.replace("_", " "), *cells])
    return (
        f"Means on clean test rows. A miss costs {_MISS_COST:g} false alarms, and the "
        f"Neyman-Pearson level is {_LEVEL}.\n\n"
    ) + markdown(["criterion", "measure", *methods], lines)
