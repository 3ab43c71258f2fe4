"""Which rows test, validate and train, as a fixed function of the seed."""

import zlib
from collections.abc import Sequence

import numpy as np

from peerjax.train import Data

# Held out for testing where the data names no test rows.
TEST_SHARE = 0.2


def generator(*parts: object) -> np.random.Generator:
    """A random stream of its own for each list of names and numbers."""
    return np.random.default_rng([zlib.crc32(str(part).encode()) for part in parts])


def partition(rng: np.random.Generator, rows: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """`rows` in random order, cut into parts of the given sizes and the rest.

    >>> [len(part) for part in partition(generator("example"), np.arange(10), [2, 3])]
    [2, 3, 5]
    """
    return np.split(rng.permutation(rows), np.cumsum(sizes))


def with_held_out_rows(data: Data, seeds: Sequence[int], validation: float) -> Data:
    """Draws, for each seed, whichever of test and validation rows `data` does not name.

    `validation` is a share of the rows that are left once the test rows are out.
    """
    if not 0 <= validation < 1:
        raise ValueError(f"validation must be a share from 0 up to 1, found {validation!r}.")
    free = np.ones((len(seeds), len(data.labels)), bool)
    if data.weights is not None:
        free &= np.asarray(data.weights) > 0
    for held in (data.test_rows, data.validation_rows):
        if held is not None:
            np.put_along_axis(free, np.atleast_2d(np.asarray(held)), False, axis=1)
    fewest = int(free.sum(axis=1).min())
    tested = max(1, round(TEST_SHARE * fewest)) if data.test_rows is None else 0
    wanted = data.validation_rows is None and validation > 0
    validated = max(1, round(validation * (fewest - tested))) if wanted else 0
    parts = [
        partition(generator("study", seed), np.flatnonzero(mask), [tested, validated])[:2]
        for seed, mask in zip(seeds, free, strict=True)
    ]
    test_rows, validation_rows = map(np.stack, zip(*parts, strict=True))
    return data._replace(
        test_rows=test_rows if tested else data.test_rows,
        validation_rows=validation_rows if validated else data.validation_rows,
    )
