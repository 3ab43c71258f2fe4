"""From class scores to the clean posterior and the transition matrix, for three or more classes.

The posterior is `softmax(scores @ matrix + bias)`, and the noisy label follows it through the
transition matrix. Both are fitted to the noisy labels by penalised maximum likelihood.
"""

import dataclasses

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from peerjax.inference._evidence import ClassNoise
from peerjax.inference._known import Calibration, Known

# `matrix` is `slope * (identity + tilt)`. These are the priors of the three parts.
_SLOPE, _SLOPE_SPREAD = 2.5, 0.7
_TILT_SPREAD = 0.1
_BIAS_SPREAD = 1.0
# Each row of the transition matrix is shrunk towards uniform noise by this many imagined labels.
_IMAGINED_LABELS = 5.0
_MAX_CELLS = 200_000


@dataclasses.dataclass(frozen=True)
class SoftmaxLink:
    matrix: np.ndarray
    bias: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores @ self.matrix + self.bias, axis=1)


def fit_softmax_link(scores: np.ndarray, labels: np.ndarray, known: Known) -> Calibration:
    """The link and the transition matrix, which honours what is `known`."""
    classes = scores.shape[1]
    stride = -(-scores.size // _MAX_CELLS)
    scores, labels = scores[::stride], labels[::stride]
    rows, identity, hot = len(labels), np.eye(classes), np.eye(classes)[labels]
    allowed = known.possible_flips(classes)
    wrong = allowed * (1 - identity) / np.maximum(allowed.sum(axis=1, keepdims=True) - 1, 1)

    def unpack(vector: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        tilt, logits = vector[1 + classes :].reshape(2, classes, classes)
        transition = known.transition
        if transition is None:
            transition = softmax(np.where(allowed, logits, -np.inf), axis=1)
        return np.exp(vector[0]), vector[1 : 1 + classes], _TILT_SPREAD * tilt, transition

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        slope, bias, tilt, transition = unpack(vector)
        tilted = scores @ (identity + tilt)
        clean = softmax(slope * tilted + bias, axis=1)
        joint = clean * (ClassNoise(transition).likelihood(labels) + 1e-6)
        likelihood = joint.sum(axis=1, keepdims=True)
        posterior = joint / likelihood
        value, pull = -np.log(likelihood).sum(), clean - posterior
        if known.prior is not None:
            ratio = 10 * known.prior / clean.mean(axis=0)
            value += rows * known.prior @ np.log(ratio) * 10
            pull -= clean * (ratio - (clean @ ratio)[:, None])

        surprise = -np.log(np.where(allowed, transition, 1) + 1e-12)
        imagined = _IMAGINED_LABELS * ((1 - rate) * identity + rate * wrong)
        counts = posterior.T @ hot + imagined
        off_slope = (vector[0] - np.log(_SLOPE)) / _SLOPE_SPREAD
        value += (imagined * surprise).sum() + off_slope**2 / 2
        value += (np.square(bias / _BIAS_SPREAD).sum() + np.square(tilt / _TILT_SPREAD).sum()) / 2
        gradient = [
            [slope * (pull * tilted).sum() + off_slope / _SLOPE_SPREAD],
            pull.sum(axis=0) + bias / _BIAS_SPREAD**2,
            (_TILT_SPREAD * slope * scores.T @ pull + tilt / _TILT_SPREAD).ravel(),
            (counts.sum(axis=1, keepdims=True) * transition - counts).ravel()
            * (known.transition is None),
        ]
        return value / rows, np.concatenate(gradient) / rows

    # Start from the labels of the rows that the scores assign to each class.
    confusion = identity[scores.argmax(axis=1)].T @ hot + 1
    np.fill_diagonal(confusion, 1.5 * confusion.max(axis=1))
    vector = np.concatenate(
        [[np.log(_SLOPE)], np.zeros(classes + classes**2), np.log(confusion).ravel()]
    )
    for _ in range(2):
        rate = 1 - np.trace(unpack(vector)[3]) / classes
        vector = minimize(objective, vector, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
    slope, bias, tilt, transition = unpack(vector)
    link = SoftmaxLink(slope * (identity + tilt), bias)
    return Calibration(link, transition, _standard_errors(link(scores), transition))


def _standard_errors(clean: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """From each entry's Fisher information, with the link and the other rows held fixed."""
    noisy = np.clip(clean @ transition, 1e-3, 1 - 1e-3)
    return 1 / np.sqrt(np.square(clean).T @ (1 / (noisy * (1 - noisy))) + 4)
