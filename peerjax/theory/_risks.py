"""The population peer risk for two classes, and when it is convex and bounded."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peerjax._checks import as_logits, as_scalar, as_weights
from peerjax.losses import BaseLoss, logistic, loss_table

# Scores at which `is_convex` looks: 0 and steps of 1/8 to either side.
_PROBE_STEP, _PROBE_POINTS = 0.125, 64


def peer_risk(
    scores: ArrayLike,
    posterior: ArrayLike,
    *,
    mass: ArrayLike | None = None,
    alpha: ArrayLike = 1.0,
    base: BaseLoss = logistic,
) -> jax.Array:
    """The exact expected peer loss on a distribution over finitely many points.

    Args:
        scores: The score at each point, `[N]`.
        posterior: `P(label 1 | point)`, `[N]`. The clean one gives the clean risk, and
            `e0 + (1 - e0 - e1) * posterior` the noisy risk.
        mass: The points' relative probabilities; equal by default.
        alpha: Weight of the peer term. At 0 the result is the ordinary risk.
        base: Any function `(logits, labels)` that returns one value per example.

    >>> scores, noisy = jnp.array([-1.0, 0.0, 1.0]), jnp.array([0.1, 0.46, 0.7])
    >>> round(float(peer_risk(scores, noisy, mass=jnp.array([0.1, 0.5, 0.4]))), 4)
    -0.114
    """
    scores, posterior = as_logits(scores), jnp.asarray(posterior)
    if scores.ndim != 1 or posterior.shape != scores.shape:
        raise ValueError(
            f"scores and posterior must both have shape [N], found {scores.shape} and "
            f"{posterior.shape}."
        )
    mass = None if mass is None else as_weights(mass, len(scores))
    as_zero, as_one = _label_weights(posterior, jnp.average(posterior, weights=mass), alpha)
    if_zero, if_one = loss_table(base, scores)
    return jnp.average(as_zero * if_zero + as_one * if_one, weights=mass)


def peer_threshold(alpha: ArrayLike, noisy_prior: ArrayLike) -> jax.Array:
    """The 0-1 peer risk is least for predicting 1 where the noisy posterior exceeds this.

    It is `1/2 + α(q - 1/2)`, and α* makes it `(1 + e0 - e1) / 2`, the best for clean accuracy.

    >>> round(float(peer_threshold(-5.0, 0.52)), 4)
    0.4
    """
    return 0.5 + jnp.asarray(alpha) * (jnp.asarray(noisy_prior) - 0.5)


def is_bounded(alpha: ArrayLike, noisy_posterior: ArrayLike, noisy_prior: ArrayLike) -> jax.Array:
    """Whether the logistic and hinge peer risks have a lower bound over unrestricted scores.

    They do if `αq <= η <= 1 - α(1 - q)` for every value η in `noisy_posterior`. On a sample that
    the model can interpolate, η is the label itself, so that no positive α passes.

    >>> [bool(is_bounded(alpha, jnp.array([0.1, 0.46, 0.7]), 0.52)) for alpha in (0.19, 0.2)]
    [True, False]
    """
    weights = _label_weights(jnp.asarray(noisy_posterior), noisy_prior, alpha)
    return (jnp.stack(weights) >= 0).all()


def max_bounded_alpha(e0: ArrayLike, e1: ArrayLike, noisy_prior: ArrayLike) -> jax.Array:
    """`min(e0/q, e1/(1 - q))`: up to this α, `is_bounded` holds whatever the features.

    No larger α is bounded if each class is certain somewhere.

    >>> round(26 * float(max_bounded_alpha(0.1, 0.3, 0.52)), 4)
    5.0
    """
    return jnp.minimum(jnp.divide(e0, noisy_prior), jnp.divide(e1, 1 - jnp.asarray(noisy_prior)))


def is_convex(alpha: ArrayLike, *, base: BaseLoss = logistic) -> jax.Array:
    """Whether Lemma 8 makes the peer risk convex in the scores, whatever the noise.

    It asks for `α <= 1` and a convex base loss with the same curvature for both labels. The
    curvature is compared numerically, on a grid of scores from -8 to 8. `False` means that the
    lemma does not apply, which for `α <= 0` and a convex base does not rule convexity out.

    >>> from peerjax.losses import hinge
    >>> bool(is_convex(1.0)), bool(is_convex(1.5)), bool(is_convex(1.0, base=hinge))
    (True, False, False)
    """
    table = loss_table(base, _PROBE_STEP * jnp.arange(-_PROBE_POINTS, _PROBE_POINTS + 1))
    curvature = jnp.diff(table, 2, axis=1)
    rounding = 16 * jnp.finfo(table.dtype).eps * jnp.abs(table).max()
    even = jnp.abs(curvature[0] - curvature[1]) <= rounding
    return (as_scalar("alpha", alpha) <= 1) & (curvature >= -rounding).all() & even.all()


def _label_weights(
    posterior: jax.Array, prior: ArrayLike, alpha: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """What multiplies a point's loss against label 0, and against label 1, in the peer risk."""
    alpha, prior = as_scalar("alpha", alpha), as_scalar("noisy_prior", prior)
    return 1 - posterior - alpha * (1 - prior), posterior - alpha * prior
