"""Evidence on which the advice or a figure could easily be wrong."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import peerjax as pj
from tests.classifier.tables import gaussian
from tests.cli.common import as_text, command

pytestmark = pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
FLIPS = np.array([[0.85, 0.15], [0.15, 0.85]])


def written(found, folder):
    pj.write_report(found, folder)
    page = (folder / "report.html").read_text("utf-8")
    return json.loads((folder / "summary.json").read_text("utf-8")), page


def leaning(seed, rows=1500):
    """A fifth of the labels are wrong, all in one corner of the second class."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 3)) + 4 * np.outer(truth, [1, 0, 0])
    return X, truth, np.where(X[:, 1] > 0.2, 0, truth)


@pytest.mark.slow
@pytest.mark.parametrize("confirmations", [0, 100])
def test_known_corrections_leave_the_advice_no_worse(confirmations):
    X, truth, noisy = gaussian(1500, FLIPS, gap=3.0)
    first, answers = pj.audit(noisy, X), pd.Series(truth)
    chosen = pd.concat([answers[truth != noisy][:100], answers[truth == noisy][:confirmations]])
    found = first.update(chosen)
    left = ~found.rows["checked"]
    before, after = ((one.rows["label"] == truth)[left].mean() for one in (first, found))
    assert after > before - 0.01 and found.basis == "assumed"
    assert found.wrong_share[0] == pytest.approx(first.wrong_share[0], abs=0.02)


def test_chosen_rows_still_reveal_mistakes_that_lean(tmp_path):
    X, truth, noisy = leaning(0)
    first = pj.audit(noisy, X)
    page = written(first, tmp_path / "first")[1]
    assert f"Wrong labels<b>{first.wrong_share[1]:.0%} to " in page and "come on top" in page
    found = first.update(pd.Series(truth)[:400])
    assert (found.rows["label"] == truth).mean() > 0.95 > (first.rows["label"] == truth).mean()
    corrected = np.count_nonzero((truth != noisy)[:400])
    assert found.wrong_share[1] >= corrected / 1500 and found.wrong_share[0] > 0.15
    assert f"{corrected} of 400 labels ({corrected / 400:.0%})" in written(found, tmp_path)[1]


def test_one_chosen_check_hardly_changes_the_flags_under_overlap():
    X, truth, noisy = gaussian(1000, FLIPS, gap=1.5)
    before, after = (
        pj.PeerClassifier().fit(X, noisy, checked=one) for one in (None, {3: truth[3]})
    )
    assert before.status_ == after.status_ == "overlap"
    assert (before.label_issues_["flagged"] != after.label_issues_["flagged"]).sum() <= 5


def test_a_chosen_answer_may_add_a_class_to_many(tmp_path):
    X, _, noisy = gaussian(650, 0.9 * np.eye(13) + 0.1 / 13, gap=8)
    found = pj.audit(noisy, probabilities=expit(X)).update({5: 77})
    assert found.rows["label"][5] == 77 and written(found, tmp_path)[0]["classes"][-1] == 77


def test_held_out_predictions_score_the_same_by_either_door():
    X, _, noisy = gaussian(2000, FLIPS, gap=2.4)
    model = pj.PeerClassifier().fit(X, noisy)
    own, predicted = model.evaluation_.iloc[0], model.audit_.scores.predictions["peerjax"]
    figures = ["noisy", "estimate", "lower", "upper"]
    assert model.audit_.evaluate(predicted).iloc[0][figures].tolist() == own[figures].tolist()
    afresh = pj.evaluate(noisy, model.oof_proba_)["estimate"][0]
    assert afresh == pytest.approx(own["estimate"], abs=0.015)


@pytest.mark.slow
def test_the_accuracy_s_range_allows_for_groups_that_are_right_or_wrong_together():
    held = []
    for seed in range(40):
        rng, groups = np.random.default_rng(seed), np.arange(1200) // 40
        truth = rng.integers(2, size=30)[groups]
        noisy = truth ^ (rng.random(30) < 0.15)[groups]
        chances = expit(
            2 * (2 * truth - 1 + rng.normal(size=30)[groups]) + rng.normal(size=1200) / 4
        )
        found = pj.audit(noisy, probabilities=chances, groups=groups)
        sheet = found.sheet(200)
        row = found.update(sheet.assign(checked_label=truth[sheet.index])).evaluate(chances).iloc[0]
        held.append(row["lower"] <= 0.84 <= row["upper"] < row["lower"] + 0.45)
    assert np.mean(held) >= 0.9


@pytest.mark.slow
def test_ranges_for_two_models_hard_labels_cover():
    held = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        truth, hard = rng.integers(2, size=1500), rng.random(1500)
        noisy = truth ^ (rng.random(1500) < (0, 0.1, 0.25)[seed % 3])
        models = {"a": truth ^ (hard < 0.2), "b": truth ^ (hard + rng.random(1500) / 8 < 0.17)}
        first, second = (np.mean(one == truth) for one in models.values())
        table = pj.evaluate(noisy, models).query("metric == 'accuracy'")
        true = np.array([first, second, second - first])
        held.append((table["lower"] <= true) & (true <= table["upper"]))
    assert np.mean(held) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("checks", [0, 150])
def test_the_range_of_an_auc_near_1_covers(checks):
    held = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        truth = 1 * (rng.random(1000) < 0.3)
        noisy, scores = truth ^ (rng.random(1000) < 0.15), rng.normal(3.6 * truth - 1.8)
        sheet = pj.recheck_sheet(noisy, scores, checks or 1)
        sheet = sheet.assign(checked_label=truth[sheet.index]) if checks else None
        row = pj.evaluate(noisy, scores, sheet).iloc[1]
        held.append(0.8 < row["lower"] <= roc_auc_score(truth, scores) <= row["upper"])
    assert np.mean(held) >= 0.93


@pytest.mark.parametrize("word", ["unsure", "Not sure", "don't know", "?", "can't tell", "NA"])
def test_a_checker_who_cannot_say_skips_the_row(word):
    X, truth, noisy = gaussian(300, FLIPS)
    sheet = pj.recheck_sheet(noisy, X[:, 1] - X[:, 0], 40)
    answers = pd.Series(truth, dtype=object)[sheet.index]
    tables = (
        pj.evaluate(noisy, X[:, 1] - X[:, 0], sheet.assign(checked_label=answers.mask(skip, one)))
        for skip, one in ((sheet["order"] == 7, word), (sheet["order"] == 7, None))
    )
    pd.testing.assert_frame_equal(*tables)


def test_aggregate_reads_answers_as_fit_does(tmp_path):
    rng = np.random.default_rng(0)
    votes = pd.DataFrame((np.arange(90)[:, None] + (rng.random((90, 3)) < 0.2)) % 2)
    found = pj.aggregate(votes, checked=[{0: "1"}, pd.Series({1: "?", 2: 1.0})]).labels
    assert found["label"][[0, 2]].tolist() == [1, 1] and found["confidence"][1] < 1

    table = votes.map(["-ve", "+ve"].__getitem__).add_prefix("ann").rename_axis("id")
    table.to_csv(tmp_path / "votes.csv")
    assert command("aggregate", tmp_path / "votes.csv", f"--out={tmp_path / 'a'}")[0] == 0
    first = as_text(tmp_path / "a" / "consensus.csv")
    first[:9].rename(columns={"label": "checked_label"}).to_csv(tmp_path / "gold.csv", index=False)
    flags = f"--checked={tmp_path / 'gold.csv'}", f"--out={tmp_path / 'b'}"
    assert command("aggregate", tmp_path / "votes.csv", *flags)[0] == 0
    second = pd.read_csv(tmp_path / "b" / "consensus.csv")
    assert (second["confidence"][:9] == 1).all() and set(second["label"]) == {"'-ve", "'+ve"}


@pytest.mark.slow
def test_clean_overlapping_classes_cost_little_accuracy():
    """Undoing the flips that they seem to have would cost 0.06."""
    gains = []
    for seed in range(8):
        X, truth, _ = gaussian(5300, np.eye(2), gap=0.8, shares=[0.7, 0.3], seed=seed)
        models = (pj.PeerClassifier(), LogisticRegression())
        ours, plain = (one.fit(X[:300], truth[:300]).score(X[300:], truth[300:]) for one in models)
        gains.append(ours - plain)
    assert np.mean(gains) > -0.035


@pytest.mark.slow
def test_many_rows_of_overlapping_classes_have_their_flips_undone():
    """Taking these labels for clean would cost 0.05."""
    flips = np.array([[0.8, 0.2], [0.4, 0.6]])
    X, truth, labels = gaussian(30_000, flips, gap=1.0, shares=[0.5, 0.5], seed=0)
    ours = pj.PeerClassifier().fit(X[:10_000], labels[:10_000])
    best = LogisticRegression().fit(X[:10_000], truth[:10_000])
    assert ours.score(X[10_000:], truth[10_000:]) > best.score(X[10_000:], truth[10_000:]) - 0.015
