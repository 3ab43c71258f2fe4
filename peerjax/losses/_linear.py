"""The inverse and the determinant of one matrix, which under `vmap` take the matrices in turn.

On CPU, JAX shares a batch of large matrices among the threads that run the program. When every
device does so at once, as in a sweep with 100 classes, they all wait for each other for ever.
"""

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap


def inverse(matrix: jax.Array) -> jax.Array:
    """Writes the 2×2 case out, which keeps a LAPACK call out of the training step."""
    if len(matrix) > 2:
        return _inverse(matrix)
    (a, b), (c, d) = matrix
    return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)


@jax.custom_jvp
def log_determinant(matrix: jax.Array) -> jax.Array:
    """The logarithm of the determinant's size."""
    return sequential_vmap(lambda one: jnp.linalg.slogdet(one)[1])(matrix)


@jax.custom_jvp
def _inverse(matrix: jax.Array) -> jax.Array:
    return sequential_vmap(jnp.linalg.inv)(matrix)


# `sequential_vmap` cannot be differentiated in reverse, so both derivatives are written out.
log_determinant.defjvps(lambda change, _, matrix: (inverse(matrix).T * change).sum())
_inverse.defjvps(lambda change, found, _: -found @ change @ found)
