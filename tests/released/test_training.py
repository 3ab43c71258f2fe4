"""What release 0.1.0 computed and stored, against today's code."""

import dataclasses
import json
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import Options, table2
from peerjax import train
from tests.released import training
from tests.train.common import four_devices

HERE = Path(__file__).parent
RELEASED = np.load(HERE / "training.npz")


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(HERE / "training.zip", tmp_path)
    return tmp_path


def assert_as_released(name, output):
    np.testing.assert_allclose(training.numbers(output), RELEASED[name], rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("name", training.OUTPUTS)
def test_seeded_outputs_are_unchanged(name):
    assert_as_released(name, training.OUTPUTS[name]())


@four_devices
@pytest.mark.parametrize("name", ["sweep", "parallel"])
def test_checkpoints_resume_with_a_notice(name, stored):
    job = training.OUTPUTS[name]
    for stage in ("finished", "interrupted"):
        with pytest.warns(UserWarning, match="model, optimizer, loss cannot be verified"):
            assert_as_released(name, job(checkpoint=stored / f"{name}-{stage}"))
    # The folder that was written to is now in the present format.
    assert json.loads((stored / f"{name}-interrupted/job.json").read_text())["version"] == 2
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert_as_released(name, job(checkpoint=stored / f"{name}-interrupted"))


@pytest.mark.filterwarnings("ignore:.*cannot be verified")
def test_an_old_checkpoint_still_refuses_another_job(stored):
    for name, change in [
        ("seeds", {"seeds": [1, 2]}),
        ("model", {"config": dataclasses.replace(training.CONFIG, model=train.MLP((5,)))}),
    ]:
        with pytest.raises(ValueError, match=f"differs in {name}"):
            training.sweep(**change, checkpoint=stored / "sweep-finished")


def test_an_interrupted_experiment_carries_on(stored, capsys):
    table2.main(Options(stored / "table2", tiny=True))
    assert "Carrying on" in capsys.readouterr().out
    found, released = (pd.read_csv(stored / f"table2{part}results.csv") for part in "/-")
    pd.testing.assert_frame_equal(found, released)


def test_named_tuples_unpack_as_before_and_keep_their_new_fields():
    data = training.DATA._replace(validation_rows=np.arange(30, 40))._replace(weights=None)
    _, _, _, test_rows = data
    assert len(test_rows) == 30 and len(pickle.loads(pickle.dumps(data)).validation_rows) == 10
    assert tuple(train.Settings(1, 2, 3, 4, 5, 6)) == (1, 2, 3, 4, 5, 6)
    assert train.Result._make(range(4))._asdict() == {
        "variables": 0,
        "curves": 1,
        "diverged": 2,
        "noisy_labels": 3,
    }
