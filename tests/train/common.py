"""What the tests of training share, including those that run in processes of their own."""

import flax.linen as nn
import jax
import numpy as np
import pytest

from peerjax.train import MLP, Config, Data, Settings, rounds

FEATURES = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
DATA = Data(FEATURES, (FEATURES[:, 0] > 0).astype(int), test_rows=np.arange(100))
CONFIG = Config(model=MLP([8]), method="peer_loss", steps=62, batch_size=32, records=4)
GRID = {"seeds": 3, "noise": [(0.1, 0.3)], "alpha": [-0.5, 0.0, 1.0], "learning_rate": 0.02}
SETTINGS = Settings(alpha=1.0, learning_rate=0.02, noise=np.array([[0.9, 0.1], [0.3, 0.7]]))

# The condition is a string so that importing this module does not start JAX.
four_devices = pytest.mark.skipif(
    "__import__('jax').device_count() != 4", reason="needs the four CPU devices"
)


class Regularised(nn.Module):
    dropout: float = 0.2

    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.8)(nn.Dense(16)(x))
        return nn.Dense(3)(nn.Dropout(self.dropout, deterministic=not train)(nn.relu(x)))


def assert_close(left, right, atol=2e-4):
    jax.tree.map(lambda one, other: np.testing.assert_allclose(one, other, atol=atol), left, right)


def assert_same(left, right):
    jax.tree.map(np.testing.assert_array_equal, left, right)


def pick(tree, index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


def trained_runs(monkeypatch):
    """A list that gains the number of runs of each job that is trained from now on."""
    counts, train = [], rounds.train

    def counted(job, *options, **named):
        counts.append(len(job.keys))
        return train(job, *options, **named)

    monkeypatch.setattr(rounds, "train", counted)
    return counts
