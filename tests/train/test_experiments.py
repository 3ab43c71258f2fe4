"""The experiments on speed and sweeps, at their smallest."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from experiments import Options, speed, sweep
from experiments.speed._table import check_learning
from peerjax.cli.main import main

pytestmark = pytest.mark.slow


def test_speed_measures_each_installed_method(tmp_path, capsys):
    speed.main(Options(tmp_path, tiny=True))
    table = pd.read_csv(tmp_path / "speed.csv")
    assert list(table)[:4] == ["method", "width", "runs", "steps_per_second"]
    assert set(table.method) in ({"peerjax"}, {"peerjax", "torch_loop", "torch_batched"})
    assert (table[["steps_per_second", "compile_seconds", "peak_memory_mb"]] > 0).all(axis=None)
    assert (table.accuracy > 0.85).all()
    assert "| Width | Runs | peerjax |" in capsys.readouterr().out


def test_pytorch_follows_the_gradient_of_the_same_loss():
    torch = pytest.importorskip("torch")
    from experiments.speed._torch_models import peer_coefficients

    scores, labels = np.linspace(-2, 3, 7, dtype=np.float32), np.array([0, 1, 1, 0, 1, 1, 1])
    theirs = torch.tensor(scores, requires_grad=True)
    theirs.sigmoid().backward(peer_coefficients(torch.tensor(labels).float()))
    ours = jax.jit(jax.grad(lambda scores: pj.methods.get("peer_loss")(scores, labels).mean()))(
        scores
    )
    np.testing.assert_allclose(theirs.grad, ours, atol=1e-6)


def test_a_method_that_learns_less_fails_the_benchmark():
    cell = {"width": 16, "runs": 8, "accuracy_error": 0.002}
    rows = [cell | {"method": "peerjax", "accuracy": 0.9}, cell | {"method": "b", "accuracy": 0.95}]
    with pytest.raises(ValueError, match="not comparable"):
        check_learning(rows)


def test_sweep_writes_every_run_and_refuses_other_seeds_in_its_folder(tmp_path):
    sweep.main(Options(tmp_path, tiny=True))
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert len(table.drop_duplicates(["e0", "e1", "alpha", "seed"])) == 24
    assert table.accuracy.mean() > 0.6
    with pytest.raises(ValueError, match=r"differs in .*seeds"):
        sweep.main(Options(tmp_path, seeds=3, tiny=True))


def launch(folder, *flags, **variables):
    command = [sys.executable, Path(__file__).parents[2] / "launch.py", *flags]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True)


def test_the_launcher_refuses_a_flag_that_would_be_ignored(tmp_path):
    done = launch(tmp_path, "--experiment=sweep", "--datasets=optdigits")
    assert done.returncode == 2 and b"sweep has no use for --datasets" in done.stderr


def test_the_launcher_passes_on_a_study_s_flags_and_prints_in_any_encoding(tmp_path):
    config = Path(__file__).parents[2] / "experiments/configs/new_loss.py"
    flags = [f"--config={config}", "--config.epochs=5", "--config.methods=('gce',)", "--seeds=1"]
    flags += ["--config.settings={}", "--config.noise={'κ': None}"]
    done = launch(tmp_path, "--experiment=study", *flags, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0 and rb"| Method | \u03ba |" in done.stdout, done.stderr


def test_peak_memory_is_unknown_without_the_resource_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "resource", None)
    assert np.isnan(speed._job.peak_host_bytes())


def test_doctor_passes_on_the_cpu(capsys):
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert output.count("\nok ") == 2 and "steps a second" in output
