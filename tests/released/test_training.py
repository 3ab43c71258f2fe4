"""Stored checkpoints, studies and experiment folders open, and carry on to the same results."""

import numpy as np
import pandas as pd
import pytest

from experiments import Options, table2
from tests.released import jobs
from tests.train.common import four_devices

PAPERS_LOSS = {}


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
        assert_as_stored(job(config, checkpoint=stored / f"{name}-{stage}"), stored, name)


@pytest.mark.parametrize("stage", ["finished", "interrupted"])
def test_a_study_carries_on_to_the_same_table(stage, second):
    table = jobs.study(out=second / f"study-{stage}").table
    expected = pd.read_csv(second / "study-finished" / "table.csv", index_col="run")
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_names=False, atol=1e-4)


def test_an_interrupted_experiment_carries_on(first, capsys):
    table2.main(Options(first / "table2", tiny=True))
    assert "Carrying on" in capsys.readouterr().out
    found, released = (pd.read_csv(first / f"table2{part}results.csv") for part in "/-")
    pd.testing.assert_frame_equal(found, released)
