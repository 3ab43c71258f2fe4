import json

import numpy as np
import pandas as pd
import pytest

from experiments import Options, curves, theory
from experiments.theory import worlds
from peerjax import losses

pytestmark = pytest.mark.slow


def test_the_tiny_curves(tmp_path):
    curves.main(Options(tmp_path, tiny=True))
    points, results = (pd.read_csv(tmp_path / name) for name in ("curves.csv", "results.csv"))
    by_step = points.groupby("step")["accuracy"]
    assert by_step.mean().iloc[-1] > max(0.7, by_step.mean().iloc[0] + 0.05)
    assert by_step.get_group(60).tolist() == results["accuracy"].tolist()
    assert (tmp_path / "curves_0.1_0.3.png").read_bytes().startswith(b"\x89PNG")


def test_the_theory_holds_in_simulation(tmp_path):
    theory.main(Options(tmp_path, tiny=True))
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    for row in summary["lemma_3"]:
        assert row["fitted slope"] == pytest.approx(1 - row["e0"] - row["e1"], abs=0.04)
    assert [row["α*"] for row in summary["theorem_5"]] == pytest.approx(
        [-5 / 16, 5 / 11, 5 / 2], abs=1e-4
    )
    for row in summary["theorem_5"]:
        assert row["error at α*"] < min(row["Bayes error"] + 0.003, row["error at α = 1"])
    for row in summary["theorem_6"] + summary["theorem_8"]:
        assert row["over the bound"] == 0 and 0.01 < row["largest quantile / bound"] < 1
    assert (tmp_path / "theory.png").read_bytes().startswith(b"\x89PNG")


def test_the_risk_of_counts_is_the_loss_on_their_rows():
    counts, scores = np.array([[3, 1], [0, 0], [2, 4]]), np.array([-1.0, 0.3, 2.0])
    points, labels = np.divmod(np.repeat(np.arange(6), counts.ravel()), 2)
    expected = losses.expected_peer_loss(scores[points], labels, alpha=-2.0).mean()
    found = worlds.empirical_risks(scores[None], counts[None], -2.0, losses.logistic)
    assert found.item() == pytest.approx(float(expected), abs=1e-5)
