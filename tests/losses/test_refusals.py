"""Every function that takes a matrix, a rate or soft labels checks it alike."""

import functools

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, PartitionSpec

from peerjax import losses, methods, noise
from tests.train.common import four_devices

RNG = np.random.default_rng(0)
LOGITS, LABELS = RNG.normal(size=(8, 3)).astype(np.float32), np.arange(8) % 3


def test_a_matrix_without_an_inverse():
    logits, singular = np.zeros((8, 10), np.float32), noise.symmetric(10, 0.9)
    with pytest.raises(ValueError, match="has no inverse"):
        losses.backward_corrected(logits, LABELS, singular)
    assert np.isnan(jax.jit(losses.backward_corrected)(logits, LABELS, singular)).all()


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (functools.partial(losses.forward_corrected, LOGITS, LABELS), np.eye(3) + 0.1),
        (functools.partial(losses.backward_corrected, LOGITS, LABELS), 1.5 * np.eye(3) - 1 / 6),
        (functools.partial(noise.symmetric, 3), 1.2),
        (functools.partial(noise.pair, 3), -0.1),
        (functools.partial(noise.binary, 0.1), 20.0),
        (lambda e1: noise.rates_to_kappa(0.6, e1, 0.5)[0], 0.6),
        (lambda k1: noise.kappa_to_rates(0.6, k1, 0.5)[0], 0.6),
        (lambda rate: losses.label_smoothing(LOGITS, LABELS, smoothing=rate), 1.5),
        (lambda labels: losses.logistic(LOGITS, labels), np.ones((8, 3), np.float32)),
    ],
)
def test_a_bad_value_raises_or_is_nan_under_jit(function, bad):
    with pytest.raises(ValueError, match="must"):
        function(bad)
    assert np.isnan(jax.jit(function)(bad)).any()


@pytest.mark.parametrize("mask", [-1e9, np.finfo(np.float32).min])
def test_a_customary_mask_is_minus_infinity(mask):
    masked, ruled_out = (np.column_stack([LOGITS, np.full(8, one)]) for one in (mask, -np.inf))
    found = losses.label_smoothing(masked, LABELS)
    np.testing.assert_array_equal(found, losses.label_smoothing(ruled_out, LABELS))
    assert found.max() < 10


def peer_update(logits, labels):
    method = methods.Peer()
    return method.update(
        method.init(methods.Task(0, 3)), logits, methods.Batch(labels, None, 9, 10)
    )[0]


@pytest.mark.slow
@four_devices
@pytest.mark.parametrize(
    "loss",
    [
        lambda logits, labels: losses.peer_loss(jax.random.key(0), logits, labels),
        functools.partial(losses.forward_corrected, transition=np.asarray(0.7 * np.eye(3) + 0.1)),
        functools.partial(losses.backward_corrected, transition=np.asarray(0.7 * np.eye(3) + 0.1)),
        losses.expected_peer_loss,
        losses.dmi,
        peer_update,
    ],
)
def test_explicitly_sharded_arrays(loss):
    def both(logits, labels):
        return jax.jit(jax.value_and_grad(lambda z, y: loss(z, y).mean()))(logits, labels)

    expected = both(LOGITS, LABELS)
    with jax.set_mesh(jax.make_mesh((4,), ("rows",), (AxisType.Explicit,))):
        sharded = jax.device_put((LOGITS, LABELS), PartitionSpec("rows"))
        found, eager = both(*sharded), loss(*sharded).mean()
    np.testing.assert_allclose([found[0], eager], expected[0], rtol=1e-4)
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)
