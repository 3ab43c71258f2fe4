"""What the classifier finds, in tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

import peerjax as pj
from tests.classifier.tables import GIVEN, TRUTH, WRONG, gaussian, separated

FLIPS = np.array([[0.9, 0.1], [0.3, 0.7]])
PAIRS = np.array([[0.65, 0.35, 0.0], [0.0, 0.65, 0.35], [0.35, 0.0, 0.65]])


def class_errors(model, features, truth):
    wrong = model.predict(features) != truth
    return np.bincount(truth, wrong) / np.bincount(truth)


def test_it_finds_the_rates_and_the_wrong_rows(fitted):
    assert fitted.status_ == "ok"
    assert fitted.transition_matrix_ == approx(FLIPS, abs=0.04)
    assert (fitted.transition_lower_ <= FLIPS).all() and (fitted.transition_upper_ >= FLIPS).all()
    assert fitted.class_prior_ == approx([0.5, 0.5], abs=0.03)
    issues = fitted.label_issues_
    assert list(issues) == [
        "given_label",
        "suggested_label",
        "p_wrong",
        "flagged",
        "alternative_label",
    ]
    assert (issues.flagged != WRONG).sum() <= 2
    assert (issues.suggested_label != TRUTH).sum() <= 2
    assert fitted.score(separated(1), TRUTH) >= 0.98
    assert sum(fitted.pool_weights_.values()) == approx(1)
    assert any(name.startswith("peer-loss") for name in fitted.pool_weights_)


def test_evaluation_corrects_the_noisy_score(fitted):
    accuracy = fitted.evaluation_.query("metric == 'accuracy'").set_index("model")
    assert list(accuracy.index) == ["peerjax", "plain"]
    ours = accuracy.loc["peerjax"]
    assert ours.noisy == approx(0.8, abs=0.02)
    assert 0.8 < ours.lower <= ours.estimate <= ours.upper and ours.estimate > 0.97


def test_clean_labels_are_left_alone():
    model = pj.PeerClassifier().fit(separated(), TRUTH)
    assert model.label_issues_.flagged.sum() <= 2
    assert model.transition_matrix_ == approx(np.eye(2), abs=0.02)


@pytest.mark.parametrize("hidden", [40, 70])
def test_a_trusted_label_is_never_flagged(hidden):
    labels = np.where(np.arange(200) < 100 + hidden, 0, TRUTH)
    model = pj.PeerClassifier(trusted_label=1).fit(separated(), labels)
    assert model.transition_matrix_[0, 1] == 0 == model.transition_upper_[0, 1]
    assert model.transition_matrix_[1, 0] == approx(hidden / 100, abs=0.08)
    flagged = model.label_issues_.flagged
    assert flagged.sum() == approx(hidden, rel=0.2) and not flagged[labels == 1].any()


def test_overlap_is_reported_and_few_rows_are_flagged():
    labels = np.arange(2000) % 2
    features = np.random.default_rng(0).normal(size=(2000, 2)) + np.outer(labels - 0.5, [1, 0])
    with pytest.warns(pj.NoiseWarning, match="overlap.*upper bounds"):
        model = pj.PeerClassifier().fit(features, labels)
    assert model.status_ == "overlap" and model.label_issues_.flagged.mean() < 0.03


@pytest.mark.parametrize("sharing", ["none", "duplicates", "groups"])
def test_no_signal_is_found_even_where_rows_could_leak(sharing):
    rng = np.random.default_rng(1)
    source = np.arange(400) // (1 if sharing == "none" else 4)
    features, labels = rng.normal(size=(400, 5))[source], (rng.random(400) < 0.25)[source]
    groups = source if sharing == "groups" else None
    features += (sharing == "groups") * 0.01 * rng.normal(size=features.shape)
    with pytest.warns(pj.NoiseWarning, match="No signal"):
        model = pj.PeerClassifier().fit(features, labels, groups=groups)
    assert (model.transition_matrix_ == np.eye(2)).all()
    assert not model.label_issues_.flagged.any() and not model.predict(features).any()


def test_a_few_discrete_cells_are_learnt():
    rng = np.random.default_rng(0)
    features = rng.integers(2, size=(400, 2))
    truth = features[:, 0] ^ features[:, 1]
    model = pj.PeerClassifier().fit(features, truth ^ (rng.random(400) < 0.2))
    assert model.score(features, truth) == 1


def test_probabilities_estimate_the_clean_posterior():
    features, _, noisy = gaussian(3000, FLIPS, gap=3.0)
    fresh = gaussian(2000, FLIPS, gap=3.0, seed=1)[0]
    exact = 1 / (1 + np.exp(-3 / np.sqrt(2) * (fresh[:, 1] - fresh[:, 0])))
    found = pj.PeerClassifier().fit(features, noisy).predict_proba(fresh)[:, 1]
    assert np.abs(found - exact).mean() < 0.05


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_each_criterion_is_met_on_the_true_labels():
    options = {"gap": 2.8, "shares": [0.8, 0.2]}
    features, _, noisy = gaussian(4000, FLIPS, **options)
    fresh = gaussian(5000, FLIPS, **options, seed=1)[:2]
    errors = {
        name: class_errors(pj.PeerClassifier(name, level=0.2).fit(features, noisy), *fresh)
        for name in ("accuracy", "balanced", "minmax", "neyman_pearson")
    }
    # The best possible are 0.059 for plain error and 0.081 for each class.
    assert errors["accuracy"] @ options["shares"] < 0.07
    assert errors["balanced"].mean() < 0.095 < errors["accuracy"].mean()
    assert errors["minmax"].max() < 0.125
    assert errors["neyman_pearson"][0] == approx(0.2, abs=0.04)


def test_pair_flips_among_three_classes():
    features, truth, noisy = gaussian(1000, PAIRS, gap=5.0)
    model = pj.PeerClassifier().fit(features, noisy)
    assert model.transition_matrix_ == approx(PAIRS, abs=0.07)
    assert model.score(*gaussian(1000, PAIRS, gap=5.0, seed=1)[:2]) > 0.96
    assert (model.label_issues_.suggested_label == truth).mean() > 0.96


@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_minmax_and_known_facts_with_three_classes():
    shares, flips = [0.6, 0.3, 0.1], np.array([[0.8, 0.2, 0], [0.2, 0.8, 0], [0.1, 0.1, 0.8]])
    features, _, noisy = gaussian(1000, flips, gap=2.5, shares=shares)
    fresh = gaussian(3000, flips, gap=2.5, shares=shares, seed=1)[:2]
    model = pj.PeerClassifier("minmax", trusted_label=2, prior=shares).fit(features, noisy)
    assert (model.transition_matrix_[:2, 2] == 0).all()
    assert model.oof_proba_.mean(axis=0) == approx(shares, abs=0.03)
    assert class_errors(model, *fresh).max() < 0.27  # 0.45 when accuracy is the aim


def test_known_rates_or_a_known_prior_settle_overlap():
    features, _, noisy = gaussian(1000, FLIPS, gap=1.5, shares=[0.3, 0.7])
    for known in ({"transition_matrix": FLIPS}, {"prior": 0.7}):
        model = pj.PeerClassifier(**known).fit(features, noisy)
        assert model.status_ == "ok"
        assert model.predict_proba(features)[:, 1].mean() == approx(0.7, abs=0.06)
        assert [0.3, 0.7] @ model.transition_matrix_[:, 1] == approx(noisy.mean(), abs=0.04)


def test_a_rare_class_is_kept_with_one_warning():
    labels = np.array(["a", "b", "odd"])[np.where(np.isin(np.arange(200), [50, 150]), 2, GIVEN)]
    with pytest.warns(pj.NoiseWarning, match="'odd' has 2 row") as caught:
        model = pj.PeerClassifier().fit(separated(), labels)
    assert len(caught) == 1 and model.predict_proba(separated()).shape == (200, 3)
    assert model.score(separated(1), np.array(["a", "b"])[TRUTH]) > 0.95


def test_weights_decide_which_rows_count():
    features, labels = np.vstack([separated(), separated(1)]), np.r_[TRUTH, 1 - TRUTH]
    for light in (0.0, 0.02):
        weights = np.repeat([light, 1.0], 200)
        model = pj.PeerClassifier().fit(features, labels, sample_weight=weights)
        assert model.score(separated(2), 1 - TRUTH) > 0.97
        assert len(model.label_issues_) == 400


def unequal(shares, gap, flips):
    rng, classes = np.random.default_rng(0), len(shares)
    truth = rng.choice(classes, 1500, p=shares)
    labels = (truth + (rng.random(1500) < flips) * rng.integers(1, classes, 1500)) % classes
    return rng.normal(gap * np.eye(4)[truth]), truth, labels


def test_wrong_labels_are_found_among_rare_classes():
    features, truth, labels = unequal([0.96, 0.03, 0.01], 6, 0.05)
    found = pj.audit(labels, features)
    assert found.wrong_share[0] == approx(np.mean(labels != truth), abs=0.01)
    assert np.mean(found.rows["label"] != truth) < 0.005


@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_unequal_classes_are_not_taken_for_noise():
    features, _, labels = unequal([0.92, 0.05, 0.03], 1, 0)
    assert pj.audit(labels, features).wrong_share[0] < 0.03


@pytest.mark.parametrize("pool_rows", [700, 1500])
def test_the_figures_count_weighted_rows_equally(monkeypatch, pool_rows):
    monkeypatch.setattr("peerjax.pool._sample.MAX_POOL_ROWS", pool_rows)
    features, truth, labels = unequal([0.9, 0.1], 4, 0.1)
    model = pj.PeerClassifier().fit(features, labels, sample_weight=1 / np.bincount(labels)[labels])
    assert model.wrong_share_[0] == approx(np.mean(labels != truth), abs=0.02)
    assert model.class_prior_[1] == approx(truth.mean(), abs=0.03)
    assert np.mean(model.audit_.rows["label"] != truth) < 0.01


def test_a_very_large_table_is_sampled_but_audited_whole(monkeypatch):
    monkeypatch.setattr("peerjax.pool._sample.MAX_POOL_ROWS", 500)
    features, truth, noisy = gaussian(6000, FLIPS, gap=6.0)
    issues = pj.PeerClassifier().fit(features, noisy).label_issues_
    assert (issues.flagged == (truth != noisy)).mean() > 0.98


def test_the_user_s_own_models_join_the_pool():
    model = pj.PeerClassifier(estimators=[LogisticRegression(), LinearSVC()])
    weights = model.fit(separated(), GIVEN).pool_weights_
    assert weights["LogisticRegression (estimators[0])"] > 0 < weights["LinearSVC (estimators[1])"]
    assert model.score(separated(1), TRUTH) >= 0.98


@pytest.mark.parametrize("flips", [FLIPS, PAIRS])
def test_the_audit_takes_the_user_s_own_probabilities(flips):
    features, truth, noisy = gaussian(900, flips, gap=6.0)
    labels = pd.Series(np.array(list("abc"))[noisy], index=np.arange(900) + 1000)
    chances = cross_val_predict(LogisticRegression(), features, labels, method="predict_proba")
    issues = pj.audit_labels(labels, chances)
    assert issues.index.equals(labels.index)
    assert (issues.flagged == (truth != noisy)).mean() > 0.97
    with pytest.raises(ValueError, match="899 rows for 900 labels"):
        pj.audit_labels(labels, chances[1:])
    with pytest.raises(ValueError, match="row 1000"):
        pj.audit_labels(labels, chances - 1)


def test_with_no_signal_the_audit_only_orders_the_rows():
    chances, labels = np.linspace(0, 1, 200), np.arange(200) % 2
    with pytest.warns(pj.NoiseWarning, match="No signal"):
        issues = pj.audit_labels(labels, chances, trusted_label=1)
    assert issues["p_wrong"].max() < 0.001 and (issues["suggested_label"] == labels).all()
    assert (issues["p_wrong"][1::2] == 0).all() and (np.diff(issues["p_wrong"][::2]) > 0).all()


def test_the_audit_matches_named_columns_and_doubts_a_rate_of_zero():
    names, truth = np.array(["low", "medium", "high"]), np.arange(150) % 3
    chances = 0.8 * np.eye(3)[truth] + 0.2 * np.random.default_rng(0).dirichlet([1, 1, 1], 150)
    assert not pj.audit_labels(names[truth], pd.DataFrame(chances, columns=names))["flagged"].any()
    model = pj.PeerClassifier().fit(chances, truth)
    assert (np.diag(model.transition_matrix_) > 0.98).all()
    assert (np.diag(model.transition_lower_) < 0.94).all()  # 0 of 50 allows 6%
