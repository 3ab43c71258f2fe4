import jax
import numpy as np
import pytest

from peerjax import train
from peerjax.train import Config, Settings, predict, run_parallel, sweep
from tests.train.common import DATA, FEATURES, pick

# NNX uses JAX's private names, so a new JAX can break it until Flax catches up.
nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)


class Network(nnx.Module):
    def __init__(self, rngs):
        self.hidden, self.output = nnx.Linear(4, 8, rngs=rngs), nnx.Linear(8, 1, rngs=rngs)
        self.norm = nnx.BatchNorm(8, momentum=0.8, rngs=rngs)
        self.dropout = nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, x):
        return self.output(self.dropout(self.norm(self.hidden(x))))


@pytest.mark.parametrize("form", ["class", "instance", "bridge"])
def test_an_nnx_model_trains_and_is_scored_in_evaluation_mode(form):
    model = {
        "class": Network,
        "instance": Network(nnx.Rngs(0)),
        "bridge": nnx.bridge.to_linen(Network),
    }[form]
    data, config = DATA._replace(features=FEATURES + 3), Config(model=model, steps=100, records=1)
    result = pick(sweep(data, config, seeds=1, learning_rate=0.03).result, 0)
    scores = predict(model, result, data.features)
    assert result.curves.accuracy[-1] == pytest.approx(((scores > 0) == DATA.labels)[:100].mean())
    assert result.curves.accuracy[-1] > 0.9
    # Neither dropout nor the batch's own statistics may touch a score.
    np.testing.assert_allclose(predict(model, result, data.features[5:6]), scores[5:6], atol=1e-4)
    if form != "bridge":
        module = train.to_nnx(model, result.variables)
        np.testing.assert_allclose(module(data.features)[:, 0], scores, atol=1e-4)


def test_an_nnx_module_trains_through_the_bridge():
    config = Config(model=nnx.bridge.to_linen(nnx.Linear, 4, 1), steps=100)
    assert sweep(DATA, config, seeds=1, learning_rate=0.05).result.curves.accuracy[0, -1] > 0.85


def test_an_nnx_module_with_dropout_learns():
    class Model(nnx.Module):
        def __init__(self, rngs):
            self.dropout, self.linear = nnx.Dropout(0.1, rngs=rngs), nnx.Linear(4, 1, rngs=rngs)

        def __call__(self, x, train):
            return self.linear(self.dropout(x, deterministic=not train))

    config = Config(model=nnx.bridge.to_linen(Model), steps=100)
    result = run_parallel(jax.random.key(0), DATA, Settings(learning_rate=0.05), config)
    assert result.curves.accuracy[-1] > 0.85


def test_frozen_batch_norm_keeps_its_statistics():
    def frozen(rngs):
        model = Network(rngs)
        model.norm = nnx.BatchNorm(8, use_running_average=True, rngs=rngs)
        return model

    result = sweep(DATA, Config(model=frozen, steps=20, check_collapse=False), seeds=1).result
    norm = train.to_nnx(frozen, pick(result.variables, 0)).norm
    assert (norm.mean[...] == 0).all() and (norm.var[...] == 1).all()
