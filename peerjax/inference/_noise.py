"""What held-out scores say about the noise: the matrix, the link, and how far to believe them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from peerjax.inference._curve_link import fit_curve_link
from peerjax.inference._known import Known
from peerjax.inference._likelihood import Labels
from peerjax.inference._ranges import assess, unknown_noise
from peerjax.inference._records import Noise
from peerjax.inference._softmax_link import SoftmaxLink
from peerjax.kappa import fit_many, has_signal, two_class_transition

# Without signal the rates come out near those of coin flips. To learn by, they are held to this.
_MOST_UNPROVEN_RATE = 0.4
# A trusted label is contradicted if at least this share of another class plainly carries it.
_CONTRADICTING_RATE = 0.02


class Calibration(NamedTuple):
    """`signal` is the answer of `has_signal` if it came at no cost, and otherwise `None`."""

    link: Callable[[np.ndarray], np.ndarray]
    transition: np.ndarray
    signal: bool | None


@dataclasses.dataclass(frozen=True)
class NoiseFit:
    """`transition` is the best guess, which guides learning even if it is too weak to report."""

    link: Callable[[np.ndarray], np.ndarray]
    transition: np.ndarray
    noise: Noise


def fit_noise(
    scores: np.ndarray, labels: np.ndarray, classes: int, known: Known, patterns: int | None = None
) -> NoiseFit:
    """Takes `standard_scores`. `patterns` counts the distinct rows of features behind them."""
    link, transition, signal = fit_link(scores, labels, known)
    if has_signal(scores, labels) if signal is None else signal:
        noise = assess(link(scores), labels, transition, known, patterns)
    else:
        noise = unknown_noise(labels, classes, known)
    return NoiseFit(link, transition, noise)


def fit_link(scores: np.ndarray, labels: np.ndarray, known: Known) -> Calibration:
    """A map from scores to the clean posterior, and the matrix of `estimate_transition`."""
    if scores.shape[1] > 1:
        fit = _fit_many(scores, labels, known)
        return Calibration(SoftmaxLink(fit.matrix, fit.bias, float(fit.bend)), fit.transition, None)
    transition, signal = _pair_transition(scores, labels, known)
    return Calibration(fit_curve_link(scores[:, 0], labels, transition, known), transition, signal)


def guess_transition(scores: np.ndarray, labels: np.ndarray, known: Known) -> np.ndarray:
    """The matrix of `fit_link`, without the cost of a link where it needs none."""
    if scores.shape[1] > 1:
        return _fit_many(scores, labels, known).transition
    return _pair_transition(scores, labels, known)[0]


def _fit_many(scores: np.ndarray, labels: np.ndarray, known: Known) -> Any:
    possible = known.possible_flips(scores.shape[1])
    return fit_many(
        scores, labels, transition=known.transition, prior=known.prior, possible=possible
    )


def _pair_transition(
    scores: np.ndarray, labels: np.ndarray, known: Known
) -> tuple[np.ndarray, bool | None]:
    if known.transition is not None:
        return known.transition, None
    if known.prior is not None:
        return _fit_many(np.hstack([-scores, scores]), labels, known).transition, None
    transition, signal = two_class_transition(scores[:, 0], labels, known.trusted)
    if not signal and known.trusted is None:
        flips = np.minimum(1 - np.diag(transition), _MOST_UNPROVEN_RATE)
        transition = np.where(np.eye(2), 1 - flips[:, None], flips[:, None])
    return transition, signal


def tested_trust(scores: np.ndarray, labels: Labels, known: Known) -> tuple[Known, list[str]]:
    """`known`, but without its trusted label if other classes plainly carry that, and a note."""
    if (trusted := known.trusted) is None:
        return known, []
    lower = fit_noise(scores, labels.codes, len(labels.classes), Known()).noise.lower
    if np.delete(lower[:, trusted], trusted).max() <= _CONTRADICTING_RATE:
        return known, []
    return known._replace(trusted=None), [
        f"The data contradict trusted_label={labels.classes.tolist()[trusted]!r}, so it is not "
        "used: many rows with that label plainly belong to another class. With positive and "
        "unlabelled rows, the label that is never wrong is the positive one."
    ]
