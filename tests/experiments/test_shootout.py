import json

import pandas as pd
import pytest

from experiments import Options, fit_speed, shootout

pytestmark = pytest.mark.slow


def test_the_tiny_shootout_runs_and_resumes(tmp_path, monkeypatch):
    options = Options(tmp_path, tiny=True)
    shootout.main(options)
    results = pd.read_csv(tmp_path / "results.csv")
    means = results.groupby("method")["accuracy"].mean()
    ours = ["peer_classifier", "no_peer_members", "no_noise_handling", "clean_labels"]
    assert (means[ours] > 0.8).all() and set(results["dataset"]) == {"heart", "ag_news"}
    assert pd.read_csv(tmp_path / "audit.csv")["auc"].min() > 0.7

    monkeypatch.setattr(shootout, "_run", lambda *arguments: pytest.fail("computed again"))
    shootout.main(options)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), results)
    with pytest.raises(ValueError, match="seeds was 1, now 2"):
        shootout.main(Options(tmp_path, seeds=2, tiny=True))


def test_the_tiny_fitting_benchmark_runs(tmp_path):
    fit_speed.main(Options(tmp_path, tiny=True))
    assert json.loads((tmp_path / "summary.json").read_text())["300 rows"]["peak GB"] > 0
