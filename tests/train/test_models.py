"""Models and optimisers as their own libraries document them."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from peerjax import methods
from peerjax.train import MLP, Config, Data, Settings, Stream, predict, run_parallel, sweep
from peerjax.train._models import switches
from tests.train.common import DATA, FEATURES, assert_close, pick


@pytest.mark.parametrize(
    "layers",
    [
        [nn.Dense(8), nn.relu, nn.Dense(2)],
        [nn.Dense(8, param_dtype=jnp.bfloat16), nn.relu, nn.Dense(1, param_dtype=jnp.bfloat16)],
    ],
)
def test_a_sequential_model_trains_and_keeps_its_types(layers):
    config = Config(model=nn.Sequential(layers), steps=150, records=1)
    result = pick(sweep(DATA, config, seeds=1, learning_rate=0.03, l2=1e-4).result, 0)
    assert result.curves.accuracy[-1] > 0.9
    assert {leaf.dtype for leaf in jax.tree.leaves(result.variables)} == {
        np.dtype(layers[0].param_dtype)
    }
    by_variables = predict(config.model, result.variables, FEATURES)
    np.testing.assert_array_equal(by_variables, predict(config.model, result, FEATURES))


@pytest.mark.parametrize("last", [nn.softmax, nn.sigmoid])
def test_chances_are_refused(last):
    with pytest.raises(ValueError, match="must return logits"):
        sweep(DATA, Config(model=nn.Sequential([nn.Dense(2), last])))


def test_log_chances_are_logits():
    config = Config(model=nn.Sequential([nn.Dense(2), nn.log_softmax]), steps=100, records=1)
    assert sweep(DATA, config, seeds=1, learning_rate=0.05).result.curves.accuracy[0, -1] > 0.9


@pytest.mark.parametrize("ready", [False, True])
def test_multi_steps_gives_what_a_larger_batch_does(ready):
    def accumulating(rate):
        return optax.MultiSteps(optax.sgd(rate), 2)

    def trained(optimizer, steps, batch_size):
        sizes = {"steps": steps, "batch_size": batch_size, "records": 1}
        config = Config(model=MLP(()), method="cross_entropy", optimizer=optimizer, **sizes)
        return sweep(DATA, config, seeds=1, learning_rate=0.5 if callable(optimizer) else None)

    halves = trained(accumulating(0.5) if ready else accumulating, 20, 16)
    assert_close(halves.result.variables, trained(optax.sgd, 10, 32).result.variables)


def test_the_result_is_the_running_mean_of_the_weights():
    @dataclasses.dataclass(frozen=True)
    class Rising(methods.Method):
        averaging = 0.1

        def update(self, state, logits, batch):
            return -logits.mean(), state, {}

    data = Data(np.zeros((30, 1)), np.arange(30) % 2)
    config = Config(model=MLP(()), method=Rising(), optimizer=optax.sgd(1.0), check_collapse=False)
    bias = sweep(data, config, seeds=1).result.variables["params"]["Dense_0"]["bias"]
    # The bias is the number of steps, so its mean lags by the mean age: a tenth of 1,000.
    assert bias.item() == pytest.approx(900, abs=1)


def test_predicting_only_the_majority_is_a_collapse():
    data = Data(np.zeros((300, 1)), np.arange(300) % 10 == 0)
    config = Config(model=MLP(()), method="cross_entropy", steps=50)
    with pytest.warns(UserWarning, match="one class is always predicted"):
        assert sweep(data, config, seeds=1, learning_rate=0.1).result.collapsed[0]


def test_a_stream_of_one_class_is_refused_but_one_such_batch_is_not():
    config, ones = Config(model=MLP(()), steps=3, batch_size=8), (FEATURES[:8], np.ones(8, int))
    with pytest.raises(ValueError, match="first 3 batches all have the label 1"):
        run_parallel(jax.random.key(0), Stream([ones] * 3), Settings(), config)
    mixed = Stream([ones, ones, (FEATURES[:8], np.arange(8) % 2)])
    assert not run_parallel(jax.random.key(0), mixed, Settings(), config).diverged


def test_a_model_is_told_its_mode_by_any_usual_name():
    def call(x, train=False, is_training=False, deterministic=True, scale=1.0): ...

    told = {"train": True, "is_training": True, "deterministic": False}
    assert switches(call, training=True) == told
