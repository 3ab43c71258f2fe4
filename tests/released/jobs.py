"""The jobs whose folders the releases stored. `config` holds further fields of `Config`."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

import peerjax as pj
from peerjax import train

FEATURES = np.random.RandomState(0).normal(size=(120, 4)).astype(np.float32)
DATA = train.Data(FEATURES, (FEATURES[:, 0] > 0).astype(int), test_rows=np.arange(30))
SMALL = {"model": train.MLP((4,)), "steps": 30, "batch_size": 16, "records": 3}
FLIPS = np.array([[0.9, 0.1], [0.3, 0.7]])


def sweep(config, seeds=2, **options):
    grid = {"noise": (0.1, 0.3), "alpha": [0.0, 1.0], "learning_rate": 0.02}
    return train.sweep(DATA, train.Config(**SMALL | config), seeds=seeds, **grid, **options).result


def parallel(config, **options):
    settings, config = (
        train.Settings(learning_rate=0.02, noise=FLIPS),
        train.Config(**SMALL | config),
    )
    return train.run_parallel(jax.random.key(0), DATA, settings, config, **options)


def stream(config, **options):
    def batches(first):
        for step in itertools.count(first):
            rows = np.random.RandomState(step).randint(30, 120, 16)
            yield FEATURES[rows], DATA.labels[rows]

    data = train.Stream(batches, test=(FEATURES[:30], DATA.labels[:30]))
    settings, config = train.Settings(learning_rate=0.02), train.Config(**SMALL | config)
    return train.run_parallel(jax.random.key(0), data, settings, config, **options)


def validated(config, **options):
    """A method with state, epochs, a noise model, validation rows and measurements."""
    data = DATA._replace(validation_rows=np.arange(30, 50))
    measures = {"metrics": {"test/hinge": pj.losses.hinge}, "history": {"own": pj.losses.logistic}}
    config = train.Config(**SMALL | measures | {"epochs": 6} | config)
    grid = {"noise": pj.noise.instance_dependent(0.2), "loss_args": {"strength": [1.0, 3.0]}}
    return train.sweep(data, config, seeds=2, learning_rate=0.02, **grid, **options).result


def capped(logits, labels, cap=2.0):
    return cap * jnp.tanh(pj.losses.logistic(logits, labels) / cap)


def study(**options):
    plan = {
        "methods": ["cross_entropy", "peer", capped, "elr"],
        "noise": {"flips": (0.1, 0.3), "by row": pj.noise.instance_dependent(0.2)},
        "settings": {"cap": [1.0, 2.0]},
        "tune": {"learning_rate": [0.01, 0.05]},
        "seeds": 2,
    }
    return pj.study.run(train.Data(*DATA[:2]), train.Config(**SMALL), **plan | options)


def numbers(result):
    """What every release's result holds, as one vector."""
    parts = result.variables, result.curves, result.diverged, result.noisy_labels
    return np.concatenate([np.ravel(leaf).astype(float) for leaf in jax.tree.leaves(parts)])
