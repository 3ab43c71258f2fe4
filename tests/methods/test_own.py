"""Users' own losses, methods and metrics, written as a textbook would, on two classes."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import peerjax as pj
from peerjax.methods import Batch, Method
from peerjax.methods.plain import PlainLoss
from tests.train.common import DATA

LOGITS, LABELS = jnp.linspace(-1.0, 2.0, 6), jnp.array([0, 1, 1, 0, 1, 0])
BATCH, EACH = Batch(LABELS, None, 0, 1), np.log1p(np.exp((1 - 2 * LABELS) * np.asarray(LOGITS)))


def textbook(logits, labels):
    return -(jax.nn.one_hot(labels, logits.shape[-1]) * jax.nn.log_softmax(logits)).sum(axis=-1)


def by_hand(z, y):
    chances = jnp.exp(z) / jnp.exp(z).sum(axis=-1, keepdims=True)
    return -jnp.log((jax.nn.one_hot(y, z.shape[-1]) * chances).sum(axis=-1))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (textbook, EACH.mean()),
        (by_hand, EACH.mean()),
        (lambda z, y: optax.softmax_cross_entropy_with_integer_labels(z, y), EACH.mean()),
        (lambda z, y: pj.losses.logistic(z, y) + textbook(z, y), 2 * EACH.mean()),
        (lambda z, y: -jax.lax.top_k(-textbook(z, y), 4)[0].mean(), np.sort(EACH)[:4].mean()),
        (lambda z, y: textbook(z, y) - textbook(z[::-1], y[::-1]) / 2, EACH.mean() / 2),
        (lambda z, y: optax.sigmoid_binary_cross_entropy(z, y), EACH.mean()),
        (lambda z, y: optax.sigmoid_binary_cross_entropy(z[:, 0], y), EACH.mean()),
        (lambda z, y: optax.sigmoid_binary_cross_entropy(z.squeeze(-1), y), EACH.mean()),
        (lambda z, y: pj.losses.logistic(z, y).mean() + z.mean(), EACH.mean() + 0.5),
        (lambda z, y, weights: weights * pj.losses.logistic(z, y), EACH.mean()),
    ],
)
def test_a_loss_gets_the_form_of_logits_that_it_was_written_for(loss, expected):
    assert float(PlainLoss(loss, {}).update((), LOGITS, BATCH)[0]) == pytest.approx(expected)


def test_so_do_a_method_and_the_metrics():
    @dataclasses.dataclass(frozen=True)
    class Textbook(Method):
        def update(self, state, logits, batch):
            return textbook(logits, batch.labels).mean(), state, {}

    metrics = {"hits": lambda z, y: z.argmax(axis=-1) == y, "signs": lambda z, y: (z > 0) == y}
    config = pj.train.Config(
        model=pj.train.MLP([8]), method=Textbook(), steps=100, records=1, metrics=metrics
    )
    found = pj.train.run(jax.random.key(0), DATA, pj.train.Settings(learning_rate=0.02), config)
    assert found.metrics["hits"][-1] == found.metrics["signs"][-1] > 0.9


def test_a_method_that_would_lose_its_settings_is_refused():
    class Smooth(Method):
        def __init__(self, amount=0.0):
            self.amount = amount

    with pytest.raises(TypeError, match="Smooth has an __init__ of its own"):
        pj.train.sweep(DATA, pj.train.Config(model=pj.train.MLP([8]), method=Smooth(0.9), steps=2))
