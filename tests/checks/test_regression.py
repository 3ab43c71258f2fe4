import jax
import numpy as np
from sklearn.linear_model import LogisticRegression

from peerjax.inference.checks._regression import Regression

_RNG = np.random.default_rng(0)
_BASIS, _LABELS = _RNG.normal(size=(40, 4)), _RNG.integers(3, size=40)
_WEIGHTS = _RNG.random((2, 40))


def test_gradients_match_jax():
    offset, terms = _RNG.normal(size=(40, 3)), _RNG.normal(size=(2, 40, 3))
    targets = 2 * np.eye(3)[_LABELS] - 1 / 3
    shared, own = _RNG.normal(size=(2, 2)), _RNG.normal(size=(2, 4, 3))

    def loss(shared, own):
        logits = offset + jax.numpy.einsum("vj,jnk->vnk", shared, terms) + _BASIS @ own
        misfit = -(_WEIGHTS[..., None] * targets * jax.nn.log_softmax(logits)).sum()
        return misfit + ((shared**2).sum() + (own**2).sum()) / 2

    value, gradients = jax.value_and_grad(loss, (0, 1))(shared, own)
    found = Regression(offset, terms, _BASIS, targets, _WEIGHTS).loss(shared, own)
    for one, expected in zip(found, (value, *gradients), strict=True):
        np.testing.assert_allclose(one, expected, rtol=1e-3, atol=1e-4)


def test_each_weighting_is_a_logistic_regression():
    nothing = np.zeros((1, 40, 3))
    own = Regression(nothing[0], nothing, _BASIS, np.eye(3)[_LABELS], _WEIGHTS).fit()[1]
    for found, weights in zip(own, _WEIGHTS, strict=True):
        expected = LogisticRegression(fit_intercept=False).fit(_BASIS, _LABELS, weights)
        np.testing.assert_allclose(found.T, expected.coef_, atol=0.01)
