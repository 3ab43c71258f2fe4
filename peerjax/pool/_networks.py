"""Neural members, cross-fitted as one sweep: peer loss and forward-corrected cross-entropy."""

import dataclasses
import functools

import jax
import numpy as np
import optax

from peerjax import losses, train
from peerjax.pool._blend import Family
from peerjax.pool._sample import FOLDS, Sample
from peerjax.pool._scorers import Networks

# Whether each member uses peer loss, and its L2 penalty on the summed loss.
_MEMBERS = ((True, 10.0), (True, 40.0), (False, 2.0), (False, 8.0))
# Tables are padded to these row counts and to a power of two of columns, to share compiled code.
_STEPS_BY_ROWS = {2**10: 200, 2**13: 400, 2**16: 1500, 2**18: 4000}
_FEWEST_COLUMNS = 32
# The prior weight of a member with peer loss, and of one with forward correction.
_PEER_PRIOR, _CORRECTED_PRIOR = 0.4, 0.2
# This much uniform noise keeps the transition matrix invertible and every label possible.
_SOFTENING = 0.02
# The sigmoid loss drives probabilities to 0 and 1; scaling the logits down keeps their order.
_COOLING = 0.5
# A network whose outputs vary less has collapsed to a constant.
_LEAST_SPREAD = 1e-4
# Hidden widths for two classes and for more, which also get twice the steps.
_WIDTHS = (32, 32), (64, 64)
# Adam's first rate, for a short run of at most so many rows and for a longer one.
_RATES, _SHORT_ROWS = (0.02, 0.01), 2**13


def fit_networks(sample: Sample, transition: np.ndarray, rng: np.random.Generator) -> list[Family]:
    """The peer-loss members and the others, given a first estimate of the noise."""
    rows, columns = len(sample.labels), sample.directions.shape[1]
    size = min(size for size in _STEPS_BY_ROWS if size >= rows)
    features = np.zeros((size, max(_FEWEST_COLUMNS, 1 << (columns - 1).bit_length())), np.float32)
    features[:rows, :columns] = sample.features @ sample.directions
    weights = sample.weights * (sample.folds != np.arange(FOLDS)[:, None])
    if np.count_nonzero(weights, axis=1).min() < 3:
        return []
    padding = (0, size - rows)
    data = train.Data(features, np.pad(sample.labels, padding), np.pad(weights, ((0, 0), padding)))

    is_peer, penalty = np.repeat(_MEMBERS, FOLDS, axis=0).T
    softened = (1 - _SOFTENING) * transition + _SOFTENING / sample.classes
    settings = train.Settings(
        l2=penalty / rows,
        split=np.arange(len(penalty)) % FOLDS,
        loss_args={"is_peer": is_peer, "transition": np.tile(softened, (len(penalty), 1, 1))},
    )
    keys = np.asarray(rng.integers(2**32, size=(len(penalty), 2)), np.uint32)
    config = _config(sample.classes, size)
    result = train.run_many(jax.numpy.asarray(keys), data, settings, config, progress=False)

    layers = [result.variables["params"][f"Dense_{depth}"] for depth in range(3)]
    kernels, biases = ([layer[name] for layer in layers] for name in ("kernel", "bias"))
    kernels[0] = sample.directions @ kernels[0][:, :columns]
    cooling = np.where(is_peer, _COOLING, 1).astype(np.float32)
    kernels[-1], biases[-1] = kernels[-1] * cooling[:, None, None], biases[-1] * cooling[:, None]
    everything = Networks(kernels, biases, np.ones(len(penalty)), np.zeros(1))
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


def _loss(
    logits: jax.Array,
    labels: jax.Array,
    weights: jax.Array,
    transition: jax.Array,
    is_peer: jax.Array,
) -> jax.Array:
    """Peer loss needs no rates for two classes. With more, pair flips bias it, so it corrects."""
    base = losses.sigmoid
    if logits.ndim == 2:
        base = functools.partial(losses.backward_corrected, transition=transition, base=base)
    peer = losses.expected_peer_loss(logits, labels, base=base, weights=weights)
    corrected = losses.forward_corrected(logits, labels, transition) * weights / weights.mean()
    # The factor matches the two losses' slopes at a zero score, so one L2 scale suits both.
    return jax.numpy.where(is_peer, 4 * peer, corrected)


@functools.cache
def _config(classes: int, size: int) -> train.Config:
    steps = _STEPS_BY_ROWS[size] * (1 if classes == 2 else 2)
    return train.Config(
        model=train.MLP(_WIDTHS[classes > 2], classes),
        loss=_loss,
        optimizer=optax.adam(optax.cosine_decay_schedule(_RATES[size > _SHORT_ROWS], steps)),
        steps=steps,
        records=1,
        check_collapse=False,
    )
