"""A minute's work that shows whether the default device computes what the CPU does."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from peerjax import kappa, noise, train

# Training amplifies rounding, and the estimators' traced code works in float32.
_ALLOWED_IN_TRAINING, _ALLOWED_IN_ESTIMATES = 0.02, 0.005
_ROWS, _TEST_ROWS, _COLUMNS, _CLASSES = 2000, 500, 20, 4
_CPU_RUNS, _ACCELERATOR_RUNS, _TIMED_STEPS = 16, 1024, 1000
_CONFIG = {"model": train.MLP((16, 16), _CLASSES), "method": "peer", "check_collapse": False}


class Check(NamedTuple):
    name: str
    difference: float
    allowed: float

    @property
    def passed(self) -> bool:
        return bool(self.difference <= self.allowed)


def compare_with_cpu() -> Iterator[Check]:
    """Sets compiled code on the default devices against single runs and NumPy on the CPU."""
    try:
        cpu = jax.local_devices(backend="cpu")[0]
    except RuntimeError as error:
        raise ValueError("JAX has no CPU device to compare with; unset JAX_PLATFORMS.") from error
    data, flips = _data(), np.asarray(noise.pair(_CLASSES, 0.3))
    config = train.Config(**_CONFIG, steps=60, records=3)  # type: ignore[arg-type]
    with jax.default_matmul_precision("highest"):
        found = train.sweep(data, config, seeds=2, noise=flips, learning_rate=0.01, progress=False)
        with jax.default_device(cpu):
            settings = train.Settings(noise=flips, learning_rate=0.01)
            alone = jax.jit(lambda key: train.run(key, data, settings, config).curves)
            expected = jax.tree.map(
                lambda *runs: np.stack(runs), *(alone(jax.random.key(seed)) for seed in range(2))
            )
    difference = _difference(found.result.curves, expected)
    yield Check("a sweep's loss and accuracy", difference, _ALLOWED_IN_TRAINING)

    rng = np.random.default_rng(0)
    truth = rng.random(_ROWS) < 0.5
    scores, labels = rng.normal(4.0 * truth), truth ^ (rng.random(_ROWS) < 0.1 + 0.2 * truth)

    def estimates(scores: Any, labels: Any, mixture: Any, component: Any) -> Any:
        rates, share = (
            kappa.estimate_noise(scores, labels),
            kappa.estimate_kappa(mixture, component),
        )
        return rates.e0, rates.e1, rates.e0_upper, rates.e1_upper, share.kappa, share.upper

    arguments = scores, labels, scores[~labels], scores[labels]
    compiled = jax.jit(estimates)(*arguments)
    with jax.default_device(cpu):
        difference = _difference(compiled, estimates(*arguments))
    yield Check("flip rates, kappa and their bounds", difference, _ALLOWED_IN_ESTIMATES)


def steps_per_second() -> tuple[int, float]:
    """The number of runs in a timed sweep, and their optimiser steps a second once compiled."""
    runs = _CPU_RUNS if jax.default_backend() == "cpu" else _ACCELERATOR_RUNS
    data, flips = _data(), noise.pair(_CLASSES, 0.3)
    for steps in (1, _TIMED_STEPS):
        config = train.Config(**_CONFIG, steps=steps, records=1)  # type: ignore[arg-type]
        began = time.perf_counter()
        train.sweep(data, config, seeds=runs, noise=flips, progress=False)
    return runs, runs * _TIMED_STEPS / (time.perf_counter() - began)


def _data() -> train.Data:
    features = np.random.default_rng(0).normal(size=(_ROWS, _COLUMNS)).astype(np.float32)
    return train.Data(
        features, features[:, :_CLASSES].argmax(axis=1), test_rows=np.arange(_TEST_ROWS)
    )


def _difference(found: Any, expected: Any) -> float:
    """NaN if any value is."""
    pairs = zip(*map(jax.tree.leaves, jax.device_get((found, expected))), strict=True)
    return float(np.max([np.abs(one - other).max() for one, other in pairs]))
