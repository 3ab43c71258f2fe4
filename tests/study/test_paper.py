"""What a paper needs from a study: tests, ties, memorisation and weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import peerjax as pj
from peerjax.train import MLP, Config
from tests.train.common import DATA, FEATURES, trained_runs

SEED_EFFECT = np.array([0.0, 0.1, -0.1, 0.05])
JITTER = np.array([0.004, -0.003, 0.002, -0.001])
ACCURACIES = {
    ("base", "small"): 0.6 + SEED_EFFECT,
    ("base", "large"): 0.8 + SEED_EFFECT,
    ("near", "small"): 0.6 + SEED_EFFECT + JITTER,
    ("near", "large"): 0.7 + SEED_EFFECT + JITTER,
    ("good", "small"): 0.6 + SEED_EFFECT - 2 * JITTER,
    ("good", "large"): 0.82 + SEED_EFFECT - JITTER,
}


@pytest.fixture
def made_up():
    rows = [
        {"method": method, "model": model, "seed": seed, "accuracy": accuracy}
        for (method, model), values in ACCURACIES.items()
        for seed, accuracy in enumerate(values)
    ]
    absent = dict.fromkeys(["validation_accuracy", "validation_peer_score", "best_step"], np.nan)
    table = pd.DataFrame(rows).assign(
        noise="a", true_rates=False, diverged=False, collapsed=False, **absent
    )
    return pj.study.Study(table, pd.DataFrame(), {name: ["model"] for name in table["method"]})


def test_differences_are_paired_by_seed_within_a_setting(made_up):
    found = made_up.compare("base").droplevel("noise")
    for (method, model), values in list(ACCURACIES.items())[2:]:
        row, test = (
            found.loc[f"{method}, model={model}"],
            stats.ttest_rel(values, ACCURACIES["base", model]),
        )
        assert row["baseline"] == f"base, model={model}" and row["seeds"] == 4
        assert [row["lower"], row["upper"]] == pytest.approx(test.confidence_interval())
        assert row["p_value"] == pytest.approx(test.pvalue)
    ranked = found.sort_values("p_value")
    holm = np.maximum.accumulate(ranked["p_value"] * [4, 3, 2, 1]).clip(upper=1)
    np.testing.assert_allclose(ranked["p_corrected"], holm)
    assert set(made_up.compare("base, model=large")["baseline"]) == {"base, model=large"}
    with pytest.raises(ValueError, match="baseline must be one of 'base, model=small'"):
        made_up.compare("gce")


def test_bold_marks_the_ties_within_each_setting(made_up):
    def bold():
        return [
            line.split(" | ")[0][2:] for line in made_up.markdown().splitlines() if "**" in line
        ]

    smalls = [f"{name}, model=small" for name in ("base", "near", "good")]
    assert bold() == [*smalls, "good, model=large"]
    made_up.table.loc[made_up.table.index[-1], "accuracy"] = np.nan
    assert set(bold()) == {*smalls, "base, model=large"}
    assert made_up.compare("base").iloc[-1][["difference", "p_corrected"]].isna().all()


def test_methods_with_grids_of_their_own_compete_as_one_setting(made_up):
    table = made_up.table
    table["model"] = table["method"] + table["model"]
    assert made_up.markdown().count("**") == 2


@pytest.mark.slow
def test_weights_and_split_give_the_table_s_figures_again(tmp_path, monkeypatch):
    def conduct(**options):
        plan = {"noise": {"none": None, "flips": (0.1, 0.3)}, "seeds": 2, "out": tmp_path}
        return pj.study.run(DATA, Config(model=MLP((4,)), steps=30, records=3), **plan | options)

    counts, seen = trained_runs(monkeypatch), []
    with pytest.raises(ValueError, match="keep_weights=True"):
        conduct(callback=lambda *point: seen.append(point)).weights(0)
    assert seen[-1][:2] == ({"method": "peer", "noise": "flips", "seed": 1}, 30) and len(seen) == 12
    conduct(keep_weights=True)
    study = conduct(keep_weights=True)
    assert counts == [4, 4]
    for step, column in (("best", "best_accuracy"), ("last", "accuracy")):
        one = study.weights(3, step)
        guess = pj.train.predict(one.model, one, FEATURES) > 0
        assert (guess == DATA.labels)[one.test_rows].mean() == pytest.approx(study.table[column][3])
    assert sorted([*one.train_rows, *one.validation_rows, *one.test_rows]) == list(range(300))
    wrong = np.intersect1d(one.train_rows, np.flatnonzero(one.noisy_labels != DATA.labels))
    assert (guess == one.noisy_labels)[wrong].mean() == pytest.approx(study.table["memorised"][3])

    study.save(tmp_path)
    assert (tmp_path / "memorisation.png").exists() and len(study.plot_memorisation().axes) == 3
    conduct(settings={"l2": 1.0}, overwrite=True, seeds=1)
    min(tmp_path.glob("runs/*.msgpack")).write_bytes(b"damaged")
    counts.clear()
    conduct(keep_weights=True)
    assert counts == [1] and len(list(tmp_path.glob("runs/*.msgpack"))) == 4
