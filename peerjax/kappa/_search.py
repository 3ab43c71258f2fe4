"""The estimator of Scott, Blanchard & Handy: κ as the least ratio over families of sets."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from peerjax.kappa._arrays import as_numbers, check_fraction, namespace
from peerjax.kappa._bounds import ratio_limit
from peerjax.kappa.families import Family, Region


class Search(NamedTuple):
    """The outcome of `search_kappa`.

    Attributes:
        upper: the estimate, which is at least κ with probability `1 - delta`. It is 1 if no set
            tells the samples apart.
        ratio: the winning set's share of the mixture over its share of the component.
        winner: the index of the family that holds the winning set.
        limits: each family's own bound.
        sets: each family's best set.
    """

    upper: jax.Array
    ratio: jax.Array
    winner: jax.Array
    limits: jax.Array
    sets: tuple[Region, ...]

    def contains(self, rows: ArrayLike) -> jax.Array:
        """Which of `rows` lie in the winning set; after `vmap`, in each search's."""
        if jnp.ndim(self.winner):
            return jax.vmap(lambda one: one.contains(rows))(self)
        table = _as_table("rows", rows)
        return jnp.stack([region.contains(table) for region in self.sets])[self.winner]


def search_kappa(
    mixture: ArrayLike,
    component: ArrayLike,
    families: Family | Sequence[Family],
    *,
    delta: float = 0.05,
) -> Search:
    """Bounds the component's share of the mixture by the set that is richest in the component.

    Args:
        mixture: rows `[N, D]`, or scores `[N]`.
        component: rows `[M, D]`, or scores `[M]`.
        families: one of `peerjax.kappa.families`, or several, simplest first. By structural risk
            minimisation the m-th gets a share of `delta` in proportion to `1 / (m·(m + 1))`.
        delta: the chance that the bound may fail.

    >>> from peerjax.kappa import families
    >>> rng = np.random.default_rng(0)
    >>> component = rng.normal([0, 3], 1, (20_000, 2))
    >>> mixture = rng.normal(np.outer(rng.random(20_000) < 0.3, [0, 6]) - [0, 3], 1)
    >>> found = search_kappa(mixture, component, families.stumps())
    >>> round(float(found.upper), 1), found.sets[0].direction.tolist()
    (0.3, [0.0, 1.0])
    """
    check_fraction("delta", delta)
    samples = _as_table("mixture", mixture), _as_table("component", component)
    columns = samples[0].shape[1]
    if samples[1].shape[1] != columns:
        raise ValueError(
            f"mixture has {columns} column(s) and component has {samples[1].shape[1]}; "
            f"they must have the same ones."
        )
    ordered = list(families) if isinstance(families, Sequence) else [families]
    if not ordered:
        raise ValueError("families is empty; give at least one.")

    sets, limits, ratios = [], [], []
    for m, family in enumerate(ordered, start=1):
        budget = delta / (m * (m + 1)) * (1 + 1 / len(ordered))
        epsilons = [family.epsilon(len(rows), columns, budget) for rows in samples]
        sets.append(family.best(*samples, *epsilons))
        f, h = (jnp.mean(sets[-1].contains(rows)) for rows in samples)
        limits.append(ratio_limit(f, h, *epsilons))
        ratios.append(ratio_limit(f, h, 0, 0))
    finite = jnp.isfinite(samples[0]).all() & jnp.isfinite(samples[1]).all()
    bounds, shares = jnp.where(finite, jnp.minimum(jnp.array([limits, ratios]), 1), jnp.nan)
    winner = bounds.argmin()
    return Search(bounds[winner], shares[winner], winner, bounds, tuple(sets))


def _as_table(name: str, rows: ArrayLike) -> jax.Array:
    table = as_numbers(name, rows, "[N, D] or [N]", 1, 2)
    table = table.reshape(len(table), -1)
    if namespace(table) is np and np.isinf(table).any():
        row, column = np.argwhere(np.isinf(table))[0]
        raise ValueError(f"{name} is infinite in row {row}, column {column}; clip or drop it.")
    return jnp.asarray(table, float)
