"""Peer loss (Liu & Guo): the base loss, less α times the loss of a mismatched pair."""

from collections.abc import Callable, Hashable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._checks import as_pair, as_rate, as_scalar
from peerjax._examples import checked, nan_if_stray, one_hot, ratio, unsharded
from peerjax.losses._base import logistic
from peerjax.losses._labels import (
    BaseLoss,
    apply_base,
    loss_table,
    weigh,
    without_masked,
)


def peer_indices(key: jax.Array, n: int) -> tuple[jax.Array, jax.Array]:
    """Draws peers `(j, k)` for `n` rows, with `i`, `j[i]` and `k[i]` all distinct.

    They are the two rows that follow `i` in one random cyclic order, so each row's pair is
    uniform and every row serves once in each role.

    >>> j, k = peer_indices(jax.random.key(0), 5)
    >>> all(len({i, int(j[i]), int(k[i])}) == 3 for i in range(5))
    True
    """
    _check_three_rows(n)
    return _next_two(jax.random.permutation(key, n), n)


def peer_loss(
    key: jax.Array,
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    alpha: ArrayLike = 1.0,
    base: BaseLoss = logistic,
    weights: ArrayLike | None = None,
    axis_name: Hashable | None = None,
) -> jax.Array:
    """Peer loss with sampled peers: `base(t[i], y[i]) - alpha * base(t[j], y[k])`.

    Args:
        key: Draws the peers, as `peer_indices` does. With `axis_name`, give every device the
            same key.
        logits: Scores `[N]` or logits `[..., K]`, with at least 3 examples. Peers come from all
            the leading axes.
        labels: Noisy labels `[...]`, or soft labels `[..., K]`.
        alpha: Weight of the peer term; any real number, and it may be traced. At 1 the loss
            targets balanced error whatever the noise rates, and at 0 it is the base loss.
        base: Any function `(logits, labels)` that returns one value per example.
        weights: Non-negative row weights or a boolean mask, `[...]`. They weigh the peers too,
            and the result includes them: its plain mean is the weighted risk. Rows of weight 0
            may hold anything. With fewer than three other rows, the peer term is 0.
        axis_name: A `pmap`, `shard_map` or `vmap` axis over which the batch is split. Peers
            then come from the whole batch.

    Returns:
        One value per example.

    >>> scores, labels = jnp.array([2.0, 1.0, -1.0, -2.0]), jnp.array([1, 1, 0, 0])
    >>> peer_loss(jax.random.key(0), scores, labels).shape
    (4,)
    """
    logits, labels, weights, shape = checked(logits, labels, weights)
    alpha = as_scalar("alpha", alpha)
    rows = len(labels)
    if axis_name is not None:
        logits, labels, weights = jax.lax.all_gather(
            (logits, labels, weights), axis_name, tiled=True
        )
        whole = peer_loss(key, logits, labels, alpha=alpha, base=base, weights=weights)
        first = jax.lax.axis_index(axis_name) * rows
        return jax.lax.dynamic_slice_in_dim(whole, first, rows).reshape(shape)

    _check_three_rows(rows)
    logits, labels, weights = unsharded((logits, labels, weights))
    order = jax.random.permutation(key, rows)
    if weights is None:
        j, k = _next_two(order, rows)
        own_share = peer_share = jnp.ones(())
    else:
        active = weights != 0
        count = active.sum()
        j, k = _next_two(order[jnp.argsort(~active[order], stable=True)], count)
        own_share = ratio(rows * weights, weights.sum())
        pairs = own_share.sum() ** 2 - jnp.square(own_share).sum()
        scale = jnp.where(active & (count >= 3), ratio(rows * (count - 1.0), pairs), 0)
        peer_share = scale * own_share[j] * own_share[k]
    own = nan_if_stray(apply_base(base, logits, labels), logits, labels)
    present = labels[k] if labels.ndim == 1 else without_masked(labels[k].T, logits[j]).T
    peer = apply_base(base, logits[j], present)
    if logits.ndim == 2 and labels.ndim == 1:
        peer = jnp.where(jnp.isneginf(logits[j, labels[k]]), 0, peer)
    return (own_share * own - alpha * peer_share * peer).reshape(shape)


def expected_peer_loss(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    alpha: ArrayLike = 1.0,
    base: BaseLoss = logistic,
    weights: ArrayLike | None = None,
    replace: bool = False,
    axis_name: Hashable | None = None,
) -> jax.Array:
    """The exact mean of `peer_loss` over its draws, for each example, in O(NK) and with no key.

    It has the same expectation as the sampled loss and less variance, so prefer it for training.
    The arguments are those of `peer_loss`, and:

    Args:
        replace: Average over all pairs `(j, k)` rather than those distinct from each other and
            from `i`. At `alpha = 1` that shrinks the risk by `(N - 1) / N`. It allows `N < 3`.

    >>> from peerjax.losses import zero_one
    >>> scores, labels = jnp.array([1.0, 1, -1, -1, 1]), jnp.array([1, 1, 0, 0, 0])
    >>> round(float(expected_peer_loss(scores, labels, base=zero_one).mean()), 4)
    -0.4
    """
    logits, labels, weights, shape = checked(logits, labels, weights)
    alpha = as_scalar("alpha", alpha)
    rows = len(labels) * (1 if axis_name is None else jax.lax.axis_size(axis_name))
    if not replace:
        _check_three_rows(rows)

    def total(values: jax.Array) -> jax.Array:
        local = values.sum(axis=-1)
        return local if axis_name is None else jax.lax.psum(local, axis_name)

    if weights is None:
        share, active = jnp.ones(len(labels)), jnp.ones(len(labels), bool)
        count, pairs = jnp.asarray(float(rows)), jnp.asarray(rows * (rows - 1.0))
    else:
        active = weights != 0
        share = ratio(rows * weights, total(weights))
        count = total(active.astype(float))
        pairs = total(share) ** 2 - total(jnp.square(share))

    every, is_label = loss_table(base, logits), one_hot(logits, labels).T
    table = share * without_masked(every, logits)
    unmasked = weigh(is_label, table).sum(axis=0)
    # A row whose own label is masked has an infinite loss, which must not reach its peers.
    own = unmasked if logits.ndim == 1 else share * weigh(is_label, every).sum(axis=0)
    own = nan_if_stray(own, logits, labels)
    as_score = (total(share * is_label)[:, None] * table).sum(axis=0)
    if replace:
        return (own - alpha * share * total(as_score) / float(rows) ** 2).reshape(shape)
    others = _sum_over_other_pairs(table, is_label, share, unmasked, as_score, total)
    scale = jnp.where(active & (count >= 3), ratio(rows, (count - 2) * pairs), 0)
    return (own - alpha * scale * others).reshape(shape)


def optimal_alpha(e0: ArrayLike, e1: ArrayLike, noisy_prior: ArrayLike) -> jax.Array:
    """α* = (e0 - e1) / (2q - 1), at which peer loss targets clean accuracy (Theorem 5).

    `noisy_prior` is q, the share of noisy labels that are 1. α* can be any real number and is
    ill-conditioned near q = 1/2. At q = 1/2 the result is 0 if `e0 == e1`, where every α works,
    and otherwise NaN, since none does.

    >>> round(float(optimal_alpha(0.1, 0.3, 0.52)), 3)
    -5.0
    """
    e0, e1 = as_pair("e0", e0, "e1", e1)
    gap, tilt = e0 - e1, 2 * as_rate("noisy_prior", noisy_prior) - 1
    return jnp.where((tilt == 0) & (gap != 0), jnp.nan, ratio(gap, tilt))


def _sum_over_other_pairs(
    table: jax.Array,
    is_label: jax.Array,
    share: jax.Array,
    own: jax.Array,
    as_score: jax.Array,
    total: Callable[[jax.Array], jax.Array],
) -> jax.Array:
    """For each i, the sum of `w[j] w[k] base(t[j], y[k])` over j ≠ k that both differ from i."""
    as_label = share * weigh(is_label, total(table)[:, None]).sum(axis=0)
    as_both = share * own
    return total(as_score - as_both) - as_score - as_label + 2 * as_both


def _next_two(order: jax.Array, count: int | jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row's two successors in the cycle formed by the first `count` rows of `order`."""
    place = jnp.zeros_like(order).at[order].set(jnp.arange(len(order), dtype=order.dtype))
    length = jnp.maximum(count, 1)
    return order[(place + 1) % length], order[(place + 2) % length]


def _check_three_rows(rows: int) -> None:
    if rows < 3:
        raise ValueError(
            f"Peer loss needs at least 3 rows, so that a row and its two peers differ; "
            f"found {rows}. Use a larger batch."
        )
