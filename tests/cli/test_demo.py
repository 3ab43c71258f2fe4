import json
import subprocess
import sys
from pathlib import Path

import pytest

from peerjax.cli.main import main


@pytest.mark.slow
@pytest.mark.trains
def test_peer_loss_beats_cross_entropy(tmp_path, capsys):
    assert main(["demo", f"--out={tmp_path}"]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    accuracy = summary["accuracy"]
    assert accuracy["peer"] >= max(0.90, accuracy["cross_entropy"] + 0.04)
    assert summary["estimated_rates"] == pytest.approx({"e0": 0.2, "e1": 0.4}, abs=0.05)
    assert f"{accuracy['surrogate']:.3f}" in capsys.readouterr().out
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_launcher_runs_the_demo_by_default(tmp_path):
    launcher = Path(__file__).parents[2] / "launch.py"
    subprocess.run([sys.executable, launcher, "--tiny"], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "results/demo/summary.json").read_text())["seeds"] == 2


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["dmeo"], "unknown command 'dmeo'"),
        (["demo", "--sedes=2"], "sedes"),
        (["demo", "--seeds=0"], "seeds"),
        (["demo", "extra"], "unrecognized arguments"),
        (["demo", f"--out={__file__}"], "is a file, not a folder"),
    ],
)
def test_bad_usage_gets_one_line(argv, message, capsys):
    assert main(argv) != 0
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_help_lists_only_the_command_s_own_flags(capsys):
    assert main(["demo", "--help"]) == 0
    text = capsys.readouterr().out
    assert "--seeds" in text and "Example:" in text and "logtostderr" not in text


def test_the_demo_replaces_only_its_own_results_unasked(tmp_path, capsys, monkeypatch):
    runs = []
    monkeypatch.setattr("peerjax.cli._demo.compare_losses", lambda *arguments: runs.append(1))
    argv = ["demo", f"--out={tmp_path}"]
    (tmp_path / "summary.json").write_text('{"status": "ok"}')
    assert main(argv) == 1 and "--overwrite" in capsys.readouterr().err and not runs
    assert main([*argv, "--overwrite"]) == 0
    (tmp_path / "summary.json").write_text('{"accuracy_by_seed": {}, "seeds": 3}')
    assert main([*argv, "--seeds=4"]) == 1
    assert main([*argv, "--seeds=3"]) == 0 and len(runs) == 2
