"""The tables, splits and noisy labels on which every method is compared."""

import functools
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments import Options, _protocol
from experiments._data import load_paper_set, load_table, synthetic_table
from experiments._rivals import Trial
from peerjax import noise

INJECTED = ("htru2", "adult", "optdigits")
REAL = ("ag_news", "music_genre")
_BINARY_RATES = ((0.1, 0.3), (0.2, 0.2), (0.2, 0.4))
_MULTICLASS_NOISE = (("uniform", 0.2), ("uniform", 0.4), ("pair", 0.2), ("pair", 0.4))


class Cell(NamedTuple):
    """With many classes, `prior` names the kind of noise and both rates hold its level."""

    dataset: str
    prior: str
    e0: float
    e1: float


def cells(dataset: str, options: Options) -> Iterator[Cell]:
    if dataset in REAL:
        yield Cell(dataset, "real", np.nan, np.nan)
    elif dataset == "optdigits":
        yield from (Cell(dataset, kind, rate, rate) for kind, rate in _MULTICLASS_NOISE)
    elif dataset in INJECTED:
        yield from (Cell(dataset, "natural", *rates) for rates in _BINARY_RATES)
    elif options.tiny:
        yield Cell(dataset, "natural", *_protocol.RATES[0])
    else:
        for prior in _protocol.PRIORS:
            yield from (Cell(dataset, prior, *rates) for rates in _protocol.RATES)


def trial(cell: Cell, seed: int, options: Options) -> Trial:
    features, labels, answers, test_count = load(cell.dataset, options)
    if answers is not None:
        train, test = np.split(np.arange(len(labels)), [len(labels) - test_count])
        noisy = answers
    elif labels.max() == 1:
        split = _protocol.split(cell.dataset, labels, cell.prior, cell.e0, cell.e1, seed)
        train, test, noisy = split.labelled, split.test, split.noisy
    else:
        rng = np.random.default_rng([zlib.crc32(cell.dataset.encode()), seed])
        held = round(_protocol.TEST_SHARE * len(labels))
        test, train = np.split(rng.permutation(len(labels)), [held])
        model = noise.symmetric if cell.prior == "uniform" else noise.pair
        transition = np.asarray(model(labels.max() + 1, cell.e0))
        cumulative = transition.cumsum(axis=1)[labels, :-1]
        noisy = (rng.random((len(labels), 1)) >= cumulative).sum(axis=1)
    return Trial(
        features.iloc[train], noisy[train], labels[train], features.iloc[test], labels[test]
    )


@functools.lru_cache(maxsize=1)
def load(name: str, options: Options) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None, int]:
    """Features, true labels, people's answers if there are any, and the final rows kept to test."""
    if name not in INJECTED + REAL:
        features, labels = load_paper_set(name, options)
        return pd.DataFrame(features), labels, None, 0
    if options.tiny:
        parts = [synthetic_table(classes=2 if name in INJECTED[:2] else 3, seed=i) for i in (0, 1)]
    else:
        files = [name, f"{name}_test"] if name in REAL else [name]
        parts = [load_table(file, options.data_dir) for file in files]
    table = pd.concat(parts, ignore_index=True)
    labels, classes = pd.factorize(table.pop("label"), sort=True)
    answers = classes.get_indexer(table.pop("noisy_label")) if "noisy_label" in table else None
    return table, labels, answers if name in REAL else None, len(parts[-1])
