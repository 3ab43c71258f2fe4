import jax
import numpy as np
import pytest

from peerjax import noise

KEY = jax.random.key(0)
FEATURES = np.random.default_rng(0).normal(size=(6000, 1)).astype(np.float32)


@pytest.mark.parametrize("classes", [2, 3])
def test_instance_dependent_flips_keep_the_rate_and_follow_the_features(classes):
    labels = np.arange(6000) % classes
    for rate in (0.0, 0.05, 0.4):
        noisy = np.asarray(noise.instance_dependent(rate)(KEY, 5 * FEATURES, labels))
        assert (noisy != labels).mean() == pytest.approx(rate, abs=0.02 * (rate > 0))
    low, high = (noisy[(labels == 0) & side] for side in (FEATURES[:, 0] < 0, FEATURES[:, 0] > 0))
    assert abs((low == 1).mean() - (high == 1).mean()) > 0.1
    other = noise.instance_dependent(0.4)(jax.random.key(1), 5 * FEATURES, labels)
    assert (other != noisy).mean() > 0.2


def test_a_model_may_give_labels_chances_or_matrices():
    labels, flipped = np.arange(6) % 3, np.arange(6) < 3
    expected = (labels + flipped) % 3
    matrices = np.where(flipped[:, None, None], noise.pair(3, 1.0), np.eye(3))
    for model in (noise.fixed(expected), noise.per_row(matrices), lambda *_: np.eye(3)[expected]):
        assert noise.draw_labels(KEY, model, None, labels, 3).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.arange(6), r"labels in 0\.\.2, found 3 for row 3"),
        (np.zeros(5, int), r"must give labels \[6\]"),
        (np.ones((6, 3)), "chances that sum to 1"),
        (np.zeros(6), "whole labels"),
    ],
)
def test_a_model_s_bad_result_is_named(result, message):
    with pytest.raises((TypeError, ValueError), match=message):
        noise.draw_labels(KEY, lambda *_: result, None, np.zeros(6, int), 3)
