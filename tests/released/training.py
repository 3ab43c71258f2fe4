"""Jobs written against release 0.1.0, whose outputs and folders are kept beside this file.

`python tests/released/training.py FOLDER` writes them again. Run it only with that release.
"""

import contextlib
import functools
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import flax.linen as nn
import jax
import numpy as np
import optax

import peerjax as pj
from peerjax import losses, train

_RANDOM = np.random.RandomState(0)
FEATURES = _RANDOM.normal(size=(120, 4)).astype(np.float32)
LOGITS = _RANDOM.normal(size=(12, 40)).astype(np.float32)
WEIGHTS = _RANDOM.uniform(size=120).astype(np.float32) * (np.arange(120) % 5 > 0)
TRUTH = _RANDOM.uniform(size=2000) < 0.4
SCORES = _RANDOM.normal(3.0 * TRUTH)
NOISY = TRUTH ^ (_RANDOM.uniform(size=2000) < np.where(TRUTH, 0.3, 0.1))
DATA = train.Data(FEATURES, (FEATURES[:, 0] > 0).astype(int), test_rows=np.arange(30))
CONFIG = train.Config(model=train.MLP((4,)), steps=30, batch_size=16, records=3)


class Regularised(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train)(nn.Dense(4, use_bias=False)(x))
        return nn.Dense(3)(nn.Dropout(0.2, deterministic=not train)(nn.relu(x)))


def sweep(config=CONFIG, seeds=2, **options):
    grid = {"noise": (0.1, 0.3), "alpha": [0.0, 1.0], "learning_rate": 0.02}
    return train.sweep(DATA, config, seeds=seeds, **grid, **options).result


def parallel(**options):
    settings = train.Settings(learning_rate=0.02, noise=np.array([[0.9, 0.1], [0.3, 0.7]]))
    return train.run_parallel(jax.random.key(0), DATA, settings, CONFIG, **options)


def _own_loss(logits, labels, weights, transition, share):
    base = functools.partial(losses.backward_corrected, transition=transition, base=losses.sigmoid)
    peer = losses.expected_peer_loss(logits, labels, base=base, weights=weights)
    return share * peer + losses.forward_corrected(logits, labels, transition)


def many():
    data = train.Data(FEATURES, FEATURES[:, :3].argmax(1), np.stack([WEIGHTS, WEIGHTS[::-1]]))
    arguments = {
        "share": np.array([0.5, 2]),
        "transition": np.tile(np.eye(3) * 0.7 + 0.1, (2, 1, 1)),
    }
    settings = train.Settings(l2=0.01, split=np.arange(2), loss_args=arguments)
    optimizer = optax.adam(optax.cosine_decay_schedule(0.02, 30))
    config = train.Config(model=Regularised(), loss=_own_loss, optimizer=optimizer, steps=30)
    return train.run_many(np.array([[1, 2], [3, 4]], np.uint32), data, settings, config)


@jax.jit
def loss_values():
    found, key = {}, jax.random.key(0)
    for classes, logits in ((2, LOGITS[:, 0]), (3, LOGITS[:, :3]), (40, LOGITS)):
        labels, matrix = np.arange(12) * 7 % classes, pj.noise.pair(classes, 0.2)
        names = ("logistic", "squared", "hinge", "sigmoid", "generalized_cross_entropy", "dmi")
        functions = {name: getattr(losses, name) for name in names} | {
            "forward": functools.partial(losses.forward_corrected, transition=matrix),
            "backward": functools.partial(losses.backward_corrected, transition=matrix),
            "peer": functools.partial(losses.peer_loss, key, alpha=0.5),
            "expected": functools.partial(losses.expected_peer_loss, weights=WEIGHTS[:12]),
        }
        for name, function in functions.items():
            values, pull = jax.vjp(functools.partial(function, labels=labels), logits)
            found[f"{name} {classes}"] = values, pull(values * 0 + 1)[0][:4]
        found[f"flips {classes}"] = pj.flip_labels(key, labels, pj.noise.symmetric(classes, 0.5))
    return found


def estimates():
    kappa = pj.estimate_kappa(SCORES[~NOISY], SCORES[NOISY])
    return tuple(pj.estimate_noise(SCORES, NOISY))[:10], tuple(kappa)[:4]


def numbers(output):
    """The released fields of an output, as one vector."""
    output = tuple(output) if isinstance(output, train.Result) else output
    return np.concatenate([np.ravel(leaf).astype(float) for leaf in jax.tree.leaves(output)])


OUTPUTS = {one.__name__: one for one in (sweep, parallel, many, loss_values, estimates)}


def _stopping(owner, name, calls):
    original, count = getattr(owner, name), iter(range(calls - 1))

    def call_then_stop(*arguments):
        result = original(*arguments)
        if next(count, None) is None:
            raise KeyboardInterrupt
        return result

    return mock.patch.object(owner, name, call_then_stop)


def _freeze(out):
    from experiments import Options, table2

    pj.configure(cpu_devices=4, cache=False)
    np.savez_compressed(out / "training.npz", **{k: numbers(v()) for k, v in OUTPUTS.items()})
    folder = Path(tempfile.mkdtemp())
    for job in (sweep, parallel):
        job(checkpoint=folder / f"{job.__name__}-finished")
        with _stopping(train._checkpoint.Store, "save", 2), contextlib.suppress(KeyboardInterrupt):
            job(checkpoint=folder / f"{job.__name__}-interrupted", checkpoint_seconds=0)
    table2.main(Options(folder / "table2", tiny=True))
    (folder / "table2/results.csv").rename(folder / "table2-results.csv")
    # What a kill before the last unit leaves.
    max((folder / "table2/units").iterdir(), key=lambda path: path.stat().st_mtime).unlink()
    for name in ("table2.md", "choices.csv", "summary.json"):
        (folder / "table2" / name).unlink()
    shutil.make_archive(out / "training", "zip", folder)


if __name__ == "__main__":
    _freeze(Path(sys.argv[1]))
