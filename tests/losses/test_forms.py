"""Leading axes, soft labels, masks and masked classes, alike for every loss."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from peerjax import losses, noise

RNG = np.random.default_rng(0)
K = 4
LOGITS, LABELS = RNG.normal(size=(6, K)).astype(np.float32), np.array([0, 1, 2, 0, 2, 1])
MASK = np.array([True, True, False, True, True, True])


def per_example(classes):
    names = ["logistic", "squared", "hinge", "sigmoid", "zero_one", "generalized_cross_entropy"]
    names += ["label_smoothing", "symmetric_cross_entropy", "nce_rce"]
    flips = jnp.eye(classes).at[:2, :2].set(noise.binary(0.1, 0.2))
    corrected = (losses.forward_corrected, losses.backward_corrected)
    return [getattr(losses, name) for name in names] + [
        functools.partial(one, transition=flips) for one in corrected
    ]


def every(classes):
    sampled = functools.partial(losses.peer_loss, jax.random.key(0))
    return [*per_example(classes), losses.expected_peer_loss, sampled]


@jax.jit
def values(logits, labels, weights=None):
    return jnp.stack([one(logits, labels, weights=weights) for one in every(logits.shape[-1])])


def test_the_baselines_match_their_formulas():
    p, hot = softmax(LOGITS, axis=1), np.eye(K)[LABELS]
    entropy, reverse = -(hot * np.log(p)).sum(1), -(p * np.where(hot, 0, -4)).sum(1)
    expected = [
        -((0.9 * hot + 0.1 / K) * np.log(p)).sum(1),
        0.1 * entropy + reverse,
        entropy / -np.log(p).sum(1) + reverse,
    ]
    np.testing.assert_allclose(values(LOGITS, LABELS)[6:9], expected, rtol=1e-5)


def test_leading_axes_and_masks_are_those_of_the_rows_in_line():
    logits, labels = np.where(MASK[:, None], LOGITS, np.nan), np.where(MASK, LABELS, -100)
    found = values(logits.reshape(2, 3, K), labels.reshape(2, 3), MASK.reshape(2, 3))
    assert found.shape[1:] == (2, 3)
    alone = values(LOGITS, LABELS)[:-2, MASK]
    np.testing.assert_allclose(found.mean((1, 2))[:-2], alone.mean(1), rtol=1e-5)
    peer = losses.expected_peer_loss(LOGITS[MASK], LABELS[MASK]).mean()
    assert found[-2].mean() == pytest.approx(float(peer), rel=1e-4) and np.isfinite(found[-1]).all()
    whole = jax.jit(losses.dmi)
    assert whole(LOGITS.reshape(2, 3, K), np.eye(K)[LABELS].reshape(2, 3, K)) == whole(
        LOGITS, LABELS
    )


def test_a_soft_label_gives_the_expected_loss():
    soft, other = np.eye(K)[LABELS], np.where(np.arange(6) == 1, 3, LABELS)
    soft[1] = [0, 0.25, 0, 0.75]
    expected = 0.25 * values(LOGITS, LABELS) + 0.75 * values(LOGITS, other)
    np.testing.assert_allclose(values(LOGITS, soft), expected, atol=1e-5)


def test_a_masked_class_is_as_if_absent():
    @jax.jit
    def both(logits):
        found, pull = jax.vjp(lambda z: values(z, LABELS), logits)
        return found, pull(jnp.ones_like(found))[0]

    (masked, slope), (absent, expected) = (
        both(np.where(np.arange(K) < 3, LOGITS, -np.inf)),
        both(LOGITS[:, :3]),
    )
    np.testing.assert_allclose(masked, absent, atol=1e-5)
    np.testing.assert_allclose(slope, np.pad(expected, [(0, 0), (0, 1)]), atol=1e-4)


@pytest.mark.parametrize("shape", [(6,), (6, 33)])
def test_masking_the_result_hides_a_stray_label_from_the_gradient(shape):
    labels, classes = np.where(MASK, LABELS % 2, -100), shape[-1] if shape[1:] else 2

    def risk(logits):
        return sum(jnp.where(MASK, one(logits, labels), 0).sum() for one in per_example(classes))

    gradient = jax.jit(jax.grad(risk))(RNG.normal(size=shape))
    assert np.isfinite(gradient).all() and not gradient[2].any()


@pytest.mark.parametrize("base", [losses.hinge, losses.squared, losses.logistic])
def test_the_expected_peer_loss_needs_memory_in_proportion_to_the_logits(base):
    logits, labels = jax.ShapeDtypeStruct((512, 1000), np.float32), np.arange(512)
    gradient = jax.grad(lambda z: losses.expected_peer_loss(z, labels, base=base).mean())
    scratch = jax.jit(gradient).lower(logits).compile().memory_analysis().temp_size_in_bytes
    assert scratch < 20 * 4 * logits.size
