import numpy as np
import pandas as pd
import pytest

from experiments import Options, annotators
from experiments.annotators import rivals
from experiments.annotators.crowds import simulate


def test_a_simulated_crowd_is_as_accurate_as_it_says_and_thins_to_its_own_votes():
    votes, truth, accuracy = simulate(0, 5000, 7, 3, 4)
    assert not votes.duplicated(["item", "annotator"]).any()
    right = (votes["label"] == truth[votes["item"]]).groupby(votes["annotator"]).mean()
    np.testing.assert_allclose(right, accuracy, atol=0.03)
    fewer = rivals.thin(votes, 2, seed=0)
    assert (fewer["item"].value_counts() == 2).all() and fewer.equals(votes.loc[fewer.index])


@pytest.mark.slow
def test_the_tiny_experiment_writes_its_tables(tmp_path, monkeypatch):
    # The rivals take longer to import than all the rest takes to run.
    monkeypatch.setattr(annotators, "_has", lambda package: False)
    parts = ("speed", "simulated", "with_features", "dog_breeds")
    annotators.main(Options(tmp_path, datasets=parts, tiny=True))
    assert pd.read_csv(tmp_path / "with_features.csv")["share_coverage"].item() == 1
    assert pd.read_csv(tmp_path / "consensus.csv")["accuracy"].item() > 0.85
    assert pd.read_csv(tmp_path / "simulated.csv")["calibration_error"].item() < 0.06
    assert "## speed" in (tmp_path / "results.md").read_text("utf-8")
    with pytest.raises(ValueError, match="unknown data set 'cats'"):
        annotators.main(Options(tmp_path, datasets=("cats",)))
