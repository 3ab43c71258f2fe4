"""Measures peerjax through its public sweep, with no compilation cache."""

import json
import platform
import sys
import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np

import peerjax as pj
from experiments.speed import _job
from experiments.speed._job import Job, Row


def measure(tiny: bool) -> dict[str, Any]:
    (machine,) = _job.forked(lambda _: _machine(tiny))
    rows = [_row(job) for job in _job.jobs(machine["platform"], tiny)]
    return machine | {"rows": rows}


def _row(job: Job) -> Row:
    def timed(_: int) -> _job.Timing:
        pj.configure(cache=False)
        # The call that compiles takes one step. `check_learning` judges the whole runs.
        warnings.filterwarnings("ignore", ".* collapsed")
        jax.devices()
        data = pj.train.Data(*_job.twonorm(), test_rows=np.arange(_job.TEST_ROWS))
        return _job.time_training(lambda job: _train(job, data), job, _peak_bytes, _job.Team())

    return _job.row("peerjax", job, _job.forked(timed), "sweep")


def _train(job: Job, data: pj.train.Data) -> list[float]:
    model = pj.train.MLP((job.width, job.width))
    method = pj.methods.ELR(_job.ELR_STRENGTH, _job.ELR_MOMENTUM) if job.elr else "peer_loss"
    runs = pj.train.sweep(
        data,
        pj.train.Config(
            model=model, method=method, steps=job.steps, batch_size=_job.BATCH, records=1
        ),
        seeds=job.runs,
        noise=(_job.E0, _job.E1),
        learning_rate=_job.LEARNING_RATE,
        progress=False,
    )
    return runs.result.curves.accuracy[:, -1].tolist()


def _peak_bytes() -> float:
    if jax.default_backend() == "cpu":
        return _job.peak_host_bytes()
    stats = [device.memory_stats() or {} for device in jax.local_devices()]
    return sum(one.get("peak_bytes_in_use", 0) for one in stats)


def _machine(tiny: bool) -> dict[str, Any]:
    pj.configure(cache=False)
    kind, devices = jax.default_backend(), jax.local_device_count()
    square = jax.pmap(lambda matrix: matrix @ matrix)

    def rate(size: int) -> float:
        matrices = jax.pmap(lambda key: jax.random.uniform(key, (size, size)))(keys)
        flops = 2.0 * devices * size**3
        seconds = 0.02 if tiny else 0.3
        return _job.best_gflops(lambda: square(matrices).block_until_ready(), flops, seconds)

    keys = jax.random.split(jax.random.key(0), devices)
    sizes = [512] if tiny else [512, 1024, 2048] if kind == "cpu" else [4096, 8192]
    name = jax.local_devices()[0].device_kind
    hardware = (
        f"{devices} × {name}, {platform.system()} {platform.machine()}, jax {jax.__version__}"
    )
    return {"platform": kind, "hardware": hardware, "matmul_gflops": max(map(rate, sizes))}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(measure(**json.loads(sys.argv[1]))))
