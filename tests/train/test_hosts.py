"""Jobs of two processes on 127.0.0.1."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import pytest

from peerjax.train.runtime import hosts
from tests.train.common import assert_close, assert_same
from tests.train.worker import train_many, train_one

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def two_processes(arguments):
    """Runs Python twice, with `arguments(address, process_id)`; returns statuses and outputs."""
    address = free_address()
    env = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    processes = [
        subprocess.Popen(
            [sys.executable, *arguments(address, process_id)],
            cwd=ROOT,
            env=env | {"JAX_PLATFORMS": "cpu"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for process_id in "01"
    ]
    try:
        outputs = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [process.returncode for process in processes], outputs


def test_two_processes_match_one_and_resume_exactly_after_one_is_killed(tmp_path):
    def phase(name):
        return two_processes(lambda *place: ["-m", "tests.train.worker", name, tmp_path, *place])

    statuses, outputs = phase("crash")
    assert statuses == [1, -signal.SIGKILL], outputs
    assert "lost contact with process 1" in outputs[0].splitlines()[-1]
    assert (tmp_path / "0/one/state-6").is_dir() and (tmp_path / "0/many/state-0-12-2").is_dir()
    assert not (tmp_path / "1").exists()

    statuses, outputs = phase("resume")
    assert statuses == [0, 0], outputs
    first, second = (pickle.loads((tmp_path / name / "results").read_bytes()) for name in "01")
    assert_same(first, second)
    resumed, unbroken = first
    assert_same(resumed, unbroken)
    assert_close(unbroken, (train_one(), train_many()))


def test_the_launcher_s_flags_join_a_job_in_which_one_process_writes(tmp_path):
    statuses, outputs = two_processes(
        lambda address, process_id: [
            "launch.py",
            "--experiment=parallel",
            "--tiny",
            f"--out={tmp_path / process_id}",
            f"--coordinator={address}",
            "--num_processes=2",
            f"--process_id={process_id}",
        ]
    )
    assert statuses == [0, 0], outputs
    summary = json.loads((tmp_path / "0/summary.json").read_text())
    assert summary["processes"] == 2 and summary["accuracy"] > 0.6
    assert not (tmp_path / "1").exists() and "accuracy" not in outputs[1]


def test_an_experiment_for_one_host_is_refused_before_connecting(tmp_path):
    flags = [f"--coordinator={free_address()}", "--num_processes=2", "--process_id=0"]
    command = [sys.executable, ROOT / "launch.py", "--experiment=speed", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "speed runs on one host" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("127.0.0.1:1", None, 0), "given together"),
        (("127.0.0.1:1", 2, 2), "below num_processes"),
        (("127.0.0.1", 2, 0), "HOST:PORT"),
        (("127.0.0.1:99999", 2, 0), "HOST:PORT"),
    ],
)
def test_bad_settings_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        hosts.join(*arguments)


def test_a_name_that_means_loopback_gets_a_warning():
    with pytest.warns(UserWarning, match="node1 resolves to 127.0.1.1"):
        hosts._warn_of_loopback("node1", "127.0.1.1")
    with warnings.catch_warnings(action="error"):
        hosts._warn_of_loopback("127.0.0.1", "127.0.0.1")
        hosts._warn_of_loopback("localhost", "::1")


def test_a_jax_without_the_private_functions_is_named(monkeypatch):
    monkeypatch.delattr("jax._src.lib._jax.make_gloo_tcp_collectives")
    with pytest.raises(ValueError, match=f"jax {jax.__version__} no longer has"):
        hosts._bind_cpu_collectives("127.0.0.1")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(OSError, match="in use"):
        hosts.join(f"127.0.0.1:{server.getsockname()[1]}", 2, 0)
