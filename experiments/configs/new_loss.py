"""A new loss with its own swept setting, against three baselines."""

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict
from sklearn.datasets import load_digits

import peerjax as pj


def capped_loss(logits: jax.Array, labels: jax.Array, cap: float = 2.0) -> jax.Array:
    """Cross-entropy that flattens out above `cap`."""
    return cap * jnp.tanh(pj.losses.logistic(logits, labels) / cap)


def get_config() -> ConfigDict:
    features, labels = load_digits(return_X_y=True)
    config = ConfigDict()
    config.data = pj.train.Data(features / 16, labels)
    config.model = pj.train.MLP((64,), classes=10)
    config.epochs = 60
    config.learning_rate = 0.005
    config.methods = ["cross_entropy", "gce", "peer", capped_loss]
    config.settings = {"cap": [1.0, 2.0, 4.0]}
    config.noise = {"pair": pj.noise.pair(10, 0.3), "instance": pj.noise.instance_dependent(0.3)}
    config.seeds = 3
    return config
