"""Weighs the pool's members by their held-out scores, and joins them into one scorer.

The gradients are written out, since compiling them for each table would take longer than the fit
of the weights does. Tests compare them with JAX's.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from peerjax.inference.limits import MANY_CLASSES
from peerjax.pool._sample import Sample
from peerjax.pool._scorers import Blend, Scorer

# From weights and further parameters to a negative log-likelihood and its two gradients.
_Misfit = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]

# A member with less weight is left out of the model, which then predicts faster.
_SMALLEST_WEIGHT = 0.003
_ITERATIONS = 80
# So few weights are settled by this many scores, so long as they come from enough rows.
_MAX_CELLS, _ENOUGH_ROWS = 100_000, 1000
# Directions that the noise shrinks by more than this cannot be recovered, and are dropped.
_LEAST_UNMIXED = 1e-2
# No blend is taken to explain all the labels, and no label to be impossible.
_LEAST_UNEXPLAINED, _LEAST_CHANCE = 1e-3, 1e-3
# The slope from standardised scores to logits starts here, and its logarithm stays this near.
_SLOPE, _SLOPE_RANGE = 2.0, (-5, 3)
# Scores that vary less are rounding error, which can follow the labels.
_LEAST_SPREAD = 1e-5


class Family(NamedTuple):
    """Members that share their fitting.

    Attributes:
        priors: Each member's name, and its weight before any evidence, on any scale.
        scores: Held-out scores, `[members, rows, columns]`.
        build: Gives the scorer of new rows that sums the members with the given coefficients.
        scores_noisy: Whether the scores estimate the noisy label rather than the true class.
    """

    priors: dict[str, float]
    scores: np.ndarray
    build: Callable[[np.ndarray], Scorer]
    scores_noisy: bool


class Stack(NamedTuple):
    """Held-out blended scores `[rows, columns]`, the members' weights, and the scorer's maker."""

    scores: np.ndarray
    weights: dict[str, float]
    build: Callable[[], Blend]

    def uses(self, family: Family) -> bool:
        return any(self.weights[name] for name in family.priors)


def stack(
    families: Sequence[Family],
    sample: Sample,
    transition: np.ndarray,
    likelihood: np.ndarray,
    pull: float,
) -> Stack:
    """Blends members into a standardised score of the true class.

    With two classes the weights maximise the blend's correlation with the noisy label, which
    noise only scales. With more, they maximise the chance of the evidence, given its `likelihood`.
    It takes `pull` nats of evidence to move the weights one nat away from their prior.
    """
    # With two classes noise only scales a score. With very many, its matrix is too rough to undo.
    unmixing = one = np.ones((), np.float32)
    if 2 < sample.classes <= MANY_CLASSES:
        unmixing = np.linalg.pinv(transition, rcond=_LEAST_UNMIXED).astype(np.float32)
    maps = [unmixing if family.scores_noisy else one for family in families]
    scores = np.concatenate(
        [
            family.scores @ matrix if matrix.ndim else family.scores
            for family, matrix in zip(families, maps, strict=True)
        ],
        dtype=np.float32,
    )
    scores[~np.isfinite(scores).all(axis=(1, 2))] = 0
    means = scores.mean(axis=1, dtype=float)
    scores -= means[:, None].astype(np.float32)
    spreads = np.sqrt(np.einsum("mnc,mnc->m", scores, scores) / scores[0].size)
    alive = spreads > _LEAST_SPREAD

    priors = {name: prior for family in families for name, prior in family.priors.items()}
    weights, coefficients = np.zeros((2, len(scores)))
    if alive.any():
        rows = _weighed_rows(sample)
        scaled = scores[:, rows][alive] / spreads[alive, None, None]
        if sample.classes == 2:
            misfit, extra = _correlation_misfit(scaled, sample), 0
        else:
            misfit, extra = _likelihood_misfit(scaled, likelihood[rows]), 1 + sample.classes
        weights[alive] = _weigh(misfit, extra, np.log(list(priors.values()))[alive], pull)
        coefficients[alive] = weights[alive] / spreads[alive]
    blended = np.tensordot(coefficients.astype(np.float32), scores, 1)
    if sample.classes <= MANY_CLASSES:  # With more, single precision saves gigabytes.
        blended = blended.astype(float)
    spread = float(blended.std(dtype=float)) or 1.0
    coefficients /= spread

    def build() -> Blend:
        shares = np.split(coefficients, np.cumsum([len(family.priors) for family in families]))
        used = [index for index in range(len(families)) if shares[index].any()]
        parts = [families[index].build(shares[index]) for index in used]
        return Blend(parts, [maps[index] for index in used], -coefficients @ means)

    return Stack(blended / spread, dict(zip(priors, weights.tolist(), strict=True)), build)


def _weighed_rows(sample: Sample) -> np.ndarray | slice:
    if sample.classes == 2:
        return slice(None)
    enough = max(_MAX_CELLS // sample.classes, _ENOUGH_ROWS)
    return sample.distinct[:: -(-len(sample.distinct) // enough)]


def _weigh(misfit: _Misfit, extra: int, log_prior: np.ndarray, pull: float) -> np.ndarray:
    """Weights on the simplex that trade `misfit`, with its `extra` parameters, against a prior.

    The search is over their roots. In logits, a long step would leave a useful member with no
    weight, and with no slope to come back by.
    """
    start = np.concatenate([np.sqrt(softmax(log_prior)), np.zeros(extra)])
    objective = _with_prior(misfit, log_prior, pull)
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}
    )
    weights = np.square(found.x[: len(log_prior)])
    weights /= weights.sum()
    weights[weights < min(_SMALLEST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _with_prior(
    misfit: _Misfit, log_prior: np.ndarray, pull: float
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """Adds `pull` times the divergence from the prior. Takes the weights' roots, then the rest."""
    count = len(log_prior)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        roots = vector[:count]
        weights = np.square(roots) / (roots @ roots)
        departure = np.log(weights + np.finfo(float).tiny) - log_prior
        value, by_weight, by_extra = misfit(weights, vector[count:])
        by_weight = by_weight + pull * departure
        by_root = 2 * roots / (roots @ roots) * (by_weight - weights @ by_weight)
        return value + pull * weights @ departure, np.concatenate([by_root, by_extra])

    return objective


def _correlation_misfit(scores: np.ndarray, sample: Sample) -> _Misfit:
    """The labels' Gaussian negative log-likelihood after the best rescaling of the blend."""
    root = np.sqrt(sample.weights)
    residual = root * (sample.labels - np.average(sample.labels, 0, sample.weights))
    flat = root * scores[:, :, 0]
    gram = (flat @ flat.T).astype(float) / len(residual)
    reach = flat @ residual / len(residual) / residual.std()
    rows = len(sample.distinct)

    def misfit(weights: np.ndarray, extra: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        variance = weights @ gram @ weights + 1e-9
        slope = max(weights @ reach, 0) / variance
        unexplained = max(1 - slope**2 * variance, 0) + _LEAST_UNEXPLAINED
        gradient = rows * slope * (slope * gram @ weights - reach) / unexplained
        return rows / 2 * np.log(unexplained), gradient, extra

    return misfit


def _likelihood_misfit(scores: np.ndarray, evidence: np.ndarray) -> _Misfit:
    """The noisy labels' negative log-likelihood; `extra` holds a log slope and the biases."""
    flat = scores.reshape(len(scores), -1)
    chances = evidence + _LEAST_CHANCE * min(1, MANY_CLASSES / evidence.shape[1])
    # Scaled so that each of these parameters has about the curvature of the weights.
    unit = 2 / np.sqrt(len(evidence))

    def misfit(weights: np.ndarray, extra: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        slope, bias = _SLOPE * np.exp(np.clip(unit * extra[0], *_SLOPE_RANGE)), unit * extra[1:]
        blend = (weights.astype(np.float32) @ flat).reshape(chances.shape)
        clean = softmax(slope * blend + bias, axis=1)
        likelihood = (clean * chances).sum(axis=1, keepdims=True)
        residual = clean * (1 - chances / likelihood)
        by_weight = slope * (flat @ residual.ravel().astype(np.float32))
        by_extra = unit * np.concatenate([[weights @ by_weight], residual.sum(axis=0) + bias])
        return bias @ bias / 2 - np.log(likelihood).sum(), by_weight, by_extra

    return misfit
