import dataclasses
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from experiments import Options, _protocol, table2
from experiments._data import load_paper_set
from experiments._results import CELL, paper_table2
from experiments.table2 import baselines, choose, networks, report
from experiments.table2.methods import FAMILIES
from experiments.table2.plan import TINY
from experiments.table2.trials import Trials, prepare

pytestmark = pytest.mark.slow

FEATURES, LABELS = load_paper_set("heart", Options(Path(), tiny=True))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("table2")
    table2.main(Options(out, tiny=True))
    return out


@pytest.fixture(scope="module")
def trials():
    return prepare("heart", FEATURES, LABELS, "natural", TINY.rates, [0, 1])[0]


def test_the_tiny_table(finished):
    results = pd.read_csv(finished / "results.csv")
    assert list(results) == ["dataset", "prior", "e0", "e1", "method", "seed", "accuracy"]
    methods = results.groupby("method")["accuracy"]
    assert (methods.size() == 8).all() and (methods.mean()[report.METHODS] > 0.8).all()
    assert "synthetic" in (finished / "table2.md").read_text(encoding="utf-8")
    recorded = json.loads((finished / "run.json").read_text())
    assert recorded["flags"]["seeds"] == 2 and recorded["environment"]["jax"] == jax.__version__

    choices = pd.read_csv(finished / "choices.csv")
    assert set(choices.query("prior == 'equalized'")["alpha"].dropna()) == {1.0}
    neural = choices[choices["method"].isin(["peer", "surrogate", "nn"])]
    assert (neural.groupby([*CELL, "seed"])["learning_rate"].nunique() == 1).all()


def test_a_killed_run_resumes_to_the_same_results(finished, tmp_path, capsys):
    launcher = Path(__file__).parents[2] / "launch.py"
    command = [sys.executable, launcher, "--experiment=table2", "--tiny", f"--out={tmp_path}"]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(jax.device_count("cpu"))}
    with subprocess.Popen(command, env=env) as process:
        while process.poll() is None and not list(tmp_path.glob("units/heart*.json")):
            time.sleep(0.01)
        process.kill()
    before = {path: path.read_bytes() for path in tmp_path.glob("units/heart*.json")}
    assert 0 < len(before) < 6 and not (tmp_path / "results.csv").exists()

    table2.main(Options(tmp_path, tiny=True))
    assert f"{len(before)} of 6" in capsys.readouterr().out
    assert all(path.read_bytes() == content for path, content in before.items())
    for name in ("results.csv", "choices.csv", "table2.md"):
        assert (tmp_path / name).read_bytes() == (finished / name).read_bytes()


@pytest.mark.parametrize("change", [{"seeds": 3}, {"datasets": ("image",)}])
def test_other_flags_on_the_same_folder_are_refused(finished, change):
    with pytest.raises(ValueError, match=f"differs in {next(iter(change))}"):
        table2.main(Options(finished, tiny=True, **change))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prior", _protocol.PRIORS)
def test_clean_test_labels_change_no_choice(prior, family, monkeypatch):
    split = _protocol.split
    changed = LABELS.copy()
    changed[split("heart", LABELS, prior, 0.1, 0.3, 0).test] ^= 1
    if prior == "equalized":
        # Which rows are in the experiment depends on their classes, so keep the same rows.
        monkeypatch.setattr(_protocol, "split", lambda name, _, *rest: split(name, LABELS, *rest))
    # Seed 0 twice has the shapes that the other tests compile.
    honest, lying = (
        pd.DataFrame(table2.evaluate("heart", FEATURES, labels, prior, family, TINY, [0, 0]))
        for labels in (LABELS, changed)
    )
    np.testing.assert_allclose(honest.pop("accuracy"), 1 - lying.pop("accuracy"), atol=1e-12)
    pd.testing.assert_frame_equal(honest, lying)


def test_networks_train_on_the_noisy_labels_outside_the_fold(trials):
    fold = trials.folds(TINY.held_out_rows)[1]
    data = networks._data(trials, fold, None)
    kept = np.delete(np.arange(trials.noisy.shape[-1]), fold)
    for mask, (seed, rate) in zip(data.weights, np.ndindex(2, 2), strict=True):
        expected = np.c_[trials.features[seed, kept], trials.noisy[seed, rate, kept]]
        found = np.c_[data.features[mask], data.labels[mask]]
        assert sorted(map(tuple, found)) == sorted(map(tuple, expected))


def test_csvm_matches_a_plain_rbf_svm(trials):
    scores, size = baselines.csvm(trials, TINY), trials.validation
    features, labels = trials.features[1], trials.noisy[1, 0]
    model = SVC(gamma="auto", class_weight={0: 1, 1: TINY.class_weights[1]})
    model.fit(features[size : len(labels)], labels[size:])
    expected = model.decision_function(features)
    np.testing.assert_allclose(scores.test[1, 0, 1], expected[trials.test], atol=0.01)
    np.testing.assert_allclose(scores.held_out[1, 0, 1, :size], expected[:size], atol=0.01)


def test_pam_matches_a_plain_loop(trials):
    plan = dataclasses.replace(TINY, margins=(1.0, 0.02))
    signs, fold = 2 * trials.noisy[1, 0] - 1, trials.folds(plan.held_out_rows)[1]
    points, weights = np.c_[trials.features[1], np.ones(len(LABELS))], np.zeros(5)
    rng = np.random.default_rng(1)
    for row in np.concatenate([rng.permutation(len(signs)) for _ in range(plan.epochs)]):
        if not fold.start <= row < fold.stop and signs[row] * points[row] @ weights <= 0.02:
            weights += 0.001 * signs[row] * points[row]
    found = baselines.pam(trials, plan).held_out[1, 0, 1, fold]
    np.testing.assert_allclose(found, points[fold] @ weights, atol=1e-5)


@pytest.mark.parametrize("equalized", [False, True])
def test_the_corrected_rule_finds_the_clean_optimum_and_the_paper_s_does_not(equalized):
    rng, prior = np.random.default_rng(0), 0.5 if equalized else 0.3
    truth = rng.random(40_000) < prior
    noisy = (truth ^ (rng.random(len(truth)) < np.where(truth, 0.45, 0.05))).astype(int)
    log_odds = 3 * rng.normal(3 * truth - 1.5) + np.log(prior / (1 - prior))
    scores = np.stack([log_odds + 2, log_odds, log_odds - 2, np.nan * log_odds])[None, None]
    trials = Trials(None, None, equalized, None, noisy[None, None], 0, slice(0))
    gap = choose.rate_gap(scores, trials)
    assert gap.item() == pytest.approx(-0.4, abs=0.03)
    assert choose.least_error(scores, trials, gap).item() == 1
    assert choose.least_error(scores, trials, 0 * gap).item() == 2
    assert choose.noisy_auc(scores, trials)[0, 0, 0] == pytest.approx(
        roc_auc_score(noisy, log_odds)
    )


def test_the_report_sets_results_beside_the_paper_s():
    printed = paper_table2().loc[["heart"]]
    variants = dict.fromkeys(report._PEER_VARIANTS, printed["peer"])
    ours = printed.assign(**variants).reset_index().melt(CELL, None, "method", "accuracy")
    ours.loc[0, "accuracy"] -= 0.1
    results = pd.concat(
        ours.assign(seed=seed, accuracy=ours["accuracy"] + shift)
        for seed, shift in enumerate((-0.01, 0.01))
    )
    page = report.page(results, synthetic=False)
    row = (
        "| heart | equalized | 0.1 | 0.3 | 0.733 ± 0.010 (**0.833**) | **0.780** ± 0.010 (0.780) |"
    )
    assert row in page
    assert page.endswith("| --- |\n| heart | equalized | 0.1 | 0.3 | 0.733 ± 0.010 | 0.833 |\n")
