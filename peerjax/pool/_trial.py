"""Decides from a small version of a costly member whether the full one could earn any weight."""

from collections.abc import Sequence

import numpy as np

from peerjax.pool._blend import Family
from peerjax.pool._sample import Sample

# With fewer columns of measurements, trees are cheap and often best, so a trial could only do harm.
_WIDE = 128
_INSPECTED_ROWS = 200
# A member stays if it improves on the others by this many standard errors,
_GAIN = 3.0
# or if its small version alone already explains this share of what they all do.
_CLOSE = 0.8


def is_worth_trials(sample: Sample) -> bool:
    """True of texts and embeddings. Indicators, which suit trees, do not make a table wide."""
    ranked = np.sort(sample.features[:: -(-len(sample.labels) // _INSPECTED_ROWS)], axis=0)
    steps = np.count_nonzero(np.diff(ranked, axis=0), axis=0)
    return sample.sparse is not None or int(np.count_nonzero(steps > 1)) >= _WIDE


class Bar:
    """What the best sum of some members' held-out scores already explains of the labels."""

    def __init__(self, families: Sequence[Family], sample: Sample) -> None:
        rows = self._rows = sample.distinct
        self._targets = _centred(sample.targets()[rows])
        scores = np.stack([_centred(one[rows]).ravel() for f in families for one in f.scores])
        scores = np.nan_to_num(scores).astype(float)
        weights = np.linalg.lstsq(scores @ scores.T, scores @ self._targets.ravel(), 1e-6)[0]
        self._fitted = (weights @ scores).reshape(self._targets.shape)

    def is_cleared_by(self, scores: np.ndarray) -> bool:
        """`scores` are held out, `[rows, columns]`, and NaN in rows that the trial left out."""
        tried = ~np.isnan(scores[self._rows, 0])
        if not tried.any():
            return True
        trial, fitted, targets = (
            _centred(values[tried]) for values in (scores[self._rows], self._fitted, self._targets)
        )
        new, missed = (values - _along(values, fitted) for values in (trial, targets))
        by_row = (new * missed).sum(axis=1)
        alone, together = (np.square(_along(targets, one)).sum() for one in (trial, fitted))
        return by_row.sum() > _GAIN * np.linalg.norm(by_row) or alone > _CLOSE * together


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)


def _along(values: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The projection on `direction`, or zero if `values` point away from it."""
    return direction * max(np.vdot(values, direction), 0) / (np.vdot(direction, direction) or 1.0)
