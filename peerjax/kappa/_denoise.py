"""The algebra of two samples that contaminate each other, after Scott, Blanchard & Handy.

`kappa0` is the share of true 1s in the sample labelled 0, and `kappa1` the reverse. `k0` is the
share of the whole *noisy* sample 1 in noisy sample 0, and `k1` the reverse. All functions but
`denoised_weights` work elementwise.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._checks import as_pair, as_rate
from peerjax.kappa._arrays import Array, as_array, as_ones


def decouple(kappa0: ArrayLike, kappa1: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Returns `(k0, k1)`.

    >>> [round(float(k), 4) for k in decouple(7 / 16, 3 / 52)]
    [0.4643, 0.1026]
    """
    kappa0, kappa1 = as_pair("kappa0", kappa0, "kappa1", kappa1)
    return kappa0 / (1 - kappa1), kappa1 / (1 - kappa0)


def recouple(k0: ArrayLike, k1: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Returns `(kappa0, kappa1)`; of the largest possible `k0` and `k1`, the maximal denoising.

    Recoupling two upper bounds bounds `kappa0 + kappa1`, but neither of them singly. A `k` of 1
    means that the samples could not be told apart, and two of them give NaN.

    >>> [round(float(kappa), 4) for kappa in recouple(13 / 28, 4 / 39)]
    [0.4375, 0.0577]
    """
    k0, k1 = as_rate("k0", k0), as_rate("k1", k1)
    return k0 * (1 - k1) / (1 - k0 * k1), k1 * (1 - k0) / (1 - k0 * k1)


def feasible_corners(k0: ArrayLike, k1: ArrayLike) -> jax.Array:
    """The corners `[..., 4, 2]` of the pairs `(kappa0, kappa1)` that could explain two samples.

    `k0` and `k1` are the largest shares of each sample in the other. The corners run
    anticlockwise from no noise, and the third is the maximal denoising.

    >>> feasible_corners(0.5, 0.0).tolist()
    [[0.0, 0.0], [0.5, 0.0], [0.5, 0.0], [0.0, 0.0]]
    """
    k0, k1, kappa0, kappa1, zero = jnp.broadcast_arrays(k0, k1, *recouple(k0, k1), 0.0)
    return jnp.stack(
        [jnp.stack([zero, k0, kappa0, zero], -1), jnp.stack([zero, zero, kappa1, k1], -1)], -1
    )


def is_feasible(kappa0: ArrayLike, kappa1: ArrayLike, k0: ArrayLike, k1: ArrayLike) -> jax.Array:
    """Whether the pair lies within `feasible_corners(k0, k1)`, up to rounding."""
    kappa0, kappa1, k0, k1 = map(jnp.asarray, (kappa0, kappa1, k0, k1))
    excess = jnp.maximum(kappa0 + k0 * kappa1 - k0, kappa1 + k1 * kappa0 - k1)
    return (kappa0 >= 0) & (kappa1 >= 0) & (excess <= 1e-6)


def denoised_weights(labels: ArrayLike, kappa0: ArrayLike, kappa1: ArrayLike) -> jax.Array:
    """Row weights `[2, N]` that turn the noisy rows into samples of true class 0 and class 1.

    Each set sums to 1, and `weights[c] @ f(x)` is unbiased for the mean of `f` in true class `c`.
    Rows with the other label weigh less than zero, since they subtract the contamination.

    >>> denoised_weights([0, 0, 1, 1], 0.5, 0.0).tolist()
    [[1.0, 1.0, -0.5, -0.5], [0.0, 0.0, 0.5, 0.5]]
    """
    kappa0, kappa1 = as_pair("kappa0", kappa0, "kappa1", kappa1)
    ones = as_ones(labels, as_array(labels).size)
    sample_0, sample_1 = ~ones / (~ones).sum(), ones / ones.sum()
    return jnp.stack(
        [(1 - kappa1) * sample_0 - kappa0 * sample_1, (1 - kappa0) * sample_1 - kappa1 * sample_0]
    ) / (1 - kappa0 - kappa1)


def clean_risks(
    noisy_r0: ArrayLike, noisy_r1: ArrayLike, kappa0: ArrayLike, kappa1: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """A classifier's error rates `(R0, R1)` on the true classes, from those on the noisy labels.

    The result is not clipped, so sampling error can take it outside [0, 1].

    >>> [round(float(r), 4) for r in clean_risks(1 / 2, 1 / 4, 1 / 4, 0.0)]
    [0.4167, 0.25]
    """
    kappa0, kappa1 = as_pair("kappa0", kappa0, "kappa1", kappa1)
    return unmix(*map(jnp.asarray, (noisy_r0, noisy_r1, kappa0, kappa1)))


def unmix(noisy_r0: Array, noisy_r1: Array, kappa0: Array, kappa1: Array) -> tuple[Array, Array]:
    """`clean_risks` in the arguments' own array library."""
    gain = (1 - noisy_r0 - noisy_r1) / (1 - kappa0 - kappa1)
    return noisy_r0 - kappa0 * gain, noisy_r1 - kappa1 * gain
