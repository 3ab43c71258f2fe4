"""Stored checkpoints, studies and experiment folders open, and carry on to the same results."""

import pickle
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from experiments import Options, table2
from peerjax import train
from tests.released import jobs
from tests.train.common import assert_close, four_devices, trained_runs

PAPERS_LOSS = {"method": "peer_loss"}


def assert_as_stored(result, folder, name):
    expected = np.load(folder / "results.npz")[name]
    np.testing.assert_allclose(jobs.numbers(result), expected, rtol=1e-4, atol=2e-5)


@four_devices
@pytest.mark.parametrize(
    ("release", "name", "config"),
    [
        ("first", "sweep", PAPERS_LOSS),
        ("first", "parallel", PAPERS_LOSS),
        ("second", "sweep", PAPERS_LOSS),
        ("second", "parallel", PAPERS_LOSS),
        ("second", "stream", PAPERS_LOSS),
        ("second", "validated", {"method": "elr"}),
    ],
)
def test_a_checkpoint_resumes(release, name, config, request):
    stored, job = request.getfixturevalue(release), getattr(jobs, name)
    for stage in ("finished", "interrupted"):
        with pytest.warns(UserWarning, match="its model, loss, optimizer.* cannot be verified"):
            assert_as_stored(job(config, checkpoint=stored / f"{name}-{stage}"), stored, name)


@pytest.mark.parametrize("release", ["first", "second"])
def test_another_job_is_refused_and_the_old_default_is_named(release, request):
    folder = request.getfixturevalue(release) / "sweep-finished"
    with pytest.raises(ValueError, match=r'differs in method.*pass method="peer_loss"'):
        jobs.sweep({}, checkpoint=folder)
    with pytest.raises(ValueError, match=r"differs in .*seeds"):
        jobs.sweep(PAPERS_LOSS, seeds=[0, 5], checkpoint=folder)


@four_devices
def test_the_earlier_peer_returns_its_result_or_carries_on(second):
    with pytest.warns(UserWarning, match="cannot be verified"):
        assert_as_stored(jobs.sweep({}, checkpoint=second / "peer-finished"), second, "peer")
        stored = jobs.sweep({}, checkpoint=second / "peer-finished")
        resumed = jobs.sweep({}, checkpoint=second / "peer-interrupted")
    np.testing.assert_array_equal(resumed.curves.loss[:, :2], stored.curves.loss[:, :2])
    assert_close(resumed.variables, stored.variables, 0.25)


def test_a_pickled_sweep_opens_with_its_data_and_config():
    data, config, runs = pickle.loads(Path(__file__).with_name("6e20632-sweep.pickle").read_bytes())
    again = train.sweep(data, config, seeds=2, learning_rate=0.02, noise=(0.1, 0.3)).result
    assert data.validation_rows.tolist() == list(range(30, 50))
    np.testing.assert_allclose(jobs.numbers(again), jobs.numbers(runs.result), atol=1e-4)
    assert jax.tree.map(lambda leaf: leaf[0], runs.result).best.step in (10, 20, 30)
    assert train.predict(config.model, runs.result.best, data.features).shape == (2, 120)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["finished", "interrupted"])
def test_a_study_carries_on_to_the_same_table(stage, second):
    with pytest.warns(UserWarning, match="cannot be verified"):
        table = jobs.study(out=second / f"study-{stage}").table
    expected = pd.read_csv(second / "study-finished" / "table.csv", index_col="run")
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_names=False, atol=1e-4)


@pytest.mark.slow
def test_a_stored_study_takes_one_more_seed_but_no_other_job(second, monkeypatch):
    out, counts = second / "study-finished", trained_runs(monkeypatch)
    for _ in range(2):
        with pytest.warns(UserWarning, match="cannot be verified"):
            table = jobs.study(out=out, methods=[jobs.capped], seeds=3).table
    assert counts == [8] and len(table) == 24
    with pytest.raises(ValueError, match="differs in learning_rate"):
        jobs.study(out=out, tune={"learning_rate": [0.01, 0.06]})
    with pytest.raises(ValueError, match='differs in version of "peer"'):
        jobs.study(out=out, methods=["peer"], settings={}, seeds=3)


def test_an_interrupted_experiment_carries_on(first, capsys):
    table2.main(Options(first / "table2", tiny=True))
    assert "Carrying on" in capsys.readouterr().out
    found, released = (pd.read_csv(first / f"table2{part}results.csv") for part in "/-")
    pd.testing.assert_frame_equal(found, released)
