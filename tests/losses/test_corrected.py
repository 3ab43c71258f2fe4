import jax
import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

from peerjax import losses, noise
from peerjax.losses._linear import inverse, log_determinant
from tests import world

RNG = np.random.default_rng(0)
LOGITS, LABELS = RNG.normal(size=(30, 3)), np.arange(30) % 3
TRANSITION = np.array([[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.2, 0.0, 0.8]])


def test_surrogate_in_the_test_world():
    values = losses.backward_corrected(
        np.ones(2), np.array([1, 0]), noise.binary(world.E0, world.E1), base=losses.zero_one
    )
    assert list(values) == approx([-1 / 2, 7 / 6])


def test_backward_correction_is_unbiased():
    by_noisy_label = np.stack(
        [losses.backward_corrected(LOGITS, np.full(30, b), TRANSITION) for b in range(3)], axis=1
    )
    mean = (TRANSITION[LABELS] * by_noisy_label).sum(axis=1)
    np.testing.assert_allclose(mean, losses.logistic(LOGITS, LABELS), atol=1e-5)


def test_forward_correction_matches_its_formula():
    expected = -np.log((softmax(LOGITS, axis=1) @ TRANSITION)[np.arange(30), LABELS])
    np.testing.assert_allclose(losses.forward_corrected(LOGITS, LABELS, TRANSITION), expected, 1e-5)


def test_dmi_matches_its_formula_and_ignores_class_order_and_masked_rows():
    logits = LOGITS + 2 * np.eye(3)[LABELS]
    joint = np.eye(3)[LABELS].T @ softmax(logits, axis=1) / 30
    expected = -np.log(abs(np.linalg.det(joint)) + 1e-6 / 27)
    assert losses.dmi(logits, LABELS) == approx(expected, rel=1e-5)
    assert losses.dmi(logits[:, ::-1], LABELS) == approx(expected, rel=1e-5)
    assert np.abs(jax.grad(losses.dmi)(logits, LABELS)).max() > 0
    assert losses.dmi(logits, LABELS, weights=np.arange(30) < 12) == approx(
        float(losses.dmi(logits[:12], LABELS[:12])), rel=1e-5
    )


@pytest.mark.parametrize("loss", [losses.backward_corrected, losses.forward_corrected])
def test_a_transition_of_the_wrong_size_is_named(loss):
    with pytest.raises(ValueError, match=r"transition must have shape \[3, 3\]"):
        loss(LOGITS, LABELS, np.eye(2))


def test_the_written_out_derivatives_are_jax_s_own():
    matrices = np.eye(3) + 0.2 * np.random.default_rng(0).normal(size=(2, 3, 3))

    def slopes(invert, log_size):
        return jax.jit(jax.vmap(jax.grad(lambda one: invert(one)[0, 1] + log_size(one))))(matrices)

    expected = slopes(jax.numpy.linalg.inv, lambda one: jax.numpy.linalg.slogdet(one)[1])
    np.testing.assert_allclose(slopes(inverse, log_determinant), expected, atol=1e-5)
