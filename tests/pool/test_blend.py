"""The blend's written-out gradients against JAX's, and what the blend is for."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import peerjax as pj
from peerjax.pool import Family, Linear, _blend, draw_sample

MEMBERS, ROWS, PULL = 4, 60, 3.0


def make_sample(classes, rng, weights=None):
    labels, features = np.arange(ROWS) % classes, rng.normal(size=(ROWS, 2)).astype(np.float32)
    return draw_sample(features, labels, np.ones(ROWS) if weights is None else weights, None, rng)[
        1
    ]


def assert_agrees(misfit, formula, extra, rng):
    log_prior, vector = rng.normal(size=MEMBERS), rng.normal(size=MEMBERS + extra)

    def objective(vector):
        weights = vector[:MEMBERS] ** 2 / (vector[:MEMBERS] ** 2).sum()
        return formula(weights, vector[MEMBERS:]) + PULL * weights @ (jnp.log(weights) - log_prior)

    value, gradient = _blend._with_prior(misfit, log_prior, PULL)(vector)
    expected = jax.jit(jax.value_and_grad(objective))(vector)
    assert value == pytest.approx(float(expected[0]), rel=1e-4)
    np.testing.assert_allclose(gradient, expected[1], rtol=1e-3, atol=1e-3)


def test_the_gradient_for_two_classes():
    rng = np.random.default_rng(0)
    sample = make_sample(2, rng, rng.uniform(0.5, 2, ROWS))
    scores, w = sample.targets() + rng.normal(size=(MEMBERS, ROWS, 1)), sample.weights
    centred = sample.labels - np.average(sample.labels, 0, w)

    def formula(weights, extra):
        blend = weights @ scores[:, :, 0]
        explained = (w @ (blend * centred)) ** 2 / (w @ blend**2) / ROWS / np.var(w**0.5 * centred)
        return len(sample.distinct) / 2 * jnp.log(1 - explained + _blend._LEAST_UNEXPLAINED)

    assert_agrees(_blend._correlation_misfit(scores, sample), formula, 0, rng)


def test_the_gradient_for_more_classes():
    rng = np.random.default_rng(0)
    scores, evidence = rng.normal(size=(MEMBERS, ROWS, 3)), rng.random((ROWS, 3))

    def formula(weights, extra):
        extra = extra * 2 / ROWS**0.5
        logits = _blend._SLOPE * jnp.exp(extra[0]) * jnp.tensordot(weights, scores, 1) + extra[1:]
        chances = (jax.nn.softmax(logits) * (evidence + _blend._LEAST_CHANCE)).sum(axis=1)
        return extra[1:] @ extra[1:] / 2 - jnp.log(chances).sum()

    assert_agrees(_blend._likelihood_misfit(scores, evidence), formula, 4, rng)


def test_the_useful_member_gets_the_weight_and_the_scorer_repeats_the_scores():
    rng = np.random.default_rng(0)
    sample = make_sample(2, rng)
    columns = np.c_[sample.labels + rng.normal(0, 0.2, ROWS), rng.normal(size=ROWS), np.ones(ROWS)]
    priors = {"useful": 1.0, "useless": 1.0, "constant": 1.0}
    family = Family(priors, columns.T[:, :, None], lambda gains: Linear(gains[:, None], 0), True)
    found = _blend.stack([family], sample, np.eye(2), np.eye(2)[sample.labels], PULL)
    assert found.weights["useful"] > 0.85 and found.weights["constant"] == 0
    np.testing.assert_allclose(found.build()(columns), found.scores, atol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_much_evidence_gives_the_weights_that_it_points_to(seed):
    rng = np.random.default_rng(seed)
    best = np.r_[rng.dirichlet([5, 5, 5]), np.zeros(17)]
    # Members that are nearly alike, as fits of the same labels are.
    errors = rng.normal(size=(20, 1)) + rng.normal(size=(20, 20)) / 20
    gram = 1e4 * errors @ errors.T + 1e4 * np.eye(20)

    def misfit(weights, extra):
        return (weights - best) @ gram @ (weights - best) / 2, gram @ (weights - best), extra

    np.testing.assert_allclose(_blend._weigh(misfit, 0, rng.normal(size=20), PULL), best, atol=0.03)


def test_scores_of_the_noisy_label_are_turned_into_scores_of_the_true_class():
    sample, flips = make_sample(3, np.random.default_rng(0)), np.array(pj.noise.pair(3, 0.4))
    family = Family({"exact": 1.0}, flips[sample.labels][None].astype(np.float32), None, True)
    scores = _blend.stack([family], sample, flips, flips.T[sample.labels], PULL).scores
    expected = np.eye(3)[sample.labels] - 1 / 3
    np.testing.assert_allclose(scores, expected / expected.std(), atol=1e-4)
