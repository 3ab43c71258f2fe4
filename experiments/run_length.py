"""The default method in short and long runs on ten tables, and what each of its parts adds."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from experiments import Options
from experiments._data import chosen_datasets, load_table, standardised, synthetic_table
from experiments._results import markdown, write_csv
from peerjax import losses, methods, noise, study
from peerjax.datasets import uci
from peerjax.files import write_text
from peerjax.study import protocol
from peerjax.train import MLP, Config, Data

_HALVES = {
    "developed on": ("optdigits", "music_genre", "htru2", "diabetes", "splice"),
    "held out": ("ag_news", "nhanes_diabetes", "image", "waveform", "german"),
}
_SEEDS, _EPOCHS, _HIDDEN, _LEARNING_RATE = 5, (20, 200), (128, 128), 0.003
# Few enough training rows for that network to memorise.
_TRAINING_ROWS, _TRAINING_SHARE, _TEST_ROWS = 1200, 0.7, 3000
_BASELINE = "cross_entropy"


class _LastWeights(methods.Peer):
    averaging = 0.0


class _Unbalanced(methods.Peer):
    def balance(self, counts: jax.Array) -> jax.Array:
        return jnp.ones(len(counts))


class _RampByShare(methods.Peer):
    def ramp(self, state: Any, batch: methods.Batch) -> jax.Array:
        return super().ramp(state._replace(peer_score=0.0), batch._replace(epoch=0.0))


class _AsOnAStream(methods.Peer):
    def update(self, state: Any, logits: jax.Array, batch: methods.Batch) -> Any:
        return super().update(state, logits, batch._replace(rows=None, epoch=None))


class _AveragedEntropy(methods.Method):
    averaging = methods.Peer.averaging

    def update(self, state: Any, logits: jax.Array, batch: methods.Batch) -> Any:
        return batch.mean(losses.logistic(logits, batch.labels)), state, {}


class _AveragedELR(methods.ELR):
    averaging = methods.Peer.averaging


_METHODS = {
    _BASELINE: _BASELINE,
    "elr": "elr",
    "peer": "peer",
    "peer_loss": "peer_loss",
    "elr at strength 1": methods.ELR(strength=1.0),
    "cross_entropy with the mean of the weights": _AveragedEntropy(),
    "elr with the mean of the weights": _AveragedELR(),
    "peer as on a stream": _AsOnAStream(),
    "peer without the peer term": methods.Peer(alpha=0.0),
    "peer without the corrected target": methods.Peer(trust=0.0),
    "peer without the balance": _Unbalanced(),
    "peer without the early ramp": _RampByShare(),
    "peer without the mean of the weights": _LastWeights(),
}


def main(options: Options) -> None:
    half_of = {name: half for half, names in _HALVES.items() for name in names}
    names = chosen_datasets(options, list(half_of), ["optdigits"] if options.tiny else None)
    seeds = range(options.seeds or _SEEDS)
    tables = {name: _data(name, seeds, options) for name in names}
    found = {}
    for name, data in tables.items():
        classes = int(data.labels.max()) + 1
        found[name] = study.run(
            data,
            Config(model=MLP(_HIDDEN, classes), records=1, check_collapse=False),
            methods=list(_METHODS)[:3] if options.tiny else _METHODS,
            noise=_flips(classes),
            seeds=list(seeds),
            settings={
                "learning_rate": _LEARNING_RATE,
                "epochs": [1, 2] if options.tiny else _EPOCHS,
            },
            validation=0,
            out=options.out / name,
        ).table.assign(dataset=name, half=half_of[name])
    columns = ["half", "dataset", "noise", "epochs", "method", "seed", "accuracy"]
    runs = pd.concat(found.values())[columns]
    write_csv(options.out / "results.csv", runs)
    page = f"{_means(runs)}\n{_cells(runs)}"
    write_text(options.out / "summary.md", page)
    print(f"{page}\nWrote summary.md and results.csv in {options.out}")


def _data(name: str, seeds: range, options: Options) -> Data:
    if name in uci.NAMES and not options.tiny:
        features, labels = uci.load(name, options.data_dir)
    else:
        table = synthetic_table(classes=3) if options.tiny else load_table(name, options.data_dir)
        labels = np.unique(table["label"], return_inverse=True)[1]
        features = table.drop(columns=["id", "label", "noisy_label"], errors="ignore")
    rows = np.arange(len(labels))
    sizes = [min(_TRAINING_ROWS, round(_TRAINING_SHARE * len(rows))), _TEST_ROWS]
    splits = [protocol.partition(protocol.generator(name, seed), rows, sizes) for seed in seeds]
    trained = np.stack([np.isin(rows, split[0]) for split in splits])
    return Data(standardised(features), labels, trained, np.stack([split[1] for split in splits]))


def _flips(classes: int) -> dict[str, Any]:
    return {
        "none": None,
        "uniform": noise.symmetric(classes, 0.3 if classes == 2 else 0.4),
        "pair": noise.binary(0.15, 0.3) if classes == 2 else noise.pair(classes, 0.3),
        "by row": noise.instance_dependent(0.3),
    }


def _means(runs: pd.DataFrame) -> str:
    """Each method's mean by half and length, and its worst cell against cross-entropy."""
    cells = runs.pivot_table(
        "accuracy", ["half", "epochs", "dataset", "noise"], "method", sort=False
    )
    means = cells.groupby(["half", "epochs"]).mean().T
    header = ["Method", *(f"{half}, {epochs} epochs" for half, epochs in means), "Worst cell"]
    worst = cells.sub(cells[_BASELINE], axis=0).min()
    return markdown(
        header,
        [
            [name, *map("{:.3f}".format, row), f"{worst[name]:+.3f}"]
            for name, row in means.iterrows()
        ],
    )


def _cells(runs: pd.DataFrame) -> str:
    """Cross-entropy, ELR and the default in each cell."""
    texts = (
        runs.pivot_table("accuracy", ["dataset", "epochs", "noise"], "method", sort=False)
        .apply(lambda cell: " / ".join(f"{cell[name]:.3f}" for name in list(_METHODS)[:3]), axis=1)
        .unstack("noise")[runs["noise"].unique()]
    )
    header = ["cross_entropy / elr / peer", "Epochs", *texts]
    return markdown(header, [[*place, *row] for place, row in texts.iterrows()])
