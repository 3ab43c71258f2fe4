"""Lowers for accelerators that are absent. `jax.export` refuses a callback to the host."""

import jax
import numpy as np
import pytest

import peerjax as pj
from peerjax import kappa, methods, train
from tests.losses.test_forms import LABELS, LOGITS, MASK, values
from tests.train.common import DATA, FEATURES


def assert_lowers(function, *arguments):
    exported = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments)
    assert exported.platforms == ("cuda", "tpu") and "callback" not in exported.mlir_module()


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, *methods.NAMES])
def test_the_trainer(method, monkeypatch):
    monkeypatch.setattr("peerjax.train._mlp.on_cpu", lambda: False)
    classes = 2 if method == "nnpu" else 3
    labels = FEATURES[:, :classes].argmax(axis=1)
    data = DATA._replace(labels=labels, validation_rows=np.arange(100, 120))
    config = train.Config(
        model=train.MLP((4,), classes), method=method, epochs=2, check_collapse=not method
    )
    settings = train.Settings(noise=np.eye(classes) if method else pj.noise.instance_dependent(0.2))
    assert_lowers(lambda seed: train.run(jax.random.key(seed), data, settings, config).curves, 0)


def test_the_losses():
    assert_lowers(jax.grad(lambda logits: values(logits, LABELS, MASK).sum()), LOGITS)


def test_the_estimators():
    def estimates(scores, labels):
        key, first, second = jax.random.key(0), scores[:150], scores[150:]
        found = kappa.estimate_noise(scores, labels, key=key)
        return jax.tree.leaves(
            (
                found,
                kappa.estimate_kappa(first, second),
                kappa.estimate_kappa(first, second, method="bbe"),
                kappa.estimate_transition(scores, labels),
                kappa.search_kappa(first, second, kappa.families.intervals()),
                kappa.neyman_pearson_threshold(
                    scores, labels, found.e0, found.e1, level=0.1, conservative=True
                ),
            )
        )

    assert_lowers(estimates, FEATURES[:, 0], DATA.labels)
