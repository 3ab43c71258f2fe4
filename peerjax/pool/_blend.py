"""Weighs the pool's members by their held-out scores, and joins them into one scorer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from peerjax.pool._sample import Sample
from peerjax.pool._scorers import Blend, Scorer

# From weights and further parameters to a negative log-likelihood and its two gradients.
_Misfit = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]

_SMALLEST_WEIGHT = 0.003
_MAX_CELLS = 100_000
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
    mixing = transition if sample.classes > 2 else np.ones((1, 1))
    unmixing, identity = np.linalg.pinv(mixing, rcond=1e-2), np.eye(len(mixing))
    maps = [unmixing if family.scores_noisy else identity for family in families]
    scores = np.concatenate(
        [
            family.scores @ matrix.astype(np.float32)
            for family, matrix in zip(families, maps, strict=True)
        ]
    )
    scores[~np.isfinite(scores).all(axis=(1, 2))] = 0
    means = scores.mean(axis=1, dtype=float)
    scores -= means[:, None].astype(np.float32)
    spreads = np.sqrt(np.einsum("mnc,mnc->m", scores, scores) / scores[0].size)
    alive = spreads > _LEAST_SPREAD

    priors = {name: prior for family in families for name, prior in family.priors.items()}
    weights, coefficients = np.zeros((2, len(scores)))
    if alive.any():
        scaled = scores[alive] / spreads[alive, None, None]
        if sample.classes == 2:
            misfit, extra = _correlation_misfit(scaled, sample), 0
        else:
            misfit, extra = _likelihood_misfit(scaled, sample, likelihood), 1 + sample.classes
        weights[alive] = _weigh(misfit, extra, np.log(list(priors.values()))[alive], pull)
        coefficients[alive] = weights[alive] / spreads[alive]
    blended = np.tensordot(coefficients.astype(np.float32), scores, 1).astype(float)
    spread = blended.std() or 1.0
    coefficients /= spread

    def build() -> Blend:
        shares = np.split(coefficients, np.cumsum([len(family.priors) for family in families]))
        used = [index for index in range(len(families)) if shares[index].any()]
        parts = [families[index].build(shares[index]) for index in used]
        return Blend(parts, [maps[index] for index in used], -coefficients @ means)

    return Stack(blended / spread, dict(zip(priors, weights.tolist(), strict=True)), build)


def _weigh(misfit: _Misfit, extra: int, log_prior: np.ndarray, pull: float) -> np.ndarray:
    """Weights on the simplex that trade `misfit`, with its `extra` parameters, against a prior."""
    count = len(log_prior)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        weights, departure = softmax(vector[:count]), log_softmax(vector[:count]) - log_prior
        value, by_weight, by_extra = misfit(weights, vector[count:])
        by_weight = by_weight + pull * departure
        by_logit = weights * (by_weight - weights @ by_weight)
        return value + pull * weights @ departure, np.concatenate([by_logit, by_extra])

    start = np.concatenate([log_prior, np.zeros(extra)])
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 80})
    weights = softmax(found.x[:count])
    weights[weights < min(_SMALLEST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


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
        unexplained = max(1 - slope**2 * variance, 0) + 1e-3
        gradient = rows * slope * (slope * gram @ weights - reach) / unexplained
        return rows / 2 * np.log(unexplained), gradient, extra

    return misfit


def _likelihood_misfit(scores: np.ndarray, sample: Sample, evidence: np.ndarray) -> _Misfit:
    """The noisy labels' negative log-likelihood; `extra` holds a log slope and the biases."""
    rows = sample.distinct[:: -(-len(sample.distinct) * sample.classes // _MAX_CELLS)]
    flat = scores[:, rows].reshape(len(scores), -1)
    chances = evidence[rows] + 1e-3
    # Scaled so that each of these parameters has about the curvature of the weights.
    unit = 2 / np.sqrt(len(rows))

    def misfit(weights: np.ndarray, extra: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        slope, bias = 2 * np.exp(np.clip(unit * extra[0], -5, 3)), unit * extra[1:]
        blend = (weights.astype(np.float32) @ flat).reshape(chances.shape)
        clean = softmax(slope * blend + bias, axis=1)
        likelihood = (clean * chances).sum(axis=1, keepdims=True)
        residual = clean * (1 - chances / likelihood)
        by_weight = slope * (flat @ residual.ravel().astype(np.float32))
        by_extra = unit * np.concatenate([[weights @ by_weight], residual.sum(axis=0) + bias])
        return bias @ bias / 2 - np.log(likelihood).sum(), by_weight, by_extra

    return misfit
