"""One of two processes: `python -m tests.train.worker PHASE FOLDER COORDINATOR PROCESS_ID`."""

import contextlib
import dataclasses
import os
import pickle
import signal
import sys
from pathlib import Path

import jax
import pytest

import peerjax as pj
from peerjax.train import run_parallel, sweep
from peerjax.train.runtime import checkpoints
from tests.train.common import CONFIG, DATA, GRID, SETTINGS

SHORT = dataclasses.replace(CONFIG, steps=9, records=3)


def train_one(**options):
    return run_parallel(jax.random.key(0), DATA, SETTINGS, SHORT, **options)


def train_many(**options):
    return sweep(DATA, SHORT, **GRID, **options).result


def crash(folder):
    """Stops a sweep at its second record, then loses process 1 at a parallel run's."""
    save = checkpoints.Store.save

    def save_then_fail(store, kind, numbers, tree):
        save(store, kind, numbers, tree)
        if numbers[1:] == (12, 2):
            raise KeyboardInterrupt
        if numbers == (6,) and jax.process_index() == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    checkpoints.Store.save = save_then_fail
    with contextlib.suppress(KeyboardInterrupt):
        train_many(checkpoint=folder / "many", checkpoint_seconds=0)
    train_one(checkpoint=folder / "one", checkpoint_seconds=0)


def resume(folder):
    with pytest.raises(ValueError, match="processes differ in seeds"):
        sweep(DATA, SHORT, seeds=[jax.process_index()])
    with pytest.raises(ValueError, match=r"differs in .*function was sweep"):
        train_one(checkpoint=folder / "many")
    resumed = train_one(checkpoint=folder / "one"), train_many(checkpoint=folder / "many")
    folder.mkdir(exist_ok=True)
    (folder / "results").write_bytes(pickle.dumps((resumed, (train_one(), train_many()))))


if __name__ == "__main__":
    phase, folder, coordinator, process_id = sys.argv[1:]
    pj.configure(
        cpu_devices=2, coordinator=coordinator, num_processes=2, process_id=int(process_id)
    )
    # Each process has a folder of its own, as on hosts that share no disk.
    {"crash": crash, "resume": resume}[phase](Path(folder) / process_id)
