"""A user's own function as a method."""

import jax
import jax.numpy as jnp
import optax
import pytest

import peerjax as pj
from peerjax.methods import Batch
from peerjax.methods.plain import PlainLoss


def textbook(logits, labels):
    return -(jax.nn.one_hot(labels, logits.shape[-1]) * jax.nn.log_softmax(logits)).sum(axis=-1)


@pytest.mark.parametrize(
    "loss",
    [
        textbook,
        lambda logits, labels: textbook(logits, labels).mean(),
        lambda logits, labels: optax.softmax_cross_entropy_with_integer_labels(logits, labels),
        lambda logits, labels: optax.sigmoid_binary_cross_entropy(logits, labels),
    ],
)
@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_loss_for_columns_of_logits_is_right_for_two_classes(loss, rows):
    logits, labels = jnp.linspace(-1.0, 2.0, rows), jnp.arange(rows) % 2
    found = PlainLoss(loss, {}).update((), logits, Batch(labels, None, 0, 1))[0]
    assert abs(found - pj.losses.logistic(logits, labels).mean()) < 1e-6


@pytest.mark.parametrize("name", ["logistic", "sigmoid", "expected_peer_loss", "peer_loss"])
def test_a_loss_that_knows_two_classes_keeps_their_single_logit(name):
    batch = Batch(jnp.arange(4) % 2, None, 0, 1, key=jax.random.key(0))
    assert not PlainLoss(getattr(pj.losses, name), {})._needs_columns(batch)
