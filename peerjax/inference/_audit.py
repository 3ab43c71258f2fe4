"""Which labels are probably wrong."""

import numpy as np
import pandas as pd

from peerjax.inference._evidence import ClassNoise, Labels, posterior
from peerjax.inference._noise import Noise

_FLAG_ABOVE = 0.5
# Under overlap the rates may be inflated, and every p_wrong with them.
_FLAG_ABOVE_IF_OVERLAP = 0.8
# A signal too weak to prove may still put the rows in a useful order, so it gets a trace of weight.
_HINT = 0.001


def label_issues(clean: np.ndarray, labels: Labels, noise: Noise, index: pd.Index) -> pd.DataFrame:
    """The audit table, from the out-of-fold clean posterior."""
    others = posterior(clean, ClassNoise(noise.transition).likelihood(labels.codes))
    if noise.status == "no_signal":
        others += _HINT * clean * ClassNoise(noise.upper).likelihood(labels.codes)
    others[np.arange(len(others)), labels.codes] = 0
    p_wrong = np.minimum(others.sum(axis=1), 1)
    bar = {"ok": _FLAG_ABOVE, "overlap": _FLAG_ABOVE_IF_OVERLAP, "no_signal": 1}[noise.status]
    suggested = np.where(p_wrong > _FLAG_ABOVE, others.argmax(axis=1), labels.codes)
    columns = {
        "given_label": labels.classes[labels.codes],
        "suggested_label": labels.classes[suggested],
        "p_wrong": p_wrong,
        "flagged": p_wrong > bar,
    }
    return pd.DataFrame(columns, index=index)
