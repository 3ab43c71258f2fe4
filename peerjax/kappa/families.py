"""Families of sets for `search_kappa`. Any object with the methods of `Family` is one too.

A family must be fixed before the rows it searches are seen: its directions, grid and model may
depend on other rows, but not on these.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jax.typing import ArrayLike

from peerjax.kappa._arrays import Array
from peerjax.kappa._bounds import dkw_epsilon, ratio_limit, vc_epsilon
from peerjax.kappa._counts import all_cuts

__all__ = [
    "Band",
    "Cells",
    "Family",
    "Region",
    "dkw_epsilon",
    "dyadic_grids",
    "half_lines",
    "intervals",
    "projections",
    "stumps",
    "thresholds",
    "vc_epsilon",
]

_DIRECTIONS_AT_ONCE = 32
_DINKELBACH_STEPS = 24
_DEEPEST_GRID = 20


class Region(Protocol):
    """One set. Make it a pytree, such as a `NamedTuple`, to return it from `jit` or `vmap`."""

    def contains(self, rows: ArrayLike) -> jax.Array:
        """Which of `rows` `[N, D]` lie in the set."""


class Family(Protocol):
    def epsilon(self, rows: int, columns: int, delta: Array) -> Array:
        """A limit on the error in all its sets' shares, which fails with chance `delta / 2`."""

    def best(
        self, mixture: jax.Array, component: jax.Array, epsilon_f: Array, epsilon_h: Array
    ) -> Region:
        """The set with the least `(F + epsilon_f) / (H - epsilon_h)`, from rows `[N, D]`."""


class Band(NamedTuple):
    """The rows with `low ≤ x·direction ≤ high`, where `x` is the row or a model's output for it."""

    direction: jax.Array
    low: jax.Array
    high: jax.Array
    model: Partial | None = None

    def contains(self, rows: ArrayLike) -> jax.Array:
        if jnp.ndim(self.low):
            return _in_each(self, rows)
        values = jnp.matmul(_columns(rows, self.model), self.direction, precision="highest")
        return (self.low <= values) & (values <= self.high)


class Cells(NamedTuple):
    """The rows in the `chosen` cells of a grid from `dyadic_grids`."""

    chosen: jax.Array
    centre: jax.Array
    scale: jax.Array

    def contains(self, rows: ArrayLike) -> jax.Array:
        if self.chosen.ndim > 1:
            return _in_each(self, rows)
        depth = len(self.chosen).bit_length() - 1
        return self.chosen[_cell(_columns(rows), self.centre, self.scale, depth)]


def half_lines() -> Family:
    """The rows above, or below, a threshold of one score. On a table this is `stumps`."""
    return _Bands()


def intervals() -> Family:
    """The rows between two values of one score, or of any one column."""
    return _Bands(two_sided=True)


def stumps() -> Family:
    """The rows above, or below, a threshold of any one column."""
    return _Bands()


def projections(key: jax.Array, count: int = 64) -> Family:
    """Half-spaces along `count` random directions. Columns should be on similar scales."""
    if count < 1:
        raise ValueError(f"count must be at least 1, found {count}.")
    return _Bands(key=key, count=count)


def thresholds(model: Callable[[jax.Array], ArrayLike]) -> Family:
    """Thresholds of `model(rows)`, one score per row, where the model was trained on other rows."""
    return _Bands(model=Partial(model), count=1)


def dyadic_grids(
    depth: int = 10, *, centre: ArrayLike = 0.0, scale: ArrayLike = 1.0
) -> list[Family]:
    """Nested families: any union of the 2, 4, ... `2**depth` cells of ever finer grids.

    `sigmoid((x - centre) / scale)` maps space to a unit cube, and each family halves the cells of
    the last along the next column. In the limit they approximate every set, which makes the
    search consistent for any two distributions.
    """
    if not 1 <= depth <= _DEEPEST_GRID:
        raise ValueError(f"depth must be from 1 to {_DEEPEST_GRID}, found {depth}.")
    place = jnp.asarray(centre, float), jnp.asarray(scale, float)
    return [_Grid(level, *place) for level in range(1, depth + 1)]


@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=["key", "model"],
    meta_fields=["two_sided", "count"],
)
@dataclasses.dataclass(frozen=True)
class _Bands:
    """Searches `count` directions, or every column if that is `None`."""

    two_sided: bool = False
    count: int | None = None
    key: jax.Array | None = None
    model: Partial | None = None

    def epsilon(self, rows: int, columns: int, delta: Array) -> Array:
        return (1 + self.two_sided) * dkw_epsilon(rows, delta / (self.count or columns))

    def best(
        self, mixture: jax.Array, component: jax.Array, epsilon_f: Array, epsilon_h: Array
    ) -> Band:
        values = _columns(jnp.concatenate([mixture, component]), self.model)
        if self.model and values.shape[1] != 1:
            raise ValueError(f"model must return one score per row, found shape {values.shape}.")
        width, directions = values.shape[1], None
        if self.key is not None:
            directions = jax.random.normal(self.key, (self.count or 1, width))
            directions /= jnp.linalg.norm(directions, axis=1, keepdims=True)
            values = jnp.matmul(values, directions.T, precision="highest")
        ones = jnp.arange(len(values)) >= len(mixture)
        winner, low, high = _best_band(values, ones, epsilon_f, epsilon_h, self.two_sided)
        direction = jax.nn.one_hot(winner, width) if directions is None else directions[winner]
        return Band(direction, low, high, self.model)


@functools.partial(
    jax.tree_util.register_dataclass, data_fields=["centre", "scale"], meta_fields=["depth"]
)
@dataclasses.dataclass(frozen=True)
class _Grid:
    depth: int
    centre: jax.Array
    scale: jax.Array

    def epsilon(self, rows: int, columns: int, delta: Array) -> Array:
        """The lesser of a union bound over all sets, and McDiarmid's around the mean error."""
        cells, surprise = 2**self.depth, jnp.log(2 / delta)
        union = jnp.sqrt((cells * math.log(2) + surprise) / (2 * rows))
        return jnp.minimum(union, math.sqrt(cells / rows) / 2 + jnp.sqrt(surprise / (2 * rows)))

    def best(
        self, mixture: jax.Array, component: jax.Array, epsilon_f: Array, epsilon_h: Array
    ) -> Cells:
        place = self.centre, self.scale
        chosen = _best_cells(mixture, component, epsilon_f, epsilon_h, *place, self.depth)
        return Cells(chosen, *place)


def _in_each(regions: Region, rows: ArrayLike) -> jax.Array:
    """For a stack of sets, as `vmap` returns."""
    return jax.vmap(lambda one: one.contains(rows))(regions)


def _columns(rows: ArrayLike, model: Partial | None = None) -> jax.Array:
    table = jnp.asarray(rows, float)
    table = table.reshape(len(table), -1)
    return _columns(model(table)) if model else table


@functools.partial(jax.jit, static_argnames="two_sided")
def _best_band(
    values: jax.Array, ones: jax.Array, epsilon_f: Array, epsilon_h: Array, two_sided: bool
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The best column of `values` and the ends of its band, at one sort per column."""

    def along(column: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        cuts = all_cuts(column, ones)
        f, h, last = cuts.zeros / cuts.zeros[0], cuts.ones / cuts.ones[0], len(column)

        def limit(start: Array, stop: Array) -> jax.Array:
            return ratio_limit(f[start] - f[stop], h[start] - h[stop], epsilon_f, epsilon_h)

        def improve(_: int, ends: jax.Array) -> jax.Array:
            """Dinkelbach's step: the interval that beats the present ratio by the most."""
            gain = jnp.minimum(limit(*ends), 1) * h - f
            starts = jnp.where(cuts.valid, gain, -jnp.inf)
            stop = jnp.where(cuts.valid, jax.lax.cummax(starts) - gain, -jnp.inf).argmax()
            found = jnp.stack([jnp.where(every <= stop, starts, -jnp.inf).argmax(), stop])
            return jnp.where(limit(*found) < limit(*ends), found, ends)

        every = jnp.arange(last + 1)
        limits = jnp.where(cuts.valid, jnp.stack([limit(every, last), limit(0, every)]), jnp.inf)
        below, cut = jnp.divmod(limits.argmin(), last + 1)
        ends = jnp.where(below, jnp.array([0, cut]), jnp.array([cut, last]))
        if two_sided:
            ends = jax.lax.fori_loop(0, _DINKELBACH_STEPS, improve, ends)
        padded = jnp.pad(cuts.scores, 1, constant_values=(-jnp.inf, jnp.inf))
        under, over = padded[ends], padded[ends + 1]
        middle = under / 2 + over / 2
        # Between neighbouring floats the middle rounds onto one of them.
        low = jnp.where((middle[0] > under[0]) | (ends[0] == 0), middle[0], over[0])
        high = jnp.where((middle[1] < over[1]) | (ends[1] == last), middle[1], under[1])
        return limit(*ends), low, high

    limits, low, high = jax.lax.map(along, values.T, batch_size=_DIRECTIONS_AT_ONCE)
    winner = limits.argmin()
    return winner, low[winner], high[winner]


@functools.partial(jax.jit, static_argnames="depth")
def _best_cells(
    mixture: jax.Array,
    component: jax.Array,
    epsilon_f: Array,
    epsilon_h: Array,
    centre: jax.Array,
    scale: jax.Array,
    depth: int,
) -> jax.Array:
    """The best union is always a run of the cells with the lowest ratios."""
    f, h = (
        jnp.bincount(_cell(rows, centre, scale, depth), length=2**depth) / len(rows)
        for rows in (mixture, component)
    )
    ratios = jnp.where(h > 0, f / jnp.where(h > 0, h, 1), jnp.inf)
    order = jnp.argsort(ratios)
    limits = ratio_limit(jnp.cumsum(f[order]), jnp.cumsum(h[order]), epsilon_f, epsilon_h)
    return ratios <= ratios[order[limits.argmin()]]


@functools.partial(jax.jit, static_argnames="depth")
def _cell(rows: jax.Array, centre: jax.Array, scale: jax.Array, depth: int) -> jax.Array:
    """Each row's cell after `depth` halvings, which take the columns in turn."""
    unit, columns = jax.nn.sigmoid((rows - centre) / scale), rows.shape[1]
    cell = jnp.zeros(len(rows), int)
    for column in range(min(columns, depth)):
        parts = 2 ** len(range(column, depth, columns))
        cell = cell * parts + jnp.minimum((unit[:, column] * parts).astype(int), parts - 1)
    return cell
