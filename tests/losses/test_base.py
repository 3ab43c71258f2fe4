import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

from peerjax import losses, noise

BASES = [
    losses.zero_one,
    losses.logistic,
    losses.squared,
    losses.hinge,
    losses.sigmoid,
    losses.generalized_cross_entropy,
]
RNG = np.random.default_rng(0)


def every_loss(classes):
    transition = noise.pair(classes, 0.2)
    for base in BASES:
        yield base
        yield lambda z, y, base=base: losses.peer_loss(jax.random.key(0), z, y, base=base)
        yield lambda z, y, base=base: losses.expected_peer_loss(z, y, alpha=-2.0, base=base)
    yield lambda z, y: losses.backward_corrected(z, y, transition)
    yield lambda z, y: losses.forward_corrected(z, y, transition)
    yield losses.dmi


def values_and_gradients(classes):
    def one(loss, logits, labels):
        return jax.value_and_grad(lambda z: loss(z, labels).mean())(logits)

    return jax.jit(lambda z, y: [one(loss, z, y) for loss in every_loss(classes)])


def test_binary_losses_match_their_formulas():
    scores, labels = RNG.normal(size=20) * 2, RNG.integers(2, size=20)
    m = scores * (2 * labels - 1)
    expected = [
        m < 0,
        np.log1p(np.exp(-m)),
        (1 - m) ** 2,
        np.maximum(0, 1 - m),
        expit(-m),
        (1 - expit(m) ** 0.7) / 0.7,
    ]
    for base, values in zip(BASES, expected, strict=True):
        np.testing.assert_allclose(base(scores, labels), values, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("classes", [4, 40])
def test_multiclass_losses_match_their_formulas(classes):
    logits, labels = RNG.normal(size=(20, classes)), RNG.integers(classes, size=20)
    hot = np.eye(classes, dtype=bool)[labels]
    p = softmax(logits, axis=1)[hot]
    expected = [
        logits.argmax(axis=1) != labels,
        -np.log(p),
        ((logits - hot) ** 2).sum(axis=1),
        np.maximum(0, 1 + np.where(hot, -np.inf, logits).max(axis=1) - logits[hot]),
        1 - p,
        (1 - p**0.7) / 0.7,
    ]
    for base, values in zip(BASES, expected, strict=True):
        np.testing.assert_allclose(base(logits, labels), values, rtol=1e-4, atol=1e-6)


def test_generalized_cross_entropy_reaches_cross_entropy():
    scores, labels = RNG.normal(size=5), RNG.integers(2, size=5)
    for exponent in (0.0, 1e-6):
        np.testing.assert_allclose(
            losses.generalized_cross_entropy(scores, labels, exponent=exponent),
            losses.logistic(scores, labels),
            rtol=1e-4,
        )


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("classes", [2, 3])
def test_extreme_logits_and_one_class_batches_stay_finite(classes, dtype):
    evaluate = values_and_gradients(classes)
    signs = RNG.choice([-1.0, 1.0], size=6 if classes == 2 else (6, classes))
    for scale in (0.0, 60.0, 1e4):
        for labels in (np.arange(6) % classes, np.zeros(6, int)):
            for value, gradient in evaluate(jnp.asarray(scale * signs, dtype), labels):
                assert jnp.isfinite(value) and jnp.isfinite(gradient).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_label_out_of_range_gives_nan(classes):
    evaluate = values_and_gradients(classes)
    logits = jnp.ones(6 if classes == 2 else (6, classes))
    for stray in (-1, classes):
        for value, _ in evaluate(logits, np.array([0, 1, stray, 0, 1, 1])):
            assert jnp.isnan(value)


@pytest.mark.parametrize(
    ("logits", "labels", "error", "name"),
    [
        (np.zeros(4), np.zeros(3, int), ValueError, "labels"),
        (np.zeros(4), np.zeros((4, 1), int), ValueError, "labels"),
        (np.zeros(4), np.zeros(4), TypeError, "labels"),
        (np.zeros((4, 1)), np.zeros(4, int), ValueError, "logits"),
        (np.zeros((4, 2, 2)), np.zeros(4, int), ValueError, "labels"),
        (np.zeros(4, int), np.zeros(4, int), TypeError, "logits"),
    ],
)
def test_bad_shapes_and_dtypes_fail_at_trace_time(logits, labels, error, name):
    for loss in every_loss(2):
        with pytest.raises(error, match=f"^{name} must"):
            jax.eval_shape(loss, logits, labels)
