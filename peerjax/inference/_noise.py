"""What held-out scores say about the noise, and whether to believe it."""

import dataclasses
from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from peerjax.inference._curve_link import fit_curve_link
from peerjax.inference._known import Known
from peerjax.inference._softmax_link import fit_softmax_link
from peerjax.kappa import estimate_noise

Status = Literal["ok", "overlap", "no_signal"]

# Above the usual 2, because the score was itself chosen to agree with these labels.
_SIGNAL_Z = 3.2
# A class is pure somewhere if its most typical quarter has at least this mean posterior.
_PURE = 0.9


@dataclasses.dataclass(frozen=True)
class Noise:
    """The transition matrix to report, with an approximate 95% interval for each entry."""

    transition: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    status: Status


@dataclasses.dataclass(frozen=True)
class NoiseFit:
    """`transition` is the best guess, which guides learning even if it is too weak to report."""

    link: Callable[[np.ndarray], np.ndarray]
    transition: np.ndarray
    noise: Noise


def fit_noise(scores: np.ndarray, labels: np.ndarray, classes: int, known: Known) -> NoiseFit:
    """Takes standardised scores `[N, 1]` for two classes and `[N, K]` for more."""
    identity = np.eye(classes)
    if classes == 2:
        found = estimate_noise(scores[:, 0], labels, trusted_label=known.trusted)
        link, transition, errors = fit_curve_link(scores[:, 0], labels, found, known)
        clean = link(scores)
        pure = np.array([found.e0_levels_off, found.e1_levels_off])
        ceiling = np.array([[0, found.e0_upper], [found.e1_upper, 0]], float)
    else:
        link, transition, errors = fit_softmax_link(scores, labels, known)
        clean = link(scores)
        pure, ceiling = is_pure(clean), transition
    if known.transition is not None:
        transition, errors = known.transition, 0 * errors
    errors = errors * known.possible_flips(classes)
    lower, upper = (np.clip(transition + side * 2 * errors, 0, 1) for side in (-1, 1))
    # Those errors vanish at rates near 0 and 1, where even the true labels would leave more doubt.
    least, most = _wilson(transition, clean.sum(axis=0)[:, None])
    lower = np.where(errors > 0, np.minimum(lower, least), lower)
    upper = np.where(errors > 0, np.maximum(upper, most), upper)

    status: Status = "ok"
    if not has_signal(scores, labels, classes):
        status = "no_signal"
        if known.transition is None:
            unbounded = Noise(identity, 0 * identity, 1.0 * known.possible_flips(classes), status)
            return NoiseFit(link, transition, unbounded)
    elif known.transition is None and known.prior is None and not pure.all():
        status = "overlap"
        lower[~pure] *= identity[~pure]
        upper[~pure] = np.maximum(upper, np.maximum(ceiling, identity))[~pure]
    return NoiseFit(link, transition, Noise(transition, lower, upper, status))


def _wilson(shares: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, at two standard errors."""
    centre = (rows * shares + 2) / (rows + 4)
    reach = 2 * np.sqrt(rows * shares * (1 - shares) + 1) / (rows + 4)
    return np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)


def has_signal(scores: np.ndarray, labels: np.ndarray, classes: int) -> bool:
    """Whether the scores agree with the labels more than under a random pairing of the two."""
    if classes == 2:
        scores = np.hstack([-scores, scores])
    # Halfway to ranks, so that a few extreme scores cannot carry the test.
    scores = scores / (scores.std() or 1.0) + pd.DataFrame(scores).rank(pct=True).to_numpy() * 3.5
    scores, hot = scores - scores.mean(axis=0), np.eye(classes)[labels]
    hot -= hot.mean(axis=0)
    variance = ((scores.T @ scores) * (hot.T @ hot)).sum() / max(len(labels) - 1, 1)
    needed = min(_SIGNAL_Z, 0.8 * np.sqrt(len(labels)))
    return bool(variance > 1e-9 and (scores * hot).sum() > needed * np.sqrt(variance))


def is_pure(clean: np.ndarray) -> np.ndarray:
    """Whether each class has rows that are nearly certain to be its own; a heuristic."""
    typical = np.maximum(clean.sum(axis=0) // 4, 1).astype(int)
    ranked = -np.sort(-clean, axis=0)
    means = np.array([ranked[:count, label].mean() for label, count in enumerate(typical)])
    # A class of a few rows is never certain, and says nothing about overlap.
    return (means >= _PURE) | (typical < 3)
