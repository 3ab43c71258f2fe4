"""One network trained on all devices and hosts, from a memory map, with checkpoints."""

import tempfile
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax

from experiments import Options
from peerjax import noise, train
from peerjax.figures import new_figure, save_figure
from peerjax.files import write_json

_FEATURES = 32
_BLOCK_ROWS = 4000


class Network(nn.Module):
    width: int

    @nn.compact
    def __call__(self, activations: jax.Array, train: bool) -> jax.Array:
        for _ in range(2):
            activations = nn.Dense(self.width, use_bias=False)(activations)
            activations = nn.BatchNorm(use_running_average=not train, momentum=0.9)(activations)
            activations = nn.Dropout(0.1, deterministic=not train)(nn.relu(activations))
        return nn.Dense(1)(activations)


def main(options: Options) -> None:
    blocks, width, steps = (1, 8, 12) if options.tiny else (100, 256, 1500)
    config = train.Config(
        model=Network(width),
        method="peer_loss",
        steps=steps,
        batch_size=512,
        records=2 if options.tiny else 20,
        alpha_schedule=optax.linear_schedule(0.0, 1.0, steps // 10),
    )
    settings = train.Settings(learning_rate=1 / (4 * width), noise=noise.binary(0.2, 0.4))
    with tempfile.TemporaryDirectory() as scratch:
        result = train.run_parallel(
            jax.random.key(0),
            _simulate(Path(scratch) / "features.npy", blocks),
            settings,
            config,
            checkpoint=options.out / "checkpoint",
            checkpoint_seconds=10,
        )
    if jax.process_index() == 0:
        _report(result.curves, options.out)


def _simulate(path: Path, blocks: int) -> train.Data:
    """Gaussian rows on disk, the same on every host, in two classes with a curved boundary."""
    random, shape = np.random.default_rng(0), (blocks * _BLOCK_ROWS, _FEATURES)
    features = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for block in np.split(features, blocks):
        block[:] = random.normal(size=block.shape)
    labels = features[:, 0] + features[:, 1] * features[:, 2] / 2 > 0
    return train.Data(features, labels, test_rows=np.arange(len(labels) // 20))


def _report(curves: train.Curves, out: Path) -> None:
    summary = {
        "accuracy": curves.accuracy[-1],
        "processes": jax.process_count(),
        "devices": jax.device_count(),
        "curves": curves._asdict(),
    }
    write_json(out / "summary.json", summary)
    figure, panels = new_figure(1, 2)
    titles = ("Peer loss on noisy labels", "Clean test accuracy")
    for panel, values, title in zip(panels, (curves.loss, curves.accuracy), titles, strict=True):
        panel.plot(curves.step, values)
        panel.set(xlabel="Training step", ylabel=title)
    save_figure(figure, out / "curves.png")
    print(
        f"Clean test accuracy {curves.accuracy[-1]:.3f} on simulated data, from "
        f"{jax.device_count()} device(s) in {jax.process_count()} process(es).\n"
        f"Wrote {out / 'summary.json'} and {out / 'curves.png'}"
    )
