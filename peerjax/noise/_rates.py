"""Conversion between flip rates and contamination proportions."""

import jax
from jax.typing import ArrayLike

from peerjax._checks import as_pair, as_rate


def rates_to_kappa(e0: ArrayLike, e1: ArrayLike, prior: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Returns `(kappa0, kappa1)`, given the flip rates and the *true* share of class 1.

    >>> [round(float(kappa), 4) for kappa in rates_to_kappa(0.1, 0.3, prior=0.7)]
    [0.4375, 0.0577]
    """
    (e0, e1), prior = as_pair("e0", e0, "e1", e1), as_rate("prior", prior)
    noisy_prior = e0 + (1 - e0 - e1) * prior
    return prior * e1 / (1 - noisy_prior), (1 - prior) * e0 / noisy_prior


def kappa_to_rates(
    kappa0: ArrayLike, kappa1: ArrayLike, noisy_prior: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """Returns `(e0, e1)`, given the proportions and the share of *noisy* labels that are 1.

    >>> [round(float(rate), 4) for rate in kappa_to_rates(7 / 16, 3 / 52, noisy_prior=0.52)]
    [0.1, 0.3]
    """
    kappa0, kappa1 = as_pair("kappa0", kappa0, "kappa1", kappa1)
    noisy_prior = as_rate("noisy_prior", noisy_prior)
    prior = kappa0 + (1 - kappa0 - kappa1) * noisy_prior
    return noisy_prior * kappa1 / (1 - prior), (1 - noisy_prior) * kappa0 / prior
