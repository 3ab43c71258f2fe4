"""Whether the classifier's ranges cover the truth, and whether its probabilities mean it."""

import functools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import peerjax
from experiments import Options
from experiments._data import chosen_datasets
from experiments._results import markdown, write_csv
from experiments.calibration.tables import SETTINGS, SIMULATED, Draw, draw
from peerjax.files import write_text
from peerjax.storage.results import Row, Store

RANGES = ("wrong share", "matrix", "accuracy", "error", "precision")
_SEEDS = 10
_BINS = 10
_ROUNDING = 1e-6


def main(options: Options) -> None:
    default = ["small"] if options.tiny else None if options.data_dir else SIMULATED
    names = chosen_datasets(options, list(SETTINGS), default)
    seeds = options.seeds or (1 if options.tiny else _SEEDS)
    store = Store(options.out, {"experiment": "calibration"})
    rows = []
    for seed, name in tqdm(
        [(s, n) for s in range(seeds) for n in names], disable=None, leave=False
    ):
        rows += store.unit(f"{name}-{seed}", functools.partial(_run, name, seed, options))
    results = pd.DataFrame(rows)
    write_csv(options.out / "fits.csv", results)
    write_text(options.out / "calibration.md", page := report(results))
    print(f"{page}\nWrote calibration.md and fits.csv in {options.out}")


def _run(name: str, seed: int, options: Options) -> list[Row]:
    return [{"table": name, "seed": seed} | measure(draw(name, seed, options), seed)]


def measure(trial: Draw, seed: int) -> Row:
    """Fits once, and compares every range and probability with the truth."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = peerjax.PeerClassifier(random_state=seed).fit(trial.features, trial.noisy)
    chances, wrong = model.predict_proba(trial.test_features), trial.noisy != trial.clean
    predicted, classes = chances.argmax(axis=1), len(trial.transition)
    right = pd.Series(predicted == trial.test_labels)
    printed = model.evaluation_.query("model == 'peerjax'").set_index("metric")

    def shown(metric: str) -> np.ndarray:
        return printed.loc[[metric], ["lower", "upper"]].to_numpy().T

    # Recall is 1 - error, with the same range. Of a class never predicted, precision is undefined.
    errors = 1 - right.groupby(trial.test_labels).mean().reindex(range(classes))
    precisions = right.groupby(predicted).mean().reindex(range(classes))
    ranges: tuple[tuple[Any, Any], ...] = (
        (wrong.mean(), model.wrong_share_[1:]),
        (trial.transition, (model.transition_lower_, model.transition_upper_)),
        (right.mean(), shown("accuracy")),
        (errors, shown("error")),
        (precisions, shown("precision")),
    )
    row: Row = {"status": model.status_, "wrong": wrong.mean(), "lower": model.wrong_share_[1]}
    for name, (truth, (lower, upper)) in zip(RANGES, ranges, strict=True):
        truth, lower, upper = map(np.ravel, (truth, lower, upper))
        covered = (lower - _ROUNDING <= truth) & (truth <= upper + _ROUNDING)
        row[f"{name} covered"] = covered[np.isfinite(truth)].mean()
        row[f"{name} width"] = np.mean(upper - lower)
    return row | {
        "accuracy": right.mean(),
        "accuracy off": abs(printed.loc["accuracy", "estimate"] - right.mean()),
        "predict_proba off": calibration_error(chances.max(axis=1), right.to_numpy()),
        "p_wrong off": calibration_error(model.label_issues_["p_wrong"].to_numpy(), wrong),
    }


def calibration_error(chances: np.ndarray, happened: np.ndarray) -> float:
    """The mean gap between chances and outcomes, within ten bins of equal width.

    >>> calibration_error(np.full(4, 0.75), np.array([1, 1, 0, 0]))
    0.25
    """
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, chances - happened)).sum() / len(chances))


def report(results: pd.DataFrame) -> str:
    results = results.assign(**{"status ok": results["status"] == "ok"})
    sections = {
        "The share of the 95% ranges that held the truth": (
            {"status ok": "status ok"} | {one: f"{one} covered" for one in RANGES},
            ".0%",
        ),
        "The ranges' mean width": ({one: f"{one} width" for one in RANGES}, ".2f"),
        "The accuracy estimate's mean error, and the calibration errors": (
            {one: f"{one} off" for one in ("accuracy", "predict_proba", "p_wrong")},
            ".3f",
        ),
    }
    parts = [*results.groupby("table", sort=False), ("**all**", results)]
    pages = []
    for title, (columns, form) in sections.items():
        lines = [
            [name, *(format(part[one].mean(), form) for one in columns.values())]
            for name, part in parts
        ]
        pages.append(f"## {title}\n\n{markdown(['table', *columns], lines)}")
    return "\n".join(pages)
