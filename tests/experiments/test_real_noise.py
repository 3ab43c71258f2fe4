import json

import pandas as pd
import pytest

from experiments import Options, advice, cleaning, real_noise

pytestmark = pytest.mark.slow


def test_a_tiny_run_gives_every_method_the_same_checks(tmp_path):
    real_noise.main(Options(tmp_path, tiny=True))
    results, sheets = (pd.read_csv(tmp_path / name) for name in ("results.csv", "sheets.csv"))
    main = results[results["budget"] == "main"].set_index("method")
    assert {"peerjax", "checked_alone"} <= set(main.index)
    assert (main["checks"] == 50).all()
    assert main["accuracy"].min() > 0.6
    summary = json.loads((tmp_path / "summary.json").read_text())
    covered = (sheets["lower"] <= sheets["wrong"]) & (sheets["wrong"] <= sheets["upper"])
    assert summary["least_coverage"] == covered.mean() > 0.6
    assert sheets["estimate"].nunique() == len(sheets)


def test_no_kind_of_answers_harms_the_advice(tmp_path):
    advice.main(Options(tmp_path, tiny=True))
    gains = pd.read_csv(tmp_path / "results.csv")["gain"]
    assert len(gains) == 6 and gains.min() > -0.01


def test_rounds_of_checks_leave_fewer_wrong_labels(tmp_path):
    cleaning.main(Options(tmp_path, tiny=True))
    left = pd.read_csv(tmp_path / "results.csv").query("method == 'peerjax'")
    assert left["checks"].tolist() == [0, 15, 30, 45, 60]
    assert left["left"].iloc[-1] < left["left"].iloc[0] < left["given"].iloc[0]
