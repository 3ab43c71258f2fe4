"""Copies that differ a little in many columns: far closer together than their neighbours are."""

from collections.abc import Iterator

import numpy as np

from peerjax._cores import multiply_on_cores
from peerjax.pool._scorers import squared_distances, with_squares

# Neighbours are sought in the leaves of random trees. A close pair is seldom parted in both.
_TREES, _LEAF_ROWS = 2, 192
# A random projection to this many columns keeps distances to within about a fifth.
_COLUMNS = 48
_NEIGHBOURS, _GATHERED_SHARE = 32, 0.2
# Copies are at most this share of the distance to the next row, and of the table's usual spacing.
_GAP = 0.2
# The share of the sets found that may be chance.
_FALSE_DISCOVERIES = 0.01
# A very large table is searched whole only if there are copies among up to this many of its rows,
# from all these branches of a tree. What that misses is about one row in 10,000, too few to matter.
_ROWS_WORTH_PILOT, _PILOT_ROWS, _BRANCHES = 200_000, 64_000, 8


def jittered_pairs(dense: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`[2, pairs]` of positions in `rows`, which must all differ.

    Among points spread in `m` dimensions, the `k` nearest to one all lie within a share `r` of the
    distance to the next with chance `r^(m k)`. A gap counts if it is both wide and that unlikely.
    """
    none, count = np.empty((2, 0), int), min(_NEIGHBOURS, len(rows) - 1)
    if count < 4:
        return none
    points = dense
    if dense.shape[1] > _COLUMNS:
        points = dense @ rng.standard_normal((dense.shape[1], _COLUMNS), np.float32)
    points = points if len(rows) == len(points) else points[rows]

    def search(rng: np.random.Generator, branch_rows: int = len(rows)) -> np.ndarray:
        leaves = list(_leaves(points, np.arange(len(rows)), rng, branch_rows))
        found = zip(*(_nearest(points, leaf, count) for leaf in leaves), strict=True)
        order, (distances, nearest) = np.concatenate(leaves), map(np.vstack, found)
        middle = distances[:, count // 2 - 1]
        growth = np.median(np.log(distances[:, -1] / middle))
        dimensions = np.log(count / (count // 2)) / max(growth, np.log(2) / _COLUMNS)
        shares = distances[:, :-1] / np.minimum(distances[:, 1:], np.median(middle))
        close = np.flatnonzero((shares < _GAP).any(axis=1))
        # The last wide gap, since copies can lie at very different small distances.
        sizes = count - 1 - (shares[close, ::-1] < _GAP).argmax(axis=1)
        # Rows that differ in one column are neighbours along a line, whatever the table's width.
        moved = (dense[rows[order[close]]] != dense[rows[nearest[close, 0]]]).sum(axis=1)
        chances = count * shares[close, sizes - 1] ** (np.minimum(dimensions, moved) * sizes)
        kept = (moved > 1) & _discovered(chances, len(order))
        row, place = np.nonzero(np.arange(count) < (sizes * kept)[:, None])
        return np.stack([order[close[row]], nearest[close[row], place]])

    if len(rows) > _ROWS_WORTH_PILOT and not search(rng, _PILOT_ROWS // _BRANCHES).size:
        return none
    return np.hstack(multiply_on_cores(search, rng.spawn(_TREES if len(rows) > _LEAF_ROWS else 1)))


def _leaves(
    points: np.ndarray, rows: np.ndarray, rng: np.random.Generator, branch_rows: int
) -> Iterator[np.ndarray]:
    """Halves `rows` across the line between two of them, until the parts are small.

    Of each of the first `_BRANCHES` parts, one twig of at most `branch_rows` is followed.
    """
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    first, second = points[rng.choice(rows, 2)]
    # For many rows, projecting all of them is quicker than gathering those.
    is_many = len(rows) > _GATHERED_SHARE * len(points)
    along = (points @ (first - second))[rows] if is_many else points[rows] @ (first - second)
    halves = np.split(rows[np.argpartition(along, len(rows) // 2)], [len(rows) // 2])
    is_pruned = branch_rows < len(rows) <= len(points) // _BRANCHES + 1
    for half in halves[: 1 if is_pruned else 2]:
        yield from _leaves(points, half, rng, branch_rows)


def _nearest(points: np.ndarray, leaf: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distances to its `count` nearest in the leaf, rising, and their positions."""
    local = points[leaf] - points[leaf].mean(axis=0, dtype=float)
    squares = np.maximum(squared_distances(local, *with_squares(local)), 1e-30).astype(np.float32)
    np.fill_diagonal(squares, np.inf)
    # Positive floats sort as their bits do. A position in the lowest byte is sorted along for free.
    keys = np.sort(
        squares.view(np.uint32) & ~np.uint32(255) | np.arange(len(leaf), dtype=np.uint32)
    )
    keys = np.ascontiguousarray(keys[:, :count])
    return np.sqrt(keys.view(np.float32)), leaf.astype(np.int32)[keys & 255]


def _discovered(chances: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini and Hochberg's rule, where the tests that are not listed found nothing."""
    ranked = np.sort(chances)
    passed = ranked[ranked <= _FALSE_DISCOVERIES * np.arange(1, len(ranked) + 1) / tests]
    return chances <= passed.max(initial=-1)
