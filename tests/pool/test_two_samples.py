"""The score that tells two samples apart."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from peerjax.pool import tell_apart


def test_near_copies_do_not_tell_two_like_samples_apart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.repeat(rng.normal(size=(150, 6)), 3, axis=0)).add_prefix("x")
    frame = frame.assign(loaded=rng.random(450), id=np.arange(450))
    in_component = np.arange(450) >= 225
    scores = tell_apart(frame, in_component)
    assert roc_auc_score(in_component, scores.values) == pytest.approx(0.5, abs=0.12)
    assert "'id' was left out" in scores.notes[0] and "67% of the rows repeat" in scores.notes[-1]


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (np.arange(39) > 19, "for each of the 40 rows"),
        (np.arange(40), "True or False"),
        (np.arange(40) > 36, "one sample 3 rows"),
    ],
)
def test_unusable_sides_are_refused(sides, message):
    with pytest.raises(ValueError, match=message):
        tell_apart(np.random.default_rng(0).normal(size=(40, 2)), sides)
