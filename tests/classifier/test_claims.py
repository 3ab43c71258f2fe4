"""Tables on which a confident answer would be wrong."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import peerjax as pj
from tests.classifier.tables import GIVEN, TRUTH, gaussian, separated

pytestmark = pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")


def test_coin_flips_on_a_wide_table_are_no_signal():
    rng = np.random.default_rng(0)
    model = pj.PeerClassifier().fit(rng.normal(size=(100, 1000)), rng.integers(2, size=100))
    assert model.status_ == "no_signal" and model.wrong_share_[1:] == (0, 1)


def test_one_weak_category_is_overlap():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=800)
    frame = pd.DataFrame({"kind": np.array(["a", "b"])[truth ^ (rng.random(800) < 0.3)]})
    noisy = truth ^ (rng.random(800) < 0.1)
    model = pj.PeerClassifier().fit(frame, noisy)
    assert model.status_ == "overlap" and model.basis_ == "assumed"
    assert model.wrong_share_[1] <= np.mean(noisy != truth) <= model.wrong_share_[2]
    accuracy = model.evaluation_.iloc[0]
    assert accuracy.lower <= model.score(frame, truth) <= accuracy.upper


def test_near_copies_neither_hide_the_noise_nor_go_unreported():
    rng = np.random.default_rng(0)
    features = np.hstack([separated(seed) for seed in range(4)])
    twice = np.vstack([features, features * rng.normal(1, 0.001, features.shape)])
    labels = np.r_[GIVEN, 1 - GIVEN[0], GIVEN[1:]]
    model = pj.PeerClassifier().fit(twice, labels)
    assert model.wrong_share_[0] == approx(0.2, abs=0.04)
    copies = model.near_copies_
    assert copies.group.nunique() == 200 and copies.index[copies.conflicting].tolist() == [0, 200]


def test_doubtful_rows_come_with_a_similar_row_of_each_label(fitted):
    worst = fitted.similar_rows_.head(20)
    assert fitted.label_issues_.flagged[worst.index].all()
    assert (GIVEN[worst.given] == GIVEN[worst.index]).all()
    assert (GIVEN[worst.alternative] == TRUTH[worst.index]).all()


def test_the_evaluation_describes_the_model_that_is_returned():
    """A false alarm is so costly that the second class is never predicted."""
    model = pj.PeerClassifier("cost", costs=(1e9, 1)).fit(separated(), GIVEN)
    assert not model.predict(separated(1)).any()
    errors = model.evaluation_.query("model == 'peerjax' and metric == 'error'")
    assert errors.estimate.tolist() == [0, 1]


def test_f1_and_costs_are_met_on_the_true_labels():
    flips, options = np.array([[0.95, 0.05], [0.3, 0.7]]), {"gap": 2.5, "shares": [0.9, 0.1]}
    features, _, noisy = gaussian(1000, flips, **options)
    fresh, truth, _ = gaussian(20_000, flips, **options, seed=1)
    called = pj.PeerClassifier("f1").fit(features, noisy).predict(fresh)
    assert 2 * (called & truth).sum() / (called + truth).sum() > 0.68  # the best possible is 0.73
    called = pj.PeerClassifier("cost", costs=(1, 10)).fit(features, noisy).predict(fresh)
    assert np.mean((called > truth) + 10 * (called < truth)) < 0.26  # the best possible is 0.20


def test_a_cost_threshold_admits_the_misses_that_it_cannot_see():
    rng, claimed, missed = np.random.default_rng(0), [], []
    for _ in range(10):
        truth = rng.random(3000) < 0.03
        scores = rng.normal(6.0 * (truth & (rng.random(3000) < 0.9)))
        noisy = truth ^ (rng.random(3000) < np.where(truth, 0.3, 0.02))
        e0 = noisy[scores < 2].mean()
        rule = pj.kappa.cost_threshold(scores, noisy, e0, 0.3, false_positive=1, false_negative=20)
        claimed.append(rule.r1)
        missed.append(1 - rule.predict(scores)[truth].mean())
    assert min(claimed) > 0.03 and np.mean(claimed) == approx(np.mean(missed), abs=0.05)


def test_trusting_the_wrong_label_is_contradicted():
    labels = np.where(np.arange(200) < 150, 0, TRUTH)
    with pytest.warns(pj.NoiseWarning, match="contradict trusted_label=0"):
        pj.PeerClassifier(trusted_label=0).fit(separated(), labels)


def test_labels_of_mixed_types_are_refused():
    with pytest.raises(ValueError, match="both 1 and the text '1'"):
        pj.PeerClassifier().fit(separated(), [0, 1, 1, "1"] * 50)


def chances_for(classes):
    features, truth, noisy = gaussian(100 * classes, 0.9 * np.eye(classes) + 0.1 / classes, gap=8)
    return np.exp(features) / np.exp(features).sum(axis=1, keepdims=True), truth, noisy


def test_columns_in_number_order_are_named_as_the_cause():
    chances, _, noisy = chances_for(12)
    with pytest.raises(ValueError, match=r"column order.*they fit \['0', '1', '2'"):
        pj.audit_labels(noisy.astype(str), chances)


def test_named_columns_are_matched_in_any_order_and_may_hold_another_class():
    chances, truth, noisy = chances_for(2)
    expected = pj.audit_labels(noisy, chances)
    assert (expected.flagged == (truth != noisy)).mean() > 0.98
    frame = pd.DataFrame(chances)
    for named in (
        frame[[1, 0]],
        frame.set_axis([0.0, 1.0], axis=1).assign(other=0.0).iloc[:, ::-1],
    ):
        pd.testing.assert_frame_equal(pj.audit_labels(noisy, named), expected)
    with pytest.raises(ValueError, match="none for 1"):
        pj.audit_labels(noisy, frame.set_axis([0, "one"], axis=1))


def test_probabilities_that_repeat_the_labels_do_not_look_held_out():
    with pytest.warns(pj.NoiseWarning, match="do not look held out"):
        pj.audit_labels(GIVEN, 0.03 + 0.94 * GIVEN)
