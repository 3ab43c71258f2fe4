"""Tables whose truth is known, and the flips that are injected into them."""

import zlib
from typing import NamedTuple

import numpy as np

from experiments import Options
from experiments._data import load_table
from peerjax import noise
from peerjax.datasets import uci

_TEST_ROWS = 20_000
# A real table is split, and its training part cut to this size.
_TEST_SHARE, _MOST_ROWS = 0.3, 2000


class Gaussian(NamedTuple):
    """Normal classes whose means lie `gap` deviations apart. `rare` is the second class's share."""

    rows: int
    columns: int
    classes: int
    gap: float
    rare: float | None = None


class Setting(NamedTuple):
    """A simulated table or the name of a real one, and its transition matrix."""

    table: Gaussian | str
    kind: str
    rates: tuple[float, ...]

    def transition(self, classes: int) -> np.ndarray:
        arguments = self.rates if self.kind == "binary" else (classes, *self.rates)
        return np.asarray(getattr(noise, self.kind)(*arguments), float)


SETTINGS = {
    "separate": Setting(Gaussian(1000, 10, 2, 4.0), "binary", (0.1, 0.3)),
    "overlapping": Setting(Gaussian(1000, 10, 2, 2.0), "binary", (0.2, 0.2)),
    "clean": Setting(Gaussian(1000, 10, 2, 2.5), "binary", (0.0, 0.0)),
    "small": Setting(Gaussian(100, 5, 2, 4.0), "binary", (0.2, 0.2)),
    "wide": Setting(Gaussian(200, 1000, 2, 8.0), "binary", (0.1, 0.2)),
    "rare": Setting(Gaussian(4000, 3, 2, 5.0, 0.01), "binary", (0.0, 0.1)),
    "very_rare": Setting(Gaussian(4000, 3, 2, 5.0, 0.002), "binary", (0.02, 0.2)),
    "4_clean": Setting(Gaussian(800, 10, 4, 4.0), "symmetric", (0.0,)),
    "4_pairs": Setting(Gaussian(800, 10, 4, 4.0), "pair", (0.3,)),
    "25_classes": Setting(Gaussian(2000, 100, 25, 5.2), "symmetric", (0.2,)),
    "100_classes": Setting(Gaussian(3000, 40, 100, 6.5), "symmetric", (0.2,)),
    "twonorm": Setting("twonorm", "binary", (0.2, 0.2)),
    "splice": Setting("splice", "binary", (0.2, 0.2)),
    "breast": Setting("breast", "binary", (0.2, 0.2)),
    "diabetes": Setting("diabetes", "binary", (0.1, 0.3)),
    "optdigits": Setting("optdigits", "symmetric", (0.2,)),
    "music_genre": Setting("music_genre", "symmetric", (0.28,)),
}
SIMULATED = [name for name, setting in SETTINGS.items() if isinstance(setting.table, Gaussian)]


class Draw(NamedTuple):
    """The classifier sees `features` and `noisy`. The rest only scores it."""

    features: np.ndarray
    noisy: np.ndarray
    clean: np.ndarray
    test_features: np.ndarray
    test_labels: np.ndarray
    transition: np.ndarray


def draw(name: str, seed: int, options: Options) -> Draw:
    setting, rng = SETTINGS[name], np.random.default_rng([zlib.crc32(name.encode()), seed])
    if isinstance(setting.table, Gaussian):
        (features, labels), rows = _simulate(setting.table, rng), setting.table.rows
    else:
        features, labels = _load(setting.table, options)
        rows = min(round((1 - _TEST_SHARE) * len(labels)), _MOST_ROWS)
    train, test = np.split(rng.permutation(len(labels)), [rows])
    transition = setting.transition(labels.max() + 1)
    noisy = (rng.random((rows, 1)) >= transition.cumsum(axis=1)[labels[train], :-1]).sum(axis=1)
    return Draw(features[train], noisy, labels[train], features[test], labels[test], transition)


def _simulate(table: Gaussian, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    means = rng.normal(size=(table.classes, table.columns))
    means *= table.gap / np.sqrt(2 * means.var(axis=0, ddof=1).sum())
    shares = None if table.rare is None else [1 - table.rare, table.rare]
    rows = table.rows + (_TEST_ROWS if table.rare else _TEST_ROWS // 5)
    labels = rng.choice(table.classes, rows, p=shares)
    return means[labels] + rng.normal(size=(rows, table.columns)), labels


def _load(name: str, options: Options) -> tuple[np.ndarray, np.ndarray]:
    if name in uci.NAMES:
        return uci.load(name, options.data_dir)
    table = load_table(name, options.data_dir).drop(columns="noisy_label", errors="ignore")
    labels = np.unique(table.pop("label"), return_inverse=True)[1]
    return table.to_numpy(float), labels
