"""What rows teach if they may have been chosen for their answers, as a list of corrections is.

Such a choice adds a constant to every row's log-odds of being wrong, as in a case-control study.
So the rows show which labels are the likelier to be wrong, but not how many are. That is read from
the whole table, as its share of rows like the corrected ones (Saerens, Latinne & Decaestecker).
"""

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, log_expit, logit

# Log-odds stay within this, so that no one row decides.
_SUREST = 12.0


def fit_at_any_level(chances: np.ndarray, given: np.ndarray, wrong: np.ndarray) -> float:
    """The log-likelihood of which labels are `wrong`, with the constant that suits it best."""
    odds = _odds(chances, given)
    odds = odds + _shift_to(odds, _share(wrong))
    return float(log_expit(np.where(wrong, odds, -odds)).sum())


def shift_to_table(
    before: np.ndarray, after: np.ndarray, given: np.ndarray, wrong: np.ndarray
) -> float:
    """The constant that takes the table's chances `after` from the chosen rows' level to its own.

    That level is at least the one from `before`, and at most what the answers say at face value.
    """
    odds = _odds(after, given)
    least = expit(_odds(before, given)).mean()
    ratios = np.exp(odds - logit(_share(wrong)))
    level = minimize_scalar(
        lambda share: -np.log1p(share * (ratios - 1)).sum(),
        bounds=(least, max(least, expit(odds).mean())),
    ).x
    return _shift_to(odds, level)


def shifted(chances: np.ndarray, given: np.ndarray, shift: float) -> np.ndarray:
    """Adds `shift` to the log-odds that each label is wrong, in place."""
    if shift:
        chances[np.arange(len(given)), given] *= np.exp(-shift)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def _odds(chances: np.ndarray, given: np.ndarray) -> np.ndarray:
    right = chances[np.arange(len(given)), given].astype(float)
    return -logit(right.clip(0, 1)).clip(-_SUREST, _SUREST)


def _share(wrong: np.ndarray) -> float:
    return (wrong.sum() + 0.5) / (len(wrong) + 1)


def _shift_to(odds: np.ndarray, share: float) -> float:
    return brentq(lambda shift: expit(odds + shift).mean() - share, -3 * _SUREST, 3 * _SUREST)
