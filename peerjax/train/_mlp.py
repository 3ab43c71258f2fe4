"""The default model."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from peerjax.train.runtime.placement import on_cpu

# On CPU, products and loops are fast only along an axis of about 64 or more. A network narrower
# than that therefore keeps the batch, not the features, in the last axis of its activations.
_NARROW_HIDDEN = 32
_NARROW_INPUT = 64
# A uniform draw has LeCun's variance too, and compiles faster than a truncated normal.
_INIT = nn.initializers.lecun_uniform()


class MLP(nn.Module):
    """A ReLU network that returns scores `[N]` for two classes and logits `[N, K]` for more.

    Attributes:
        hidden: Width of each hidden layer; `()` gives a linear model.
        classes: Number of classes.
    """

    hidden: Sequence[int] = (16, 16)
    classes: int = 2

    def __post_init__(self) -> None:
        if isinstance(self.hidden, int):
            raise TypeError(f"hidden must list each layer's width, such as ({self.hidden},).")
        # Compiled code is looked up by the module's hash, and a list has none.
        object.__setattr__(self, "hidden", tuple(self.hidden))
        super().__post_init__()

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        activations = features.reshape(len(features), -1)
        narrow = 0 < max(self.hidden, default=0) <= _NARROW_HIDDEN
        by_column = narrow and activations.shape[1] <= _NARROW_INPUT and on_cpu()
        layer = _ColumnDense if by_column else nn.Dense
        if by_column:
            inexact = jnp.promote_types(activations.dtype, jnp.float32)
            activations = jax.lax.optimization_barrier(activations.T.astype(inexact))
        outputs = 1 if self.classes == 2 else self.classes
        for depth, width in enumerate((*self.hidden, outputs)):
            inputs = nn.relu(activations) if depth else activations
            activations = layer(width, kernel_init=_INIT, name=f"Dense_{depth}")(inputs)
        logits = activations.T if by_column else activations
        return logits[:, 0] if self.classes == 2 else logits


class _ColumnDense(nn.Module):
    """`nn.Dense`, with the same parameters, for activations shaped `[features, N]`."""

    features: int
    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, columns: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (len(columns), self.features), jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.features,), jnp.float32)
        product = (
            (kernel[:, 0] @ columns)[None] if self.features == 1 else _product(kernel, columns)
        )
        return product + bias[:, None]


@jax.custom_jvp
def _product(kernel: jax.Array, columns: jax.Array) -> jax.Array:
    """`kernel.T @ columns`. The barrier keeps XLA from folding the transpose into a slower dot."""
    return jax.lax.optimization_barrier(kernel.T) @ columns


@_product.defjvp
def _product_jvp(
    primals: tuple[jax.Array, jax.Array], tangents: tuple[jax.Array, jax.Array]
) -> tuple[jax.Array, jax.Array]:
    """Written so that the backward pass has no transposed factor in a product either."""
    (kernel, columns), (kernel_change, columns_change) = primals, tangents
    change = jax.lax.optimization_barrier(jnp.einsum("in,io->no", columns, kernel_change)).T
    return _product(kernel, columns), change + jnp.einsum("io,in->on", kernel, columns_change)
