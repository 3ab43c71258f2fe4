"""What is claimed from scores whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from peerjax import inference, noise
from peerjax.inference import Known, Labels, fit_noise
from peerjax.inference.evaluation import Prediction, assumed_scores
from peerjax.kappa import standard_scores
from tests.classifier.tables import gaussian


def fitted(rows, transition, **options):
    features, truth, noisy = gaussian(rows, np.asarray(transition), **options)
    scores = standard_scores(features)
    fit = fit_noise(scores, noisy, len(transition), Known())
    return fit.noise, fit.link(scores), truth, noisy


def scored(predicted, wanted, noisy, found):
    labels = Labels(np.unique(noisy), noisy)
    return assumed_scores({"m": Prediction(predicted)}, wanted, labels, found, compare=False)


@pytest.mark.parametrize("share", [0.01, 0.002])
def test_no_noise_is_invented_in_a_rare_class(share):
    for seed in range(3):
        found = fitted(4000, np.eye(2), gap=12, shares=[1 - share, share], seed=seed)[0]
        assert found.transition[1, 0] < 0.02 and found.lower[1, 0] == 0


def test_the_range_covers_flips_in_a_rare_class():
    options = {"gap": 5, "shares": [0.99, 0.01]}
    found = [fitted(4000, [[1, 0], [0.1, 0.9]], **options, seed=seed)[0] for seed in range(10)]
    assert sum(one.lower[1, 0] <= 0.1 <= one.upper[1, 0] for one in found) >= 9


@pytest.mark.parametrize("classes", [2, 5])
def test_clean_overlapping_classes_may_have_no_wrong_label(classes):
    found, belief, _, noisy = fitted(800, np.eye(classes), gap=1.5)
    assert found.status == "overlap" and found.wrong_share[1] == 0
    assert found.wrong_share[2] >= np.mean(belief.argmax(axis=1) != noisy)


def test_many_close_classes_get_useful_ranges_and_honest_probabilities():
    found, belief, truth, noisy = fitted(2000, noise.symmetric(25, 0.2), gap=5)
    _, lower, upper = found.wrong_share
    assert 0.1 < lower < np.mean(truth != noisy) < upper < 0.3
    accuracy = np.mean(belief.argmax(axis=1) == truth)
    assert belief.max(axis=1).mean() == approx(accuracy, abs=0.03)
    row = scored(belief.argmax(axis=1), [("accuracy", None)], noisy, found).iloc[0]
    assert row.lower < accuracy < row.upper < row.lower + 0.2
    assert row.estimate == approx(accuracy, abs=0.03)


def test_mistakes_on_hard_rows_are_in_the_range_and_are_ranked():
    """They all lean one way, so one rate is estimated near zero."""
    rng = np.random.default_rng(0)
    score = rng.normal(size=4000)
    truth = (score + 0.3 * rng.normal(size=4000) > 1).astype(int)
    noisy = np.where(score + 0.5 * rng.normal(size=4000) > 1.2, 1, truth)
    fit = fit_noise(score[:, None], noisy, 2, Known())
    assert fit.noise.wrong_share[1] <= np.mean(truth != noisy) <= fit.noise.wrong_share[2]
    belief = fit.link(score[:, None])
    advice = inference.advise(inference.assumed_chances(belief, noisy, fit.noise), belief, noisy)
    assert pd.Series(advice.p_wrong).rank(pct=True)[truth != noisy].mean() > 0.85
    assert (advice.alternative == 1 - noisy).all()


def test_precision_and_recall_follow_their_definitions():
    found, belief, truth, noisy = fitted(3000, [[0.9, 0.1], [0.3, 0.7]], shares=[0.8, 0.2])
    called = (belief[:, 1] > 0.02).astype(int)
    rows = scored(called, [("precision", 1), ("recall", 1)], noisy, found).set_index("metric")
    assert rows.noisy["precision"] == approx(noisy[called == 1].mean())
    assert rows.noisy["recall"] == approx(called[noisy == 1].mean())
    assert rows.lower["precision"] <= truth[called == 1].mean() <= rows.upper["precision"]
    assert rows.lower["recall"] <= called[truth == 1].mean() <= rows.upper["recall"]
