"""The pool as a whole: what it holds out, what it drops, and what it hands to users' estimators."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from peerjax.pool import Pool, draw_sample
from peerjax.pool._class_means import ClassMeans
from peerjax.pool._custom import fit_custom
from peerjax.pool._members import FORESTS, SMOOTH


def sample_of(features, labels, rng, weights=None, groups=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return draw_sample(features.astype(np.float32), labels.astype(int), weights, groups, rng)[1]


def kinds(pool):
    return {name.split(",")[0] for name in pool.ordinary().weights}


@pytest.mark.parametrize("member", [*SMOOTH[:5], *FORESTS], ids=lambda member: member.name)
@pytest.mark.parametrize("group_size", [1, 20])
def test_scores_of_coin_flips_lean_neither_way_on_a_wide_table(member, group_size):
    """Before standardising, since a score that barely varies shows any leak as a correlation."""
    rng = np.random.default_rng(0)
    sample = sample_of(
        rng.normal(size=(100, 300)), np.arange(100) % 2, rng, groups=np.arange(100) // group_size
    )
    flips = rng.integers(2, size=(100, 200)).astype(np.float32)
    regressor = member.prepare(member.name, sample, rng)
    if member in FORESTS:  # A tree's columns of targets share its cuts, so each needs its own.
        fits = [regressor.fit(one[:, None], {20: 1}, noisy=True, deals=1) for one in flips.T[:40]]
        scores = np.hstack([fit.scores[0] for fit in fits])
    else:
        scores = regressor.fit(flips, {3: 1}, noisy=True).scores[0]
    centred = (flips - flips.mean(axis=0))[:, : scores.shape[1]]
    covariances = (scores * centred).sum(axis=0)
    assert abs(covariances.mean()) < 3.5 * covariances.std() / np.sqrt(len(covariances)) + 1e-6


def test_an_estimator_s_level_does_not_lean_against_its_fold():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=100)
    sample = sample_of(rng.normal(size=(100, 2)), labels, rng, groups=np.arange(100) // 20)
    assert np.ptp(fit_custom(DummyClassifier(), "dummy", sample, rng).scores) < 1e-6


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: make_pipeline(StandardScaler(), make_pipeline(model)),
        lambda model: GridSearchCV(make_pipeline(model), {}, cv=2),
    ],
)
def test_weights_reach_the_classifier_inside_a_pipeline(wrap):
    rng = np.random.default_rng(0)
    features, heavy = rng.normal(size=(90, 1)), np.arange(90) < 30
    # The heavy third of the rows rises with the feature, and the light majority falls.
    sample = sample_of(features, (features[:, 0] > 0) == heavy, rng, np.where(heavy, 20, 1))
    scores = fit_custom(wrap(LogisticRegression()), "own", sample, rng).scores[0, :, 0]
    assert np.corrcoef(scores, features[:, 0])[0, 1] > 0.8


def test_an_estimator_that_takes_no_weights_is_named():
    rng = np.random.default_rng(0)
    sample = sample_of(rng.normal(size=(40, 1)), np.arange(40) % 2, rng, rng.uniform(1, 2, 40))
    with pytest.warns(UserWarning, match="own takes no sample_weight"):
        fit_custom(make_pipeline(KNeighborsClassifier()), "own", sample, rng)


def test_trees_are_dropped_on_embeddings_but_kept_for_one_sharp_column():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(700, 130))
    labels = rng.integers(2, size=700)
    smooth = Pool(
        sample_of(features + 0.3 * labels[:, None] * rng.normal(size=130) * 0.6, labels, rng), rng
    )
    assert not any("trees" in kind for kind in kinds(smooth))
    sharp = Pool(sample_of(features, (np.abs(features[:, 3]) > 0.7).astype(int), rng), rng)
    assert "boosted trees" in kinds(sharp)


def test_a_large_sample_refits_only_the_forests_that_earned_weight(monkeypatch):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, 2))
    pool = Pool(sample := sample_of(features, features[:, 0] > 0, rng), rng)
    first = pool.ordinary()
    first = first._replace(weights={name: name.startswith("trees") for name in first.weights})
    certain = np.eye(2)[sample.labels]
    for rows, is_kept in ((101, True), (100, False)):
        monkeypatch.setattr("peerjax.pool._pool._SETTLING_ROWS", rows)
        names = {
            one.split(",")[0] for one in pool.refit(first, certain, np.eye(2), certain).weights
        }
        assert names >= {"trees", "linear"} and ("oblique trees" in names) == is_kept


def test_class_means_are_cosines_to_the_other_folds_sums():
    rng = np.random.default_rng(0)
    sample = sample_of(rng.normal(size=(80, 6)), np.arange(80) % 4, rng)
    means = ClassMeans("means", sample, rng)
    scores = means.fit(sample.targets(), {1e6: 1}, noisy=True).scores[0]
    centred, expected = sample.features - sample.features.mean(axis=0), []
    for row, fold in enumerate(means._folds):
        sums = sample.targets()[means._folds != fold].T @ centred[means._folds != fold]
        expected.append(sums @ centred[row] / np.linalg.norm(sums, axis=1))
    np.testing.assert_allclose(scores / scores.std(), expected / np.std(expected), atol=1e-3)


def test_very_many_classes_beat_logistic_regression_without_trees():
    rng = np.random.default_rng(0)
    truth = np.arange(720) % 120
    features, fresh = rng.normal(size=(120, 40))[truth] + 1.3 * rng.normal(size=(2, 720, 40))
    labels = np.where(rng.random(720) < 0.2, rng.integers(120, size=720), truth)
    pool = Pool(sample_of(features, labels, rng), rng)
    assert kinds(pool) == {"linear", "Gaussian kernel", "class means"}
    rival = LogisticRegression().fit(features, labels).score(fresh, truth)
    assert np.mean(pool.ordinary().build()(fresh).argmax(axis=1) == truth) > rival + 0.05


def test_the_scorers_load_neither_jax_nor_scikit_learn():
    code = (
        "import sys; from peerjax.pool import Posterior; print({'jax', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
