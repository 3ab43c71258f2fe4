"""Runs an experiment: python launch.py [--experiment=NAME] [--out=DIR]. Alone, it runs the demo."""

import importlib
from pathlib import Path

from absl import app, flags, logging

import peerjax
from experiments import EXPERIMENTS, MULTI_HOST, Options
from peerjax.cli.guard import guarded
from peerjax.train.runtime import leave

_EXPERIMENT = flags.DEFINE_enum("experiment", "demo", EXPERIMENTS, "What to run.")
_OUT = flags.DEFINE_string("out", None, "Folder for the results; results/EXPERIMENT by default.")
_DATA_DIR = flags.DEFINE_string("data_dir", None, "Folder to search, recursively, for data files.")
_DATASETS = flags.DEFINE_list("datasets", None, "Data sets to use, instead of all.")
_SEEDS = flags.DEFINE_integer("seeds", None, "Seeds, instead of the default.", lower_bound=1)
_TINY = flags.DEFINE_bool("tiny", False, "Run a small configuration that needs no network.")
_COORDINATOR = flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, on several hosts.")
_NUM_PROCESSES = flags.DEFINE_integer("num_processes", None, "Processes in the job, one per host.")
_PROCESS_ID = flags.DEFINE_integer("process_id", None, "This process's number, from 0.")


def launch(arguments: list[str]) -> None:
    if arguments:
        raise flags.Error(f"unexpected argument {arguments[0]!r}; use --experiment=NAME")
    if not flags.FLAGS["verbosity"].present:
        logging.set_verbosity(logging.WARNING)  # JAX and orbax report every step otherwise.
    options = Options(
        out=Path(_OUT.value or f"results/{_EXPERIMENT.value}"),
        data_dir=Path(_DATA_DIR.value) if _DATA_DIR.value else None,
        datasets=tuple(_DATASETS.value) if _DATASETS.value else None,
        seeds=_SEEDS.value,
        tiny=_TINY.value,
    )
    if _COORDINATOR.value and _EXPERIMENT.value not in MULTI_HOST:
        raise flags.Error(
            f"{_EXPERIMENT.value} runs on one host; --coordinator works with "
            f"{', '.join(MULTI_HOST)}"
        )
    peerjax.configure(
        coordinator=_COORDINATOR.value,
        num_processes=_NUM_PROCESSES.value,
        process_id=_PROCESS_ID.value,
    )
    importlib.import_module(f"experiments.{_EXPERIMENT.value}").main(options)


if __name__ == "__main__":
    app.run(lambda argv: leave(guarded("launch.py", lambda: launch(argv[1:]))))
