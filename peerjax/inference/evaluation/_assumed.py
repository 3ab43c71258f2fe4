"""The true labels as far as one label a row shows them: the noise undone, at three levels."""

import numpy as np

from peerjax.inference._records import Noise

_TINY = 1e-9
# Classes that the labels tell apart more weakly than this are not told apart at all.
_SINGULAR = 0.02
# In simulations the wrong share comes out too high by about this multiple of the squared overlap.
# That matters little for learning, but would flatter a model's accuracy.
_ABSORBED = 0.7
# The most noise still leaves this much of what tells the classes apart under the estimate.
_LEAST_LEFT = 0.3


def unmix(labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """Weights on the classes, `[N, K]`, whose mean over the noise marks each row's true class."""
    return unmixing(transition)[labels]


def unmixing(transition: np.ndarray) -> np.ndarray:
    """`unmix` of each label."""
    weights = np.linalg.pinv(transition, rcond=_SINGULAR)
    return weights + (1 - weights.sum(axis=1, keepdims=True)) / len(weights)


def plausible_noise(noise: Noise, sizes: np.ndarray, *, by_class: bool) -> list[np.ndarray]:
    """The matrix as estimated, with the least noise and with the most, for classes of `sizes`.

    `by_class` takes each class to the end of its own range, and otherwise only the wrong share.
    """
    classes, (share, lower, _) = len(sizes), noise.wrong_share
    rates, least = 1 - np.diag(noise.transition), 1 - np.diag(noise.upper)
    more = np.minimum(noise.most_random - rates, (1 - _LEAST_LEFT) * (1 - 1 / classes - rates))
    more = more.clip(0)
    if not by_class:
        least = rates * lower / (share + _TINY)
        # The classes' errors are independent, so they partly cancel.
        more *= np.linalg.norm(sizes * more) / max(sizes @ more, _TINY)
    hidden = min(_ABSORBED * noise.overlap**2 / (share + _TINY), 1)
    flips = (noise.transition + _TINY) * (1 - np.eye(classes))
    flips /= flips.sum(axis=1, keepdims=True)
    levels = np.maximum(least, rates * (1 - hidden)), least, rates + more
    return [np.diag(1 - level) + level[:, None] * flips for level in levels]
