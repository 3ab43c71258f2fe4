"""The training of one neural member on every fold, as a pure function of arrays."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from peerjax import losses, train

# Matches the two losses' slopes at a zero score, so that one scale of penalties suits both.
_PEER_SCALE = 4


def member_trainer(
    widths: tuple[int, ...], classes: int, steps: int, rate: float
) -> Callable[..., list[jax.Array]]:
    """Gives each layer's kernels and then each layer's biases, with a first axis over the folds."""
    config = train.Config(
        model=train.MLP(widths, classes),
        loss=_loss,
        optimizer=optax.adam(optax.cosine_decay_schedule(rate, steps)),
        steps=steps,
        records=1,
        check_collapse=False,
    )

    def train_member(
        keys: jax.Array,
        first_kernels: list[jax.Array],
        is_peer: jax.Array,
        penalty: jax.Array,
        features: jax.Array,
        labels: jax.Array,
        weights: jax.Array,
        transition: jax.Array,
    ) -> list[jax.Array]:
        def train_fold(key: jax.Array, kernels: list[jax.Array], fold: jax.Array) -> list[Any]:
            params = {
                f"Dense_{depth}": {"kernel": kernel, "bias": jnp.zeros_like(kernel[0])}
                for depth, kernel in enumerate(kernels)
            }
            arguments = {"is_peer": is_peer, "transition": transition}
            settings = train.Settings(
                l2=penalty, split=fold, loss_args=arguments, variables={"params": params}
            )
            key = jax.random.wrap_key_data(key, impl="threefry2x32")
            result = train.run(key, train.Data(features, labels, weights), settings, config)
            layers = [result.variables["params"][name] for name in params]
            return [layer[name] for name in ("kernel", "bias") for layer in layers]

        return jax.vmap(train_fold)(keys, first_kernels, jnp.arange(len(keys)))

    return train_member


def _loss(
    logits: jax.Array,
    labels: jax.Array,
    weights: jax.Array,
    transition: jax.Array,
    is_peer: jax.Array,
) -> jax.Array:
    """Peer loss needs no rates for two classes. With more, pair flips bias it, so it corrects."""
    base = losses.sigmoid
    if logits.ndim == 2:
        base = functools.partial(losses.backward_corrected, transition=transition, base=base)
    peer = losses.expected_peer_loss(logits, labels, base=base, weights=weights)
    corrected = losses.forward_corrected(logits, labels, transition) * weights / weights.mean()
    return jnp.where(is_peer, _PEER_SCALE * peer, corrected)
