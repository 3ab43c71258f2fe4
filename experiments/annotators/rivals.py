"""Other ways to a consensus. Each takes long votes and returns a label for each item."""

import warnings

import pandas as pd

CROWD_KIT = {
    "majority": "MajorityVote",
    "dawid_skene": "DawidSkene",
    "one_coin": "OneCoinDawidSkene",
    "glad": "GLAD",
    "mace": "MACE",
}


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
