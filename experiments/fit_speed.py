"""PeerClassifier's fitting time against cleanlab's, and its growth to a million rows."""

import importlib.util
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import peerjax
from experiments import Options
from experiments._results import markdown
from experiments.shootout import rivals, trials
from experiments.speed._job import peak_host_bytes
from peerjax.files import write_json


def main(options: Options) -> None:
    warnings.simplefilter("ignore")
    summary: dict[str, dict[str, float]] = {}
    if importlib.util.find_spec("cleanlab") is None:
        print("cleanlab is not installed, so it is left out; install the `benchmark` extra.")
    else:
        for name in ["breast"] if options.tiny else ["breast", "adult"]:
            summary[name] = _against_cleanlab(name, options)
    # Each size gets a new process, so that its peak memory is its own.
    for rows in (300,) if options.tiny else (100_000, 1_000_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            summary[f"{rows:,} rows"] = process.submit(_at_size, rows).result()
    write_json(options.out / "summary.json", summary)
    lines = [
        [name, key, f"{value:.2f}"] for name in summary for key, value in summary[name].items()
    ]
    print(markdown(["table", "measure", "value"], lines))


def _against_cleanlab(name: str, options: Options) -> dict[str, float]:
    """Both are timed after a first fit, and cleanlab at the better of one thread and all."""
    trial = trials.trial(trials.Cell(name, "natural", 0.2, 0.4), 0, options)
    features = rivals.numeric(trial)[0]
    repeats = 5 if name == "breast" and not options.tiny else 1

    def ours() -> None:
        peerjax.PeerClassifier().fit(trial.features, trial.noisy)

    def theirs(jobs: int) -> float:
        trees = rivals.extra_trees(0, jobs)
        return _seconds(lambda: rivals.clean_learning(trees, 0).fit(features, trial.noisy), repeats)

    ours()
    seconds, rival = _seconds(ours, repeats), min(theirs(1), theirs(-1))
    return {"seconds": seconds, "cleanlab seconds": rival, "ratio": seconds / rival}


def _at_size(rows: int) -> dict[str, float]:
    peerjax.configure()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rows, 50))
    truth = features[:, :5].sum(axis=1) + features[:, 5] * features[:, 6] > 0
    labels = truth ^ (rng.random(rows) < np.where(truth, 0.3, 0.1))
    model = peerjax.PeerClassifier()
    seconds = _seconds(lambda: model.fit(features, labels), 1)
    return {
        "seconds": seconds,
        "peak GB": peak_host_bytes() / 1e9,
        "held-out accuracy": float(np.mean(model.oof_proba_.argmax(axis=1) == truth)),
    }


def _seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
