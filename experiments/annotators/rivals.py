"""Other ways to a consensus. Each takes long votes and returns a label for each item."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from experiments._rivals import tuned_logistic

CROWD_KIT = {
    "majority": "MajorityVote",
    "dawid_skene": "DawidSkene",
    "one_coin": "OneCoinDawidSkene",
    "glad": "GLAD",
    "mace": "MACE",
}
CROWDLAB = ("crowdlab", "crowdlab_retrained")
_FOLDS = 10
_C = np.logspace(-3.5, -0.5, 7)


def thin(votes: pd.DataFrame, most: int | None, seed: int) -> pd.DataFrame:
    """At most `most` of each item's votes, drawn at random."""
    if most is None:
        return votes
    return votes.sample(frac=1, random_state=seed).groupby("item").head(most).sort_index()


def crowd_kit(method: str, votes: pd.DataFrame) -> pd.Series:
    """One of `CROWD_KIT`, with its defaults."""
    from crowdkit import aggregation

    named = votes.rename(columns={"item": "task", "annotator": "worker"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return getattr(aggregation, CROWD_KIT[method])().fit_predict(named)


def crowdlab(votes: pd.DataFrame, features: pd.DataFrame, seed: int) -> dict[str, pd.Series]:
    """cleanlab's CROWDLAB around tuned logistic regression, and again after retraining on it."""
    from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label

    classes, codes = np.unique(votes["label"], return_inverse=True)
    wide = votes.assign(label=codes).pivot(index="item", columns="annotator", values="label")
    scaled = StandardScaler().fit_transform(features.loc[wide.index])
    folds, found = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed), {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # cleanlab breaks ties with the global generator.
        np.random.seed(seed)  # noqa: NPY002
        labels = get_majority_vote_label(wide, verbose=False)
        model = tuned_logistic(scaled, labels, _C)
        for name in CROWDLAB:
            chances = cross_val_predict(model, scaled, labels, cv=folds, method="predict_proba")
            quality = get_label_quality_multiannotator(
                wide.reset_index(drop=True),
                chances,
                return_detailed_quality=False,
                return_annotator_stats=False,
                verbose=False,
            )
            labels = quality["label_quality"]["consensus_label"].to_numpy(int)
            found[name] = pd.Series(classes[labels], wide.index)
    return found
