"""Distributions on a few points, whose risks are known exactly and whose samples are counts."""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import norm

from peerjax import losses, theory
from peerjax.losses import BaseLoss

GRID = np.linspace(-4, 4, 127)


class World(NamedTuple):
    """Each point's probability and clean posterior, and the flip rates."""

    mass: np.ndarray
    posterior: np.ndarray
    e0: float
    e1: float

    @property
    def noisy_posterior(self) -> np.ndarray:
        return self.e0 + (1 - self.e0 - self.e1) * self.posterior

    @property
    def noisy_prior(self) -> float:
        return float(self.mass @ self.noisy_posterior)

    @property
    def best_alpha(self) -> float:
        return float(losses.optimal_alpha(self.e0, self.e1, self.noisy_prior))

    def clean_error(self, scorers: np.ndarray) -> np.ndarray:
        """The error of each scorer in `[..., points]`."""
        return np.where(scorers > 0, 1 - self.posterior, self.posterior) @ self.mass

    def sample(self, rng: np.random.Generator, rows: int, trials: int) -> np.ndarray:
        """How often each point is drawn with each noisy label, `[trials, points, 2]`."""
        chances = np.stack([1 - self.noisy_posterior, self.noisy_posterior], axis=1)
        counts = rng.multinomial(rows, (self.mass[:, None] * chances).ravel(), trials)
        return counts.reshape(trials, -1, 2)


def gaussian(prior: float, e0: float, e1: float) -> World:
    """Unit normal classes at -1 and 1, on `GRID`."""
    zeros, ones = (norm.pdf(GRID, mean) / norm.pdf(GRID, mean).sum() for mean in (-1, 1))
    mass = (1 - prior) * zeros + prior * ones
    return World(mass, prior * ones / mass, e0, e1)


def thresholds() -> np.ndarray:
    """The 128 increasing classifiers on `GRID`, as scores ±1."""
    return np.where(np.arange(len(GRID)) >= np.arange(len(GRID) + 1)[:, None], 1.0, -1.0)


def near_ties(prior: float, e0: float, e1: float, rows: int) -> World:
    """A hard case for `rows` rows: six points so near a tie that their class is easy to miss.

    A seventh point is certainly class 1, and brings the prior up from 1/2.
    """
    margin = min(0.5, 3 / np.sqrt(rows))
    mass = np.r_[np.full(6, (1 - prior) / 3), 2 * prior - 1]
    return World(mass, np.r_[0.5 + margin * np.tile([1, -1], 3), 1], e0, e1)


def labellings(points: int) -> np.ndarray:
    """Every classifier on that many points, as scores ±1."""
    return np.array(list(itertools.product((-1.0, 1.0), repeat=points)))


@functools.partial(jax.jit, static_argnames="base")
def risks(
    scorers: jax.Array, posterior: jax.Array, mass: jax.Array, alpha: float, base: BaseLoss
) -> jax.Array:
    """The exact peer risk of each scorer in `[scorers, points]`."""
    risk = functools.partial(theory.peer_risk, posterior=posterior, mass=mass, base=base)
    return jax.vmap(functools.partial(risk, alpha=alpha))(scorers)


@functools.partial(jax.jit, static_argnames="base")
def empirical_risks(
    scorers: jax.Array, counts: jax.Array, alpha: float, base: BaseLoss
) -> jax.Array:
    """The mean of `expected_peer_loss` on each sample in `counts`, `[trials, scorers]`."""

    def on_sample(table: jax.Array) -> jax.Array:
        mass, rows = table.sum(axis=1), table.sum()
        posterior = table[:, 1] / jnp.maximum(mass, 1)
        own, peer = (risks(scorers, posterior, mass, weight, base) for weight in (0.0, 1.0))
        # `peer` pairs a row with itself too; taking those pairs out leaves the distinct ones.
        return own - alpha * (own - peer * rows / (rows - 1))

    return jax.vmap(on_sample)(counts)
