"""How far to trust a score, and how far to trust many votes, learnt from the votes themselves."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

# The correlations between two votes on one item, given its class, that are tried.
_CORRELATIONS = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
# A larger correlation must predict the votes better by this much in log-likelihood.
_CLEARLY_BETTER = 2.0
# A belief is never taken to rule a class out.
_LEAST_BELIEF = 1e-4
# The power of a belief lies in this range: from no weight to the most that was ever useful.
_POWERS = (0, 3)
# Rows × classes that these few parameters are fitted on.
MOST_CELLS = 100_000


def recalibrate(belief: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
    """`softmax(power · log belief + shift)`, with the power and shifts that best predict the votes.

    A score that knows nothing gets power 0, which leaves the class shares.
    """
    logits = np.log(belief + _LEAST_BELIEF)
    some = slice(None, None, -(-belief.size // MOST_CELLS))
    scores, evidence = logits[some], log_softmax(log_likelihood[some], axis=1)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        power, shift = vector[0], vector[1:]
        prior = log_softmax(power * scores + shift, axis=1)
        pull = np.exp(prior) - softmax(prior + evidence, axis=1)
        # Both have standard normal priors, around the belief as it came.
        value = ((power - 1) ** 2 + shift @ shift) / 2 - logsumexp(prior + evidence, axis=1).sum()
        return value, np.append((pull * scores).sum() + power - 1, pull.sum(axis=0) + shift)

    start = np.append(1, np.zeros(belief.shape[1]))
    bounds = [_POWERS] + [(None, None)] * belief.shape[1]
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return softmax(best[0] * logits + best[1:], axis=1)


def correlation(others: np.ndarray, own: np.ndarray, peers: np.ndarray) -> float:
    """The correlation under which an item's other votes best predict each vote.

    Hard items draw the same mistake from many, so `n` votes are worth fewer than `n` independent
    ones. `others` is the log posterior without the vote, `own` its log-likelihood, both
    `[votes, K]`, and `peers` counts the item's other votes.
    """
    fits = np.array(
        [
            np.log((discount(others, peers, value) * np.exp(own)).sum(axis=1)).sum()
            for value in _CORRELATIONS
        ]
    )
    return _CORRELATIONS[np.argmax(fits >= fits.max() - _CLEARLY_BETTER)]


def discount(log_posterior: np.ndarray, votes: np.ndarray, correlation: float) -> np.ndarray:
    """The posterior, flattened by the design effect of `votes` correlated votes. Ranks are kept."""
    return softmax(log_posterior / (1 + correlation * np.maximum(votes - 1, 0))[:, None], axis=1)
