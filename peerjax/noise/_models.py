"""Noise that a single matrix cannot describe. A model maps `(key, features, labels)` to labels."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from peerjax._checks import are_chances, as_labels, check_rate, check_shape, is_traced
from peerjax.noise._transition import draw_from, flip_labels

Model = Callable[..., ArrayLike]

# Each row gathers a whole matrix of its class, so few rows are handled together.
_ROWS_AT_ONCE = 8
# Labels count as shuffled if their agreement is within this many standard deviations of chance and
# Cohen's kappa is below this. Fewer rows cannot tell that from heavy noise.
_ORDER_DEVIATIONS, _LEAST_AGREEMENT, _FEWEST_ORDERED = 3, 0.1, 100


def instance_dependent(rate: float, *, spread: float = 0.1) -> Model:
    """Flips that depend on the features, after Algorithm 2 of Xia et al. (2020).

    Each row's chance of a wrong label is normal around `rate`, with deviation `spread`. It is cut
    off evenly on both sides, so that `rate` is the expected share of wrong labels. The wrong class
    is drawn from `softmax(x @ W[true class])`, where `W` is standard normal. Two classes leave no
    such choice, so there the chances are handed out in the order of `x @ W[true class]`.

    >>> features = jax.random.normal(jax.random.key(0), (2000, 5))
    >>> labels = features[:, :3].argmax(axis=1)
    >>> noisy = instance_dependent(0.3)(jax.random.key(1), features, labels)
    >>> round(float((noisy != labels).mean()), 1)
    0.3
    """
    check_rate("rate", rate)
    if not spread > 0:
        raise ValueError(f"spread must be positive, found {spread}.")
    return _InstanceDependent(float(rate), float(spread))


def per_row(transitions: ArrayLike) -> Model:
    """Flips row `i` by its own matrix `transitions[i]`; the shape is `[N, K, K]`."""
    return lambda key, features, labels: transitions


def fixed(noisy_labels: ArrayLike) -> Model:
    """The same labels `[N]` for every seed, such as the answers that people really gave."""

    def model(key: jax.Array, features: Any, labels: Any) -> ArrayLike:
        if np.shape(labels) == np.shape(noisy_labels) and not is_traced(labels, noisy_labels):
            check_order(np.asarray(labels), np.asarray(noisy_labels))
        return noisy_labels

    return model


def check_order(labels: np.ndarray, noisy_labels: np.ndarray) -> None:
    """Refuses noisy labels that agree with the true ones only as often as shuffled ones would."""
    rows, codes = len(labels), np.unique([labels, noisy_labels], return_inverse=True)[1]
    true, noisy = (
        np.bincount(one, minlength=codes.max() + 1) / rows for one in codes.reshape(2, -1)
    )
    agreed, chance = np.mean(labels == noisy_labels), true @ noisy
    # The variance of the agreement over all orders of the rows.
    variance = (chance + chance**2 - (true * noisy) @ (true + noisy)) / rows
    slack = min(_ORDER_DEVIATIONS * np.sqrt(abs(variance)), _LEAST_AGREEMENT * (1 - chance))
    if rows >= _FEWEST_ORDERED and abs(agreed - chance) < slack and max(*true, *noisy) < 1:
        raise ValueError(
            f"The noisy labels agree with the true ones on {agreed:.1%} of the rows, and shuffled "
            f"ones would on {chance:.1%}. They seem to be in another row order; put both in the "
            f"order of the features."
        )


def draw_labels(
    key: jax.Array, noise: Model | ArrayLike, features: Any, labels: Any, classes: int
) -> jax.Array:
    """Noisy labels `[N]` from a transition matrix or a model.

    A model of your own returns labels `[N]`, each row's chances of each label `[N, K]`, or each
    row's matrix `[N, K, K]`. It may use NumPy, except under `jit`.
    """
    if not callable(noise):
        return flip_labels(key, labels, noise)
    if isinstance(noise, _InstanceDependent):
        return noise(key, features, labels, classes)
    result: Any = noise(key, features, labels)
    if not isinstance(result, jax.core.Tracer):
        result = np.asarray(result)
        _check_values(result, classes)
    result, rows = jnp.asarray(result), len(labels)
    rule = (
        f"noise must give labels [{rows}], chances [{rows}, {classes}] or matrices "
        f"[{rows}, {classes}, {classes}]"
    )
    check_shape(result, (rows, classes, classes)[: max(1, result.ndim)], rule)
    if result.ndim == 1:
        return as_labels(result)
    # The model may have used the key itself.
    key = jax.random.fold_in(key, 1)
    return draw_from(key, result) if result.ndim == 2 else flip_labels(key, labels, result)


@dataclasses.dataclass(frozen=True)
class _InstanceDependent:
    rate: float
    spread: float

    def __call__(
        self, key: jax.Array, features: ArrayLike, labels: ArrayLike, classes: int | None = None
    ) -> jax.Array:
        """Under `jit`, `classes` cannot be read from the labels and must be given."""
        classes = classes or max(2, int(np.max(labels)) + 1)
        features = jnp.asarray(features, float)
        labels = as_labels(labels, len(features))
        return _flip_by_features(key, features, labels, self.rate, self.spread, classes)


@functools.partial(jax.jit, static_argnums=5)
def _flip_by_features(
    key: jax.Array, features: jax.Array, labels: jax.Array, rate: float, spread: float, classes: int
) -> jax.Array:
    chance_key, matrix_key, draw_key = jax.random.split(key, 3)
    features = features.reshape(len(features), -1)
    reach = jnp.minimum(rate, 1 - rate) / spread
    offsets = jax.random.truncated_normal(chance_key, -reach, reach, labels.shape)
    wrong = jnp.clip(rate + spread * jnp.where(reach > 0, offsets, 0), 0, 1)
    matrices = jax.random.normal(matrix_key, (classes, features.shape[1], classes))
    affinity = jax.lax.map(
        lambda row: jnp.matmul(row[0], matrices[row[1]], precision="highest"),
        (features, labels),
        batch_size=_ROWS_AT_ONCE,
    )
    if classes == 2:
        # Sorting within each class leaves both with the same rate.
        by_affinity, by_chance = (jnp.lexsort((part, labels)) for part in (affinity[:, 0], wrong))
        wrong = wrong.at[by_affinity].set(wrong[by_chance])
    is_true = labels[:, None] == jnp.arange(classes)
    others = wrong[:, None] * jax.nn.softmax(jnp.where(is_true, -jnp.inf, affinity))
    return draw_from(draw_key, jnp.where(is_true, 1 - wrong[:, None], others))


def _check_values(result: np.ndarray, classes: int) -> None:
    if result.ndim == 1:
        if result.dtype.kind not in "iub":
            raise TypeError(f"noise must give whole labels 0..K-1, found {result.dtype}.")
        bad, rule = (result < 0) | (result >= classes), f"labels in 0..{classes - 1}"
    elif result.ndim in (2, 3):
        valid = are_chances(result)
        bad, rule = ~valid.reshape(len(valid), -1).all(axis=1), "chances that sum to 1"
    else:
        return
    if bad.any():
        row = bad.argmax()
        raise ValueError(f"noise must give {rule}, found {result[row].tolist()} for row {row}.")
