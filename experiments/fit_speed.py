"""PeerClassifier's fit and whole commands against cleanlab, and its growth to a million rows."""

import compileall
import functools
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import peerjax
from experiments import Options, _rivals
from experiments._data import chosen_datasets
from experiments._results import markdown
from experiments._timing import Seconds, compared, in_new_process, timed
from experiments.shootout import trials
from experiments.speed._job import peak_host_bytes
from peerjax.files import write_json

JOBS = ("rows", "breast", "adult", "commands")
_REPEATS, _COMMAND_REPEATS = 5, 3
_RIVAL = Path(__file__).with_name("_cleanlab_script.py")


def main(options: Options) -> None:
    warnings.simplefilter("ignore")
    jobs = chosen_datasets(options, JOBS, JOBS[:2] if options.tiny else None)
    summary: dict[str, dict[str, float]] = {}
    if "rows" in jobs:
        for rows in (300,) if options.tiny else (100_000, 1_000_000):
            summary[f"{rows:,} rows"] = in_new_process(_at_size, rows)
    if _rivals.has_cleanlab():
        if "commands" in jobs:
            summary |= _commands(1 if options.tiny else _COMMAND_REPEATS)
        # Only now does this process take a device, which its children could not have shared.
        for name in (name for name in jobs if name in ("breast", "adult")):
            summary[name] = _against_cleanlab(name, options)
    write_json(options.out / "summary.json", summary)
    lines = [
        [name, key, f"{value:.2f}"] for name in summary for key, value in summary[name].items()
    ]
    print(markdown(["job", "measure", "value"], lines))


def _against_cleanlab(name: str, options: Options) -> dict[str, float]:
    """Both are timed after a first fit, and cleanlab at the better of one thread and all."""
    trial = trials.trial(trials.Cell(name, "natural", 0.2, 0.4), 0, options)
    features = _rivals.numeric(trial)[0]
    repeats = _REPEATS if name == "breast" and not options.tiny else 1

    def ours() -> None:
        peerjax.PeerClassifier().fit(trial.features, trial.noisy)

    def theirs(jobs: int) -> None:
        _rivals.clean_learning(_rivals.extra_trees(0, jobs), 0).fit(features, trial.noisy)

    ours()
    rival = min(timed(functools.partial(theirs, jobs), repeats) for jobs in (1, -1))
    return compared(timed(ours, repeats), rival)


def _commands(repeats: int) -> dict[str, dict[str, float]]:
    """Whole commands on the README's example, imports included, in turn with the rival's script."""
    compileall.compile_dir(Path(peerjax.__file__).parent, quiet=2)  # As pip did for the rival.
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: object, cache: int = 0) -> Seconds:
            environment = os.environ | {"PEERJAX_CACHE_DIR": f"{folder}/cache{cache}"}
            command = [sys.executable, *map(str, arguments)]
            where: dict[str, Any] = {"cwd": folder, "env": environment, "capture_output": True}
            return timed(lambda: subprocess.run(command, check=True, **where))

        ours = ("-m", "peerjax")
        fit = (*ours, "fit", "example.csv", "--label=diagnosis", "--out=run", "--overwrite")
        predict = (*ours, "predict", "run/model.npz", "example.csv", "--out=-")
        run(*ours, "example")
        rounds = [
            [
                run(*fit, cache=turn),
                run(*fit, cache=turn),
                run(_RIVAL, "fit"),
                run(*predict),
                run(_RIVAL, "predict"),
                run(*ours, "--help"),
            ]
            for turn in range(repeats)
        ]
    first, later, rival_fit, predicting, rival_predict, helping = (
        Seconds(*one) for one in np.median(rounds, axis=0).tolist()
    )
    return {
        "first fit": compared(first, rival_fit),
        "later fit": compared(later, rival_fit),
        "predict": compared(predicting, rival_predict),
        "--help": {"seconds": helping.wall, "CPU seconds": helping.cpu},
    }


def _at_size(rows: int) -> dict[str, float]:
    peerjax.configure()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rows, 50))
    truth = features[:, :5].sum(axis=1) + features[:, 5] * features[:, 6] > 0
    labels = truth ^ (rng.random(rows) < np.where(truth, 0.3, 0.1))
    model = peerjax.PeerClassifier()
    spent = timed(lambda: model.fit(features, labels))
    return {
        "seconds": spent.wall,
        "CPU seconds": spent.cpu,
        "peak GB": peak_host_bytes() / 1e9,
        "held-out accuracy": float(np.mean(model.oof_proba_.argmax(axis=1) == truth)),
    }
