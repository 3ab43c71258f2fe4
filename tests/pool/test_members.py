"""The pool's members against plain refitting and against scikit-learn."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.tree import ExtraTreeRegressor

from peerjax.pool import _forest
from peerjax.pool._boosting import fit_boosting
from peerjax.pool._ridge import Ridge
from peerjax.pool._sample import draw_sample

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(120, 3)).astype(np.float32)
LABELS = (FEATURES[:, 0] + RNG.normal(size=120) > 0).astype(int)


def test_held_out_ridge_scores_equal_a_refit_without_the_group():
    groups = np.r_[np.arange(40), 40 + np.arange(30) // 3, 50 + np.arange(50) // 25]
    _, sample = draw_sample(FEATURES, LABELS, RNG.uniform(0.5, 2, 120), groups, RNG)
    ridge = Ridge("linear", sample, lambda rows: rows, np.eye(3), lambda head: head, tilt=0.0)
    family = ridge.fit(sample.targets(), {2.0: 1.0}, noisy=True)

    weights = sample.weights
    x = FEATURES - np.average(FEATURES, 0, weights)
    penalty = 2.0 * np.average(np.square(x).sum(axis=1), 0, weights)

    def refit(kept):
        return linear_model.Ridge(penalty).fit(FEATURES, LABELS, weights * kept).predict(FEATURES)

    def held_out(kept):
        shift = np.average(LABELS, 0, weights) - np.average(LABELS, 0, weights * kept)
        return refit(kept) + shift

    assert sample.folds[70] != sample.folds[119]
    expected = [held_out(groups != group)[row] for row, group in enumerate(groups)]
    np.testing.assert_allclose(family.scores[0, :, 0], expected, atol=1e-4)
    np.testing.assert_allclose(family.build(np.ones(1))(FEATURES)[:, 0], refit(1), atol=1e-4)


@pytest.mark.parametrize("oblique", [False, True])
def test_flat_trees_predict_as_scikit_learn_s_do(oblique, monkeypatch):
    grown = []

    def record(**options):
        grown.append(ExtraTreeRegressor(**options))
        return grown[-1]

    monkeypatch.setattr(_forest, "ExtraTreeRegressor", record)
    _, sample = draw_sample(FEATURES, LABELS, np.ones(120), None, RNG)
    family = _forest.Trees("trees", sample, RNG, oblique=oblique).fit(
        sample.targets(), {0: 1}, noisy=True
    )
    forest, fresh = family.build(np.ones(1)), RNG.normal(size=(50, 3))
    inputs = np.hstack([fresh, fresh @ forest.directions])
    departures = [tree.predict(inputs) - tree.tree_.value[0, 0, 0] for tree in grown]
    np.testing.assert_allclose(
        forest(fresh)[:, 0], LABELS.mean() + np.mean(departures, 0), atol=1e-5
    )


def test_boosting_finds_the_one_useful_column_and_holds_rows_out():
    rng = np.random.default_rng(0)
    features, fresh = rng.normal(size=(2, 600, 8)).astype(np.float32)
    truth, flipped = np.abs(features[:, 3]) > 0.7, rng.random(600) < 0.2
    _, sample = draw_sample(features, (truth ^ flipped).astype(int), np.ones(600), None, rng)
    family, relevance = fit_boosting(sample, rng)
    assert relevance[3] > 3 * np.delete(relevance, 3).max()
    assert np.mean((family.scores[0, :, 0] > 0) == truth) > 0.95
    # A score that had seen its row's label would lean towards the flip.
    leaning = family.scores[-1, :, 0] * (2 * truth - 1)
    assert leaning[flipped].mean() == pytest.approx(leaning[~flipped].mean(), abs=0.05)
    scores = family.build(np.array([1.0, 0, 0]))(fresh)[:, 0]
    assert np.mean((scores > 0) == (np.abs(fresh[:, 3]) > 0.7)) > 0.95
