"""The transition matrix for any number of classes."""

import jax
import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

import peerjax as pj
from peerjax.kappa import _many
from tests.classifier.tables import gaussian

PAIRS = np.asarray(pj.noise.pair(4, 0.3), float)


@pytest.mark.parametrize("flips", [np.array([[0.9, 0.1], [0.3, 0.7]]), PAIRS])
def test_it_finds_the_matrix_and_agrees_under_jit_and_vmap(flips):
    scores, _, noisy = map(
        np.stack, zip(*(gaussian(2000, flips, seed=s) for s in (0, 1)), strict=True)
    )
    alone = np.stack([pj.estimate_transition(*one) for one in zip(scores, noisy, strict=True)])
    assert alone == approx(np.stack([flips] * 2), abs=0.06)
    assert np.asarray(jax.jit(jax.vmap(pj.estimate_transition))(scores, noisy)) == approx(
        alone, abs=2e-3
    )


def test_probabilities_of_the_noisy_label_will_do():
    scores, _, noisy = gaussian(2000, PAIRS)
    chances = softmax(4 / np.sqrt(2) * scores, axis=1) @ PAIRS
    assert np.asarray(pj.estimate_transition(chances, noisy)) == approx(PAIRS, abs=0.06)


def test_no_signal_gives_the_identity_and_an_absent_class_stays_finite():
    scores, _, noisy = gaussian(2000, PAIRS)
    assert (pj.estimate_transition(scores, noisy[::-1]) == np.eye(4)).all()
    found = pj.estimate_transition(scores[noisy < 3], noisy[noisy < 3], trusted_label=1)
    assert (
        np.asarray(found.sum(axis=1)) == approx(1, abs=1e-4) and not found[[0, 2, 3], [1] * 3].any()
    )


def test_the_link_s_step_is_newton_s():
    scores, truth, _ = gaussian(50, PAIRS)
    terms, target = (
        _many._terms(scores, PAIRS, np.zeros(4)),
        0.1 * np.eye(4)[truth] + 0.9 * softmax(2.5 * scores, 1),
    )

    def misfit(weights):
        logits = jax.nn.log_softmax(jax.numpy.tensordot(weights, terms, 1))
        return (((weights - _many._MEANS) / _many._SPREADS) ** 2).sum() / 2 - (
            target * logits
        ).sum()

    start = _many._MEANS
    step = np.linalg.solve(jax.hessian(misfit)(start), jax.grad(misfit)(start))
    fit = _many.ManyFit(start, np.zeros(4), PAIRS)
    found = _many._better_link(fit, terms, softmax(2.5 * scores, axis=1), target, None, np.zeros(4))
    assert np.abs(step).max() > 0.01 and found.weights == approx(start - step, abs=1e-3)


def test_a_label_with_no_column_is_named():
    with pytest.raises(ValueError, match="found 3 in row 1"):
        pj.estimate_transition(np.eye(3), [0, 3, 1])
