"""Runs a study unit by unit, and keeps each finished one."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from peerjax import noise as noise_models
from peerjax.methods import sees_true_rates
from peerjax.storage.results import Row, Store
from peerjax.study import _plan, protocol
from peerjax.study._results import Study
from peerjax.train import Config, Data, Result, description, jobs, rounds
from peerjax.train.runtime import hosts, identity
from peerjax.train.runtime.progress import progress_bar


def run(
    data: Data,
    config: Config,
    *,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    noise: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] = 3,
    settings: Mapping[str, Any] | None = None,
    tune: Mapping[str, Any] | None = None,
    validation: float = 0.1,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Study:
    """Trains every method under every noise, for every combination of settings and every seed.

    A seed sets the split, the noise, the first weights and the batches, alike for all methods.

    Args:
        data: Its labels are the truth, and only score the test rows. Without `test_rows`, each
            seed holds out a fifth of the rows.
        config: The model, the optimiser and the length of training.
        methods: Names from `peerjax.methods.NAMES`, `Method`s or plain losses, as a list or as a
            dictionary that names them.
        noise: By name: a transition matrix, a pair `(e0, e1)`, a model from `peerjax.noise`, a
            function `(key, features, labels)`, fixed labels `[N]`, or `None` for no flips. By
            default, the labels are used as given.
        seeds: A count, or the seeds themselves.
        settings: Values to compare, by setting; the summary has a line for each. A setting is
            `learning_rate`, `l2`, a field of `Config`, `model.FIELD`, `optimizer.ARGUMENT` or one
            of a method's own. Write `METHOD.SETTING` to vary it for one method only.
        tune: Likewise, but each seed's noisy validation rows choose the value that is reported.
        validation: The share of the training rows that each seed holds out for that, and for
            choosing a step, unless `data` names such rows.
        out: A folder that keeps the finished work. The same call resumes from it, even with more
            methods. `Study.save` writes the tables.
        progress: Whether to show progress bars; by default, only in a terminal or notebook.

    >>> features = np.random.default_rng(0).normal(size=(300, 2))
    >>> data, config = Data(features, features[:, 0] > 0), Config(steps=20)
    >>> study = run(data, config, methods=["gce"], noise={"flips": (0.1, 0.3)}, seeds=2)
    >>> study.table[["method", "noise", "seed"]].values.tolist()
    [['gce', 'flips', 0], ['gce', 'flips', 1]]
    """
    seed_values, chosen = jobs.seed_list(seeds).tolist(), _plan.named_methods(methods, config)
    settings, tune = (_plan.flattened(grid or {}, chosen) for grid in (settings, tune))
    if len(set(seed_values)) < len(seed_values):
        raise ValueError(f"seeds must differ, or the errors would be too small; found {seeds!r}.")
    jobs.check_splits(data, len(seed_values))
    data = protocol.with_held_out_rows(data, seed_values, validation)
    if tune and data.validation_rows is None:
        raise ValueError("tune chooses on validation rows; set validation above 0.")
    if both := settings.keys() & tune.keys():
        raise ValueError(f"{min(both)!r} is in both settings and tune; keep it in one.")
    units = _plan.units(config, chosen, {**settings, **tune})
    if noise is not None and not (isinstance(noise, Mapping) and noise):
        raise TypeError('noise must be a dictionary that names each kind, such as {"pair": ...}.')
    names = ["given"] if noise is None else list(map(str, noise))
    models = None if noise is None else [_model(*pair, data) for pair in noise.items()]

    planned = []
    for unit in units:
        axes = {name: axis.values for name, axis in unit.axes.items()}
        planned.append(jobs.grid(data, unit.config, seed_values, models, axes))
        # A mistake in the last method should not wait for the others to train.
        jobs.rehearse(planned[-1][0])
    folder = None if out is None else _Folder(Path(out), {"seeds": seed_values, "noise": names})
    rows = []
    with progress_bar("Study", len(units), progress) as bar:
        for unit, (job, places) in zip(units, planned, strict=True):
            bar.set_description(unit.name)
            measured = folder.train(unit.name, job, progress) if folder else _train(job, progress)
            for run, values in enumerate(measured):
                row = {
                    "method": unit.method,
                    "noise": names[places["noise"][run] if models else 0],
                    "seed": seed_values[places["seed"][run]],
                    "true_rates": sees_true_rates(unit.config.objective),
                }
                varied = {a.column: a.shown[places[name][run]] for name, a in unit.axes.items()}
                rows.append(row | unit.fixed | varied | values)
            bar.update()
    return _study(rows, {method: _plan.compared(settings, tune, method) for method in chosen})


def _model(name: str, given: Any, data: Data) -> Any:
    """One noise, in a form that `jobs.grid` cannot take for several."""
    if callable(given):
        return given
    if given is None:
        return noise_models.fixed(data.labels)
    values = np.asarray(given)
    if values.shape == data.labels.shape:
        return noise_models.fixed(values)
    if values.ndim == 3:
        return noise_models.per_row(values)
    if values.shape == (2,):
        values = np.asarray(noise_models.binary(*values))
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise ValueError(
            f"noise[{name!r}] must be a matrix [K, K], a pair (e0, e1), labels "
            f"[{len(data.labels)}] or a model, found shape {values.shape}."
        )
    # As a stack of one, a 2×2 matrix cannot be read as two pairs.
    return values[None]


class _Folder:
    """A `Store` of finished units, and a checkpoint of the one in progress."""

    def __init__(self, path: Path, flags: dict[str, Any]) -> None:
        self._path = path

        def open_store() -> None:
            self._store = Store(path, {"experiment": "study", **flags})

        hosts.on_first(open_store)

    def train(self, name: str, job: jobs.Job, progress: bool | None) -> list[Row]:
        mine, checkpoint = description.describe(job), self._path / "units" / quote(name, "")
        if hosts.on_first(lambda: self._store.has(name)):
            saved, *rows = hosts.on_first(lambda: self._store.unit(name, list))
            identity.check(saved, mine, f"The result for {name!r} in {self._path}")
            return rows

        def compute() -> list[Row]:
            return [dict(mine), *_train(job, progress, checkpoint)]

        rows = self._store.unit(name, compute) if hosts.is_first() else compute()
        if hosts.is_first():
            shutil.rmtree(checkpoint, ignore_errors=True)
        return rows[1:]


def _train(job: jobs.Job, progress: bool | None, checkpoint: Path | None = None) -> list[Row]:
    result = rounds.train(job, progress, checkpoint)
    return [_measured(result, run, job.data) for run in range(len(job.keys))]


def _measured(result: Result, run: int, data: Data) -> Row:
    curves = result.curves._asdict() | dict(result.metrics or {})
    row: Row = {"curves": {name: curve[run].tolist() for name, curve in curves.items()}}
    if (best := result.best) is not None:
        row |= {
            "best_accuracy": best.accuracy[run].item(),
            "best_step": best.step[run].item(),
            "best_validation_accuracy": best.validation_accuracy[run].item(),
        }
    noisy = data.labels if result.noisy_labels is None else result.noisy_labels[run]
    return row | {
        "wrong_share": np.mean(np.asarray(noisy) != np.asarray(data.labels)).item(),
        "diverged": bool(result.diverged[run]),
        "collapsed": result.collapsed is not None and bool(result.collapsed[run]),
    }


def _study(rows: list[Row], compared: dict[str, list[str]]) -> Study:
    points = [pd.DataFrame(row.pop("curves"), dtype=float) for row in rows]
    last = (
        pd.DataFrame([one.iloc[-1] for one in points]).reset_index(drop=True).drop(columns="step")
    )
    table = pd.DataFrame(rows)
    if shared := set(table) & set(last):
        raise ValueError(f"{min(shared)!r} names both a metric and another column; rename it.")
    further = [name for name in (*table, *last) if name not in _plan.COLUMNS]
    keys = ["method", "noise", "seed", *(name for name in further if name in table)]
    table = table.join(last).reindex(columns=[*_plan.COLUMNS, *further])
    curves = pd.concat(points, keys=table.index, names=["run", None]).astype({"step": int})
    curves = table[keys].rename_axis("run").join(curves.droplevel(1)).reset_index()
    return Study(table, curves, compared)
