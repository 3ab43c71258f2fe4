"""Ranges for the noise that include what one label per row cannot rule out.

Held-out predictions disagree with some of the labels. Part of that is noise and part is overlap
between the classes, and the two can be told apart only where the classes separate. So each range
reaches down by a share of the overlap, which may be hiding in the estimate, and up to the whole
disagreement, since mistakes on hard rows look like overlap.
"""

from typing import Any

import numpy as np

from peerjax.inference._known import Known
from peerjax.inference._likelihood import ClassNoise, posterior
from peerjax.inference._records import Noise, Status
from peerjax.kappa import Z95, tally, wilson_interval

# For each unit of overlap that the link sees, this much more may have been taken for noise.
_HIDDEN_OVERLAP = 0.5
# However well classes separate, this share of the rows and this many more may just be odd.
_ODD_SHARE, _ODD_ROWS = 0.005, 1.5
# Where the best classifier may err more often than this, nothing is plainly noise.
_MOST_OVERLAP = 0.18
# Labels that are nearly coin flips are still given a little weight, so that ranges stay finite.
_LEAST_CONTRAST = 0.05
# A class is pure somewhere if its most typical quarter has at least this mean posterior.
_PURE = 0.9
# The status is "overlap" once this share of the classes are pure nowhere.
_MOST_IMPURE = 0.3
# A class of fewer rows is never certain, and says nothing about overlap.
_LEAST_CLASS_ROWS = 12
# With fewer distinct rows for each class, a level share of labels is no sign of noise: it is
# level within a cell whatever the cause.
_LEAST_PATTERNS = 10
_PATTERN_ROWS = 20_000
# Labels that are wrong about as often as right are more likely a sign of weak features.
_MOST_CREDIBLE = 0.45
# A row counts as a known member of a class by its chance of being one, to this power.
_PLAINNESS = 3
# Which of the clear rows are wrong is known, so the table's own share is surer than the rate. Its
# standard error reaches the rate's at this much overlap.
_FULL_ERROR_OVERLAP = 0.12


def count_patterns(features: np.ndarray) -> int:
    """About how many distinct rows there are; enough to tell a few cells from a continuum."""
    spread = features[:: -(-len(features) // _PATTERN_ROWS)]
    return len({row.tobytes() for row in spread})


def unknown_noise(labels: np.ndarray, classes: int, known: Known) -> Noise:
    """What can be said with no signal: only what the user knew."""
    if known.transition is not None:
        shares = np.bincount(labels, minlength=classes) / len(labels)
        prior = np.linalg.lstsq(known.transition.T, shares)[0].clip(1e-9)
        belief = np.tile(prior / prior.sum(), (len(labels), 1))
        return _known_noise(belief, labels, known.transition, "no_signal")
    identity, upper = np.eye(classes), 1.0 * known.possible_flips(classes)
    return Noise(identity, 0 * identity, upper, "no_signal", (0, 0, 1), np.ones(classes))


def assess(
    belief: np.ndarray,
    labels: np.ndarray,
    transition: np.ndarray,
    known: Known,
    patterns: int | None,
) -> Noise:
    """The ranges and the status, from the held-out clean posterior `belief` `[N, K]`."""
    if known.transition is not None:
        return _known_noise(belief, labels, known.transition, "ok")
    (rows, classes), predicted = belief.shape, belief.argmax(axis=1)
    share = _wrong_chances(belief, labels, transition).mean()
    disagreement = np.mean(predicted != labels)
    seen = 1 - belief.max(axis=1).mean()
    # Noise hides overlap as well as the reverse, the more so on few rows.
    overlap = float(wilson_interval(seen, rows * _contrast(share, classes) ** 2)[1])
    pure = _is_pure(belief)
    if known.prior is None:
        coarse = patterns is not None and patterns < min(_LEAST_PATTERNS * classes, rows / 2)
        if coarse or share > _MOST_CREDIBLE:
            overlap = max(overlap, disagreement)
        pure &= overlap <= _MOST_OVERLAP
    else:
        pure[:] = True

    below, above = Z95 * np.sqrt(np.minimum(np.array([overlap, seen]) / _FULL_ERROR_OVERLAP, 1))
    least = _less_hidden(wilson_interval(min(share, disagreement), rows, below)[0], overlap, rows)
    most = min(wilson_interval(max(share, disagreement), rows, above)[1] + _ODD_ROWS / rows, 1)
    status: Status = "overlap" if np.mean(~pure) > _MOST_IMPURE else "ok"
    wrong_share = (float(share), float(least) if status == "ok" else 0.0, float(most))

    lower, upper, most_random = _entry_ranges(
        belief, labels, transition, pure & (wrong_share[1] > 0)
    )
    possible = known.possible_flips(classes)
    # A class with no label to flip to is always labelled rightly.
    certain = np.flatnonzero(possible.sum(axis=1) == 1)
    lower[certain, certain], most_random[certain] = 1, 0
    return Noise(
        transition, lower * possible, upper * possible, status, wrong_share, most_random, overlap
    )


def _entry_ranges(
    belief: np.ndarray, labels: np.ndarray, transition: np.ndarray, plain: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Limits for each entry, and `Noise.most_random`. Only `plain` classes surely have flips."""
    classes, predicted = len(transition), belief.argmax(axis=1)
    sizes, identity = np.bincount(predicted, minlength=classes)[:, None], np.eye(classes)
    # Among the rows predicted as each class: their labels, and what they may really be.
    counts = np.bincount(predicted * classes + labels, minlength=classes**2).reshape(classes, -1)
    seen = (counts + transition) / (sizes + 1)
    mixed = (tally(belief, predicted).T + identity) / (sizes + 1)
    known_rows = (belief**_PLAINNESS).sum(axis=0)[:, None]

    def off(matrix: np.ndarray) -> np.ndarray:
        """Every entry as a rate of flips: on the diagonal, of flips to any label."""
        return np.abs(matrix - identity)

    least = wilson_interval(np.minimum(off(transition), off(seen)), known_rows)[0]
    least = _less_hidden(least, off(mixed), sizes + 1) * plain[:, None]
    most = wilson_interval(np.maximum(off(transition), off(seen)), known_rows)[1]
    most_random = wilson_interval(np.diag(off(transition)), known_rows[:, 0])[1]
    return np.where(identity, 1 - most, least), np.where(identity, 1 - least, most), most_random


def _less_hidden(share: Any, overlap: Any, rows: Any) -> Any:
    """What is left of a share of flips once the hard cases that may be among them are taken out."""
    return np.maximum(share - _HIDDEN_OVERLAP * overlap - _ODD_SHARE - _ODD_ROWS / rows, 0)


def _contrast(share: float, classes: int) -> float:
    """The factor by which uniform flips shrink every difference in agreement with the labels."""
    return max(1 - share * classes / (classes - 1), _LEAST_CONTRAST)


def _known_noise(
    belief: np.ndarray, labels: np.ndarray, transition: np.ndarray, status: Status
) -> Noise:
    share = float(_wrong_chances(belief, labels, transition).mean())
    lower, upper = map(float, wilson_interval(share, len(labels)))
    wrong_share = (share, lower, upper if share else 0.0)
    return Noise(transition, transition, transition, status, wrong_share, 1 - np.diag(transition))


def _wrong_chances(belief: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    truth = posterior(belief, ClassNoise(transition).likelihood(labels))
    return 1 - truth[np.arange(len(labels)), labels]


def _is_pure(belief: np.ndarray) -> np.ndarray:
    """Whether each class has rows that are nearly certain to be its own; a heuristic."""
    sizes = belief.sum(axis=0)
    typical = np.maximum(sizes // 4, 1).astype(int)
    means = [
        np.sort(column)[-count:].mean() for column, count in zip(belief.T, typical, strict=True)
    ]
    return (np.array(means) >= _PURE) | (sizes < _LEAST_CLASS_ROWS)
