import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import peerjax as pj
from peerjax.inference import posterior
from peerjax.inference.checks import Lessons, teach
from tests.checks.world import ANSWERS, CLASSES, FEATURES, GIVEN, INDEX, ROWS, TRUTH, WRONG

X = pd.DataFrame(FEATURES, INDEX, list("abcd"))
Y = pd.Series(CLASSES[GIVEN], INDEX)
_RNG = np.random.default_rng(1)
_NEW_TRUTH = _RNG.choice(3, 4000, p=[0.5, 0.35, 0.15])
NEW_X = pd.DataFrame(_RNG.normal(size=(4000, 4)) + 3 * np.eye(4)[_NEW_TRUTH], columns=list("abcd"))
NEW_Y = CLASSES[_NEW_TRUTH]


def fit(checked=None, **arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pj.NoiseWarning)
        return pj.PeerClassifier().fit(X, Y, checked=checked, **arguments)


@pytest.fixture(scope="module")
def first():
    return fit()


@pytest.fixture(scope="module")
def sheet(first):
    return first.recheck_sheet(120).assign(checked_label=ANSWERS)


@pytest.fixture(scope="module")
def model(sheet):
    return fit(sheet)


def test_checks_correct_mistakes_that_one_label_cannot_show(first, model):
    assert first.score(NEW_X, NEW_Y) < 0.88
    assert model.score(NEW_X, NEW_Y) > 0.95
    left = ~model.label_issues_["checked"].to_numpy()
    before, after = (one.label_issues_["p_wrong"][left] for one in (first, model))
    assert roc_auc_score(WRONG[left], after) > max(0.98, roc_auc_score(WRONG[left], before))
    assert (model.label_issues_["best_label"] == ANSWERS).mean() > 0.95


def test_the_figures_are_measured(first, model):
    assert (first.basis_, first.checks_, model.basis_) == ("assumed", None, "checked")
    assert model.wrong_share_[1] < WRONG.mean() < model.wrong_share_[2]
    assert model.checks_["mistakes"] == "systematic"
    assert model.transition_lower_[1, 0] > 2 * first.transition_upper_[1, 0]
    scores = model.evaluation_
    pd.testing.assert_frame_equal(scores.iloc[:, :3], first.evaluation_.iloc[:, :3])
    own, plain = scores[scores["metric"] == "accuracy"].itertuples()
    assert own.lower < model.score(NEW_X, NEW_Y) < own.upper
    assert plain.upper < own.estimate
    assert model.checks_needed(0.02) == model.checks_["needed"]["0.02"] > model.checks_needed(0.05)


def test_a_checked_row_is_settled(sheet, model):
    issues = model.label_issues_
    seen = issues.loc[sheet.index]
    assert issues["checked"].sum() == len(sheet) == seen["checked"].sum()
    assert not seen["flagged"].any()
    assert (seen["best_label"] == sheet["checked_label"]).all()
    np.testing.assert_array_equal(seen["p_wrong"], seen["given_label"] != sheet["checked_label"])


def test_a_checked_row_never_scores_a_model_that_learnt_from_it():
    """Every row has a twin whose label the smoother copies, and the answers are random."""
    twins, checked = np.arange(900) ^ 1, np.arange(0, 600, 2)
    answers, groups = _RNG.integers(3, size=300), np.arange(900)
    taught = teach(
        ROWS,
        posterior(ROWS.belief, ROWS.likelihood),
        Lessons(checked, answers, np.full(300, 3.0), 300),
        groups // 2,
        lambda rows: 1.0 * (groups[:, None] // 2 == rows // 2),
        lambda targets: targets[None, twins],
        np.random.default_rng(0),
    )
    assert (taught.targets[checked].argmax(axis=1) == answers).all()
    for held_out in (taught.belief, taught.guess):
        assert np.mean(held_out[checked].argmax(axis=1) == answers) < 0.42


def test_a_stored_model_predicts_and_draws_the_next_round(sheet, model, tmp_path):
    pj.save(model, tmp_path / "model.npz")
    following = model.recheck_sheet(80)
    assert not following.index.isin(sheet.index).any()
    for stored in (pj.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(stored.predict_proba(NEW_X), model.predict_proba(NEW_X))
        pd.testing.assert_frame_equal(stored.recheck_sheet(80), following)
        assert stored.checks_ == model.checks_
    both = fit([sheet, following.assign(checked_label=ANSWERS)])
    assert (both.checks_["rounds"], both.checks_["sampled"], both.checks_["notes"]) == (2, 200, [])
    assert np.ptp(both.wrong_share_) < np.ptp(model.wrong_share_)


def test_chosen_rows_teach_but_measure_nothing_and_may_bring_a_class(first):
    chosen = ANSWERS[first.label_issues_["p_wrong"].nlargest(60).index]
    far = X["c"].nlargest(25).index
    chosen = pd.concat([chosen.drop(far, errors="ignore"), pd.Series("big cat", far)])
    with pytest.warns(pj.NoiseWarning) as raised:
        model = pj.PeerClassifier().fit(X, Y, checked=chosen)
    assert "class that the labels lack: 'big cat'" in " ".join(str(one.message) for one in raised)
    assert (model.basis_, model.checks_["sampled"]) == ("assumed", 0)
    assert model.wrong_share_[0] < 0.3
    assert model.classes_.tolist() == ["ant", "bee", "big cat", "cat"]
    assert model.transition_matrix_.shape == (4, 4)
    ends = pd.DataFrame([[0, 0, 6, 0], [3, 0, 0, 0]], columns=list("abcd"))
    assert model.predict(ends).tolist() == ["big cat", "ant"]
    assert not model.recheck_sheet(50).index.isin(chosen.index).any()


def test_rows_that_are_not_learnt_from_are_still_measured_and_relabelled(sheet, model):
    unseen = np.arange(900) % 3 == 0
    partial = fit(sheet, sample_weight=1.0 * ~unseen)
    assert partial.wrong_share_[1] < WRONG.mean() < partial.wrong_share_[2]
    assert (partial.label_issues_["best_label"] == CLASSES[TRUTH])[unseen].mean() > 0.93


@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_a_trusted_label_holds_until_a_check_breaks_it():
    cats = Y.index[Y == "cat"]
    for answers, is_doubted in ((ANSWERS.drop(cats)[:80], False), (ANSWERS[:200], True)):
        model = pj.PeerClassifier(trusted_label="cat").fit(X, Y, checked=answers)
        assert model.label_issues_["p_wrong"][cats[cats > "0200"]].any() == is_doubted
