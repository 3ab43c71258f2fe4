"""Which labels are probably wrong."""

import numpy as np
import pandas as pd

from peerjax.inference._evidence import ClassNoise, Labels, posterior
from peerjax.inference._ranges import Noise

_FLAG_ABOVE = 0.5
# Under overlap the rates may be inflated, and every p_wrong with them.
_FLAG_ABOVE_IF_OVERLAP = 0.8
# The chance that the mistakes lie on the hard rows, where they are at the top of their range.
_HARD_ROWS = 0.1
# A signal too weak to prove may still put the rows in a useful order, so it gets a trace of weight.
_HINT = 0.001
_TRACE = 1e-30


def label_issues(
    belief: np.ndarray,
    labels: Labels,
    noise: Noise,
    index: pd.Index,
    likelihood: np.ndarray | None = None,
) -> pd.DataFrame:
    """The audit table, from the held-out clean posterior `belief`.

    A rate estimated near zero would hide every mistake of that kind. So `p_wrong` also allows for
    mistakes on hard rows, in proportion to how unexpected each label is. Given the `likelihood` of
    further evidence, such as votes, the posterior needs neither that nor caution.
    """
    rows, codes, status = np.arange(len(belief)), labels.codes, noise.status
    if likelihood is not None:
        others, status = posterior(belief, likelihood), "ok"
    else:
        others = posterior(belief, ClassNoise(noise.transition).likelihood(codes))
        hard = (
            belief
            @ noise.transition.astype(belief.dtype)
            * (ClassNoise(noise.upper).likelihood(codes) > 0)
        )
        hard[rows, codes] = 0
        share, _, most = noise.wrong_share
        weight = _HARD_ROWS * (most - share) / max(hard.sum() / len(hard), most, _HINT)
        others += (_HINT if status == "no_signal" else weight) * others[rows, codes, None] * hard
    return audit_table(others, belief, labels, index, status)


def audit_table(
    chances: np.ndarray, belief: np.ndarray, labels: Labels, index: pd.Index, status: str = "ok"
) -> pd.DataFrame:
    """The audit, from each row's `chances` of the true class, which it overwrites.

    Where no class but the given one is possible, `belief` alone names the alternative.
    """
    rows, codes = np.arange(len(chances)), labels.codes
    chances[rows, codes] = 0
    p_wrong = np.minimum(chances.sum(axis=1, dtype=float), 1)
    chances += _TRACE * belief
    chances[rows, codes] = -1
    alternative = chances.argmax(axis=1)
    bar = {"ok": _FLAG_ABOVE, "overlap": _FLAG_ABOVE_IF_OVERLAP, "no_signal": 1}[status]
    columns = {
        "given_label": labels.classes[codes],
        "suggested_label": labels.classes[np.where(p_wrong > _FLAG_ABOVE, alternative, codes)],
        "p_wrong": p_wrong,
        "flagged": p_wrong > bar,
        "alternative_label": labels.classes[alternative],
    }
    return pd.DataFrame(columns, index=index)
