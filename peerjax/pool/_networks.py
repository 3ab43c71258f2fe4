"""Neural members, cross-fitted by the trainer: peer loss and forward-corrected cross-entropy."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from peerjax.pool._blend import Family
from peerjax.pool._programs import traced
from peerjax.pool._sample import FOLDS, Sample
from peerjax.pool._scorers import Networks
from peerjax.train.runtime import placement

# Whether each member uses peer loss, and its L2 penalty on the summed loss.
_MEMBERS = ((True, 10.0), (True, 40.0), (False, 2.0), (False, 8.0))
# Tables are padded to these row counts and to a power of two of columns, to share compiled code.
# More than two classes get twice the steps.
_STEPS_BY_ROWS = {2**10: 200, 2**13: 400, 2**16: 1500, 2**18: 4000}
_FEWEST_COLUMNS = 32
# Hidden widths for two classes and for more.
_WIDTHS = (32, 32), (64, 64)
# Peer loss compares each row with two others.
_FEWEST_ROWS = 3
# The prior weight of a member with peer loss, and of one with forward correction.
_PEER_PRIOR, _CORRECTED_PRIOR = 0.4, 0.2
# This much uniform noise keeps the transition matrix invertible and every label possible.
_SOFTENING = 0.02
# The sigmoid loss drives probabilities to 0 and 1; scaling the logits down keeps their order.
_COOLING = 0.5
# A network whose outputs vary less has collapsed to a constant.
_LEAST_SPREAD = 1e-4
# Adam's first rate, for a short run of at most so many rows and for a longer one.
_RATES, _SHORT_ROWS = (0.02, 0.01), 2**13


def start_compiling(sample: Sample) -> Future[Callable[..., Any]]:
    """Prepares the networks' program on another thread, while the other members are fitted."""
    thread = ThreadPoolExecutor(1)
    program = thread.submit(_program, sample.classes, *_padded_shape(sample), _device_count())
    thread.shutdown(wait=False)
    return program


def fit_networks(
    program: Callable[..., Any], sample: Sample, transition: np.ndarray, rng: np.random.Generator
) -> list[Family]:
    """The peer-loss members and the others, given a first estimate of the noise."""
    rows, columns = len(sample.labels), sample.directions.shape[1]
    features = np.zeros(_padded_shape(sample), np.float32)
    features[:rows, :columns] = sample.features @ sample.directions
    weights = sample.weights * (sample.folds != np.arange(FOLDS)[:, None])
    if np.count_nonzero(weights, axis=1).min() < _FEWEST_ROWS:
        return []
    padding, devices = (0, len(features) - rows), _device_count()
    softened = (1 - _SOFTENING) * transition + _SOFTENING / sample.classes
    labels, weights = np.pad(sample.labels, padding), np.pad(weights, ((0, 0), padding))
    shared = features, labels.astype(np.int32), weights, softened.astype(np.float32)

    is_peer, penalty = np.array(_MEMBERS, np.float32).T
    keys = np.asarray(rng.integers(2**32, size=(len(_MEMBERS), FOLDS, 2)), np.uint32)
    # LeCun's uniform weights. Compiling JAX's generator would take longer than all the training.
    first_kernels = [
        np.float32(rng.uniform(-1, 1, (len(_MEMBERS), *shape)) * np.sqrt(3 / shape[1]))
        for shape in _kernel_shapes(sample.classes, features.shape[1])
    ]
    own = keys, first_kernels, is_peer, penalty / rows
    shared = placement.replicate(shared, devices)
    rounds = [
        program(*placement.scatter(jax.tree.map(operator.itemgetter(some), own), devices), *shared)
        for some in np.arange(len(_MEMBERS)).reshape(-1, devices)
    ]
    layers = [np.concatenate(np.concatenate(parts)) for parts in zip(*rounds, strict=True)]
    kernels, biases = layers[: len(layers) // 2], layers[len(layers) // 2 :]
    kernels[0] = sample.directions @ kernels[0][:, :columns]
    cooling = np.where(is_peer, _COOLING, 1).repeat(FOLDS).astype(np.float32)
    kernels[-1], biases[-1] = kernels[-1] * cooling[:, None, None], biases[-1] * cooling[:, None]
    everything = Networks(kernels, biases, np.ones(len(cooling)), np.zeros(1))
    return [_family(everything, sample, peer) for peer in (True, False)]


def _family(networks: Networks, sample: Sample, peer: bool) -> Family:
    """Standardises each fold's network, so that the folds' held-out scores are comparable."""
    members = [index for index, (is_peer, _) in enumerate(_MEMBERS) if is_peer == peer]
    runs = (FOLDS * np.array(members)[:, None] + np.arange(FOLDS)).ravel()
    scores = np.zeros((len(members), *sample.targets().shape), np.float32)
    means, gains = np.zeros((len(runs), scores.shape[2])), np.zeros(len(runs))
    for place, run in enumerate(runs):
        output = _only(networks, np.array([run])).outputs(sample.features)[0]
        spread = np.sqrt(output.var(axis=0).mean())
        if spread > _LEAST_SPREAD:  # False for NaN too, where it diverged.
            means[place], gains[place] = output.mean(axis=0), 1 / spread
            held = sample.folds == place % FOLDS
            scores[place // FOLDS, held] = (output[held] - means[place]) / spread

    def build(coefficients: np.ndarray) -> Networks:
        shares = np.repeat(coefficients, FOLDS) * gains / FOLDS
        used = _only(networks, runs[shares != 0])
        return dataclasses.replace(used, gains=shares[shares != 0], offset=-shares @ means)

    kind = "peer-loss network" if peer else "corrected network"
    prior = _PEER_PRIOR if peer else _CORRECTED_PRIOR
    priors = {f"{kind}, penalty {_MEMBERS[i][1]:g}": prior for i in members}
    return Family(priors, scores, build, False)


def _only(networks: Networks, runs: np.ndarray) -> Networks:
    kernels, biases = (
        [layer[runs] for layer in part] for part in (networks.kernels, networks.biases)
    )
    return Networks(kernels, biases, networks.gains[runs], networks.offset)


def _padded_shape(sample: Sample) -> tuple[int, int]:
    size = min(size for size in _STEPS_BY_ROWS if size >= len(sample.labels))
    return size, max(_FEWEST_COLUMNS, 1 << (sample.directions.shape[1] - 1).bit_length())


def _kernel_shapes(classes: int, width: int) -> list[tuple[int, int, int]]:
    """Each layer's `[folds, inputs, outputs]`."""
    sizes = width, *_WIDTHS[classes > 2], classes if classes > 2 else 1
    return [(FOLDS, *pair) for pair in itertools.pairwise(sizes)]


def _device_count() -> int:
    """Each device trains whole members, and equally many."""
    most = min(jax.local_device_count(), len(_MEMBERS))
    return max(count for count in range(1, most + 1) if len(_MEMBERS) % count == 0)


@functools.cache
def _program(classes: int, size: int, width: int, devices: int) -> Callable[..., Any]:
    """Trains one member on each device. Its first four arguments have an axis over those."""

    def make() -> Callable[..., Any]:
        # A program that is already traced needs neither Flax nor optax.
        from peerjax.pool._network_training import member_trainer

        steps = _STEPS_BY_ROWS[size] * (1 if classes == 2 else 2)
        return member_trainer(_WIDTHS[classes > 2], classes, steps, _RATES[size > _SHORT_ROWS])

    kernels = [np.zeros(shape, np.float32) for shape in _kernel_shapes(classes, width)]
    own = np.zeros((FOLDS, 2), np.uint32), kernels, np.float32(0), np.float32(0)
    shared = (
        jax.ShapeDtypeStruct((size, width), np.float32),
        jax.ShapeDtypeStruct((size,), np.int32),
        jax.ShapeDtypeStruct((FOLDS, size), np.float32),
        jax.ShapeDtypeStruct((classes, classes), np.float32),
    )
    call = traced("networks", make, (*placement.shapes(own), *shared))
    axes = (0,) * len(own) + (None,) * len(shared)
    mapped = jax.pmap(call, placement.AXIS, in_axes=axes, devices=jax.local_devices()[:devices])
    lowered = mapped.lower(*placement.shapes(own, (devices,)), *shared)
    return lowered.compile(placement.compiler_options(devices, brief=size == min(_STEPS_BY_ROWS)))
