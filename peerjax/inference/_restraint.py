"""Which changes of label are held back, because the labels may be right after all.

Overlapping classes look like noise, so a noise model finds some even in clean labels. Its changes
are likelier to mend than to harm only if the table shows more noise than clean tables do.
"""

import numpy as np

from peerjax.inference._advice import Advice
from peerjax.inference._records import Noise
from peerjax.inference.checks import Checks

# The surest changes, up to this share of the rows, are made unless something speaks against them.
_ALLOWED = 0.01
# With less overlap than this, noise that the range rules in is plain.
_PLAIN_OVERLAP = 0.15
# On clean tables, the model changes up to this share of the rows, or this over √rows.
_CLEAN_SHARE, _CLEAN_LUCK = 0.03, 1.7
# Weak features explain less than this part of the labels that the commonest one leaves. They make
# clean labels look very noisy, so there the number of changes proves nothing.
_WEAK = 0.35
# Evident noise is worth this many checks that found a change harmful, and a mend this many.
_HEAD_START, _MEND = 3, 2
# On weak features even the checks teach by luck, so mends must lead the harms by this many.
_LEAD = 2


class Restraint:
    """Judges the noise by the first advice. What checks teach is held only on weak features."""

    def __init__(self, first: Advice, belief: np.ndarray, noise: Noise, given: np.ndarray) -> None:
        self._given, self._is_proposed = given, first.label != given
        is_certain, predicted = noise.wrong_share[1] > 0, (belief @ noise.transition).argmax(axis=1)
        is_plain = is_certain and noise.overlap <= _PLAIN_OVERLAP
        self._is_weak = not is_plain and _is_weak(predicted, given)
        usual = max(_CLEAN_SHARE, _CLEAN_LUCK / np.sqrt(len(given)))
        # Two clean classes that overlap can pass for any amount of noise.
        is_much = belief.shape[1] > 2 and self._is_proposed.mean() > usual
        self._is_evident = is_certain or is_much

    def held_back(self, advice: Advice, checks: Checks | None = None) -> np.ndarray:
        """Marks the rows that keep their label against `advice`, which saw no row's own answer."""
        given, mends, harms = self._given, 0, 0
        is_doubtful = (self._is_proposed | self._is_weak) & (advice.label != given)
        if checks is not None:
            rows, is_tried = checks.rows, is_doubtful[checks.rows]
            is_harm, is_mend = (
                is_tried & (one[rows] == checks.truth) for one in (given, advice.label)
            )
            is_sampled = np.isin(rows, checks.sampled)
            mends = np.sum(is_mend & is_sampled)
            # Rows may be chosen for being wrong, so their mends only cancel their own harms.
            chosen = np.sum(is_harm & ~is_sampled) - _MEND * np.sum(is_mend & ~is_sampled)
            harms = np.sum(is_harm & is_sampled) + max(chosen, 0)
        if self._is_weak:
            return is_doubtful & (mends - harms < _LEAD)
        if _HEAD_START * self._is_evident + _MEND * mends > harms:
            return np.zeros(len(given), bool)
        if not harms:
            surest = np.argsort(-advice.confidence * is_doubtful, kind="stable")
            is_doubtful[surest[: int(_ALLOWED * len(given))]] = False
        return is_doubtful


def _is_weak(predicted: np.ndarray, given: np.ndarray) -> bool:
    commonest = np.bincount(given).max() / len(given)
    return bool(np.mean(predicted == given) - commonest < _WEAK * (1 - commonest))
