"""Your own table and NNX model, with each method tuned on noisy validation rows.

peerjax example
peerjax study --config=experiments/configs/own_table.py --config.path=example.csv
"""

import jax
import pandas as pd
from flax import nnx
from ml_collections import ConfigDict

import peerjax as pj


def load(path: str, label: str) -> pj.train.Data:
    """The config's entries `path` and `label` arrive here, so flags can change them."""
    table = pd.read_csv(path)
    labels, _ = pd.factorize(table.pop(label), sort=True)
    numbers = table.select_dtypes("number")
    return pj.train.Data(((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy(), labels)


class Network(nnx.Module):
    """For another table, set `inputs` to its number of numeric features, and `classes` too."""

    def __init__(self, rngs: nnx.Rngs, inputs: int = 30, classes: int = 2) -> None:
        self.hidden = nnx.Linear(inputs, 32, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.output = nnx.Linear(32, classes, rngs=rngs)

    def __call__(self, features: jax.Array) -> jax.Array:
        return self.output(self.dropout(nnx.relu(self.hidden(features))))


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.data, config.path, config.label = load, "example.csv", "diagnosis"
    config.model = Network
    config.steps = 600
    config.methods = ["cross_entropy", "gce", "elr", "peer"]
    config.tune = {"learning_rate": [0.001, 0.005], "elr": {"strength": [1.0, 3.0]}}
    config.noise = {"as given": None, "more flips": (0.1, 0.3)}
    config.seeds = 4
    return config
