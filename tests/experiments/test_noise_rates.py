import importlib.util

import pandas as pd
import pytest
from pytest import approx

from experiments import Options, criteria, kappa, kappa_scale, scintillator
from experiments.kappa import benchmark

pytestmark = pytest.mark.slow


def test_the_benchmark_runs_without_cleanlab_and_says_so(tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "cleanlab" else find(name)
    )
    kappa.main(Options(tmp_path, tiny=True))
    rates = pd.read_csv(tmp_path / "rates.csv")
    assert set(rates["method"]) == {"fit", "bbe", "dkw"}
    assert (rates["e1_estimate"] - rates["e1"]).abs()[rates["method"] == "fit"].mean() < 0.08
    assert "cleanlab is not installed" in (tmp_path / "report.md").read_text()
    errors = pd.read_csv(tmp_path / "growth.csv").groupby(["method", "rows"])["error"].mean()
    assert (
        errors["fit", 3000] < errors["fit", 300] and errors["grids", 3000] < errors["stumps", 3000]
    )


def test_the_report_counts_a_run_as_covered_only_if_both_bounds_hold():
    columns = ["method", "e0", "e1", "e0_estimate", "e1_estimate", "e0_upper", "e1_upper"]
    rows = [
        ("fit", 0.0, 0.0, 0.00, 0.02, 0.1, 0.1),
        ("fit", 0.1, 0.3, 0.12, 0.26, 0.2, 0.28),
        ("bbe", 0.1, 0.3, 0.15, 0.35, 0.5, 0.5),
    ]
    rates = pd.DataFrame(rows, columns=columns).assign(dataset="htru2", levels_off=True)
    assert "| htru2 | 0.0200 | 0.0500 | 0.40 | 50.0% | 0.040 | 0% |" in benchmark.report(rates)


def test_correcting_helps_where_the_criterion_needs_it(tmp_path):
    criteria.main(Options(tmp_path, tiny=True))
    results = pd.read_csv(tmp_path / "criteria.csv")
    means = results.groupby(["criterion", "method"]).mean(numeric_only=True)
    for name, measure in (("costs", "cost"), ("neyman_pearson", "r1")):
        assert means[measure][name, "estimated rates"] < means[measure][name, "uncorrected"]
    assert means["balanced_error"]["balanced"].nunique() == 1


def test_the_scintillator_is_labelled_as_simulated_and_gains_efficiency(tmp_path):
    scintillator.main(Options(tmp_path, tiny=True))
    results = pd.read_csv(tmp_path / "scintillator.csv", index_col="rule")
    assert results.loc["plug-in", ["kappa0", "kappa1"]].tolist() == approx([0.05, 0.35], abs=0.03)
    assert results.loc["plug-in", "efficiency"] > 2 * results.loc["uncorrected", "efficiency"]
    assert "Simulated" in (tmp_path / "report.md").read_text()


def test_the_scale_benchmark_measures_every_size(tmp_path):
    kappa_scale.main(Options(tmp_path, seeds=1, tiny=True))
    results = pd.read_csv(tmp_path / "scale.csv")
    assert results["numpy_peak_mb"].iloc[-1] > 0.08 and results["error"].iloc[-1] < 0.05
