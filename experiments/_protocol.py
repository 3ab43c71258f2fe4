"""The protocol of Liu & Guo's Table 2, as a deterministic function of the cell and the seed."""

from typing import NamedTuple

import numpy as np

from peerjax.study.protocol import generator, partition

RATES = ((0.1, 0.3), (0.2, 0.2), (0.1, 0.4), (0.2, 0.4), (0.4, 0.4))
PRIORS = ("equalized", "natural")
SEEDS = 8
TEST_SHARE = 0.15
VALIDATION_SHARE = 0.15


class Split(NamedTuple):
    """One trial. A method may see the features and `noisy`; clean labels only score `test`.

    Attributes:
        train: Row numbers, in random order; likewise `validation` and `test`. Rows that
            equalising dropped are in none of the three.
        noisy: A label for every row of the data set, `[N]`: noisy on `train` and `validation`,
            and -1 elsewhere.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    noisy: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        """The training rows, then the validation rows."""
        return np.concatenate([self.train, self.validation])


def split(dataset: str, labels: np.ndarray, prior: str, e0: float, e1: float, seed: int) -> Split:
    """Equalises the clean classes if asked, splits the rows and flips labels independently.

    The rows do not depend on the rates, and their numbers do not depend on the seed.

    >>> trial = split("example", np.arange(300) % 3 == 0, "equalized", 0.1, 0.3, seed=0)
    >>> len(trial.train), len(trial.validation), len(trial.test)
    (140, 30, 30)
    """
    if prior not in PRIORS:
        raise ValueError(f"prior must be one of {', '.join(PRIORS)}, found {prior!r}.")
    labels = np.asarray(labels, int)
    rng = generator(dataset, prior, seed)
    rows = np.arange(len(labels))
    if prior == "equalized":
        classes = [rows[labels == label] for label in (0, 1)]
        size = min(map(len, classes))
        rows = np.concatenate([rng.permutation(members)[:size] for members in classes])
    sizes = [round(share * len(rows)) for share in (TEST_SHARE, VALIDATION_SHARE)]
    test, validation, train = partition(rng, rows, sizes)

    draws = generator(dataset, prior, seed, float(e0), float(e1)).random(len(labels))
    flipped = labels ^ (draws < np.where(labels == 1, e1, e0))
    noisy = np.full(len(labels), -1)
    labelled = np.concatenate([validation, train])
    noisy[labelled] = flipped[labelled]
    return Split(train, validation, test, noisy)
