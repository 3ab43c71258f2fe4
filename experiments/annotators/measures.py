"""One function for each kind of measurement. The truth only scores what was found."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import peerjax as pj
from experiments import Options, _real
from experiments.annotators import rivals
from experiments.annotators.crowds import simulate
from experiments.speed._job import peak_host_bytes
from peerjax.storage.results import Row

# Annotators with fewer votes are not ranked, and their ranges not counted, on real sets.
_LEAST_VOTES = 20
_BINS = 10
# Weak features are this many of a set's own columns.
_WEAK_COLUMNS = 2
# Items, annotators and classes of a simulated crowd with features.
_FEATURED_CROWD = (1000, 10, 3)


def scored(labels: pd.Series, truth: pd.Series) -> Row:
    return {"accuracy": float((labels.reindex(truth.index) == truth).mean())}


def ours(votes: pd.DataFrame, truth: pd.Series, features: pd.DataFrame | None, seed: int) -> Row:
    """The consensus and its calibration, and the ratings against each annotator's true share."""
    found = pj.aggregate(votes, features, model=pj.PeerClassifier(random_state=seed))
    right = votes["label"] == truth[votes["item"]].to_numpy()
    rated = found.annotators[found.annotators["votes"] >= _LEAST_VOTES]
    true = right.groupby(votes["annotator"]).mean()[rated.index]
    with warnings.catch_warnings(action="ignore"):
        rank = float(spearmanr(rated["accuracy"], true)[0])
    return _judged(found.labels, truth, rated, true) | {"rank_correlation": rank}


def simulated(seed: int, *sizes: int) -> Row:
    """The same where the model's assumption holds, against each annotator's true chance."""
    crowd = simulate(seed, *sizes)
    found = pj.aggregate(crowd.votes)
    true = pd.Series(crowd.accuracy)[found.annotators.index]
    return _judged(found.labels, pd.Series(crowd.truth), found.annotators, true)


def with_features(seed: int, each: int, gap: int) -> Row:
    """The ranges after a fit on a simulated crowd, whose classes lie `gap` deviations from 0."""
    items, annotators, classes = _FEATURED_CROWD
    crowd = simulate(seed, items, annotators, each, classes)
    features = np.random.default_rng([seed, 1]).normal(gap * np.eye(classes)[crowd.truth])
    found = pj.audit(crowd.votes, features, model=pj.PeerClassifier(random_state=seed))
    true = pd.Series(crowd.accuracy)[found.annotators.index]
    judged = _judged(found.rows, pd.Series(crowd.truth), found.annotators, true)
    return judged | _share_judged(found, pd.Series(crowd.truth))


def _share_judged(found: pj.Audit, truth: pd.Series) -> Row:
    wrong = (found.rows["given_label"] != truth[found.rows.index]).mean()
    _, lower, upper = found.wrong_share
    return {"share_coverage": float(lower <= wrong <= upper), "share_width": upper - lower}


def _judged(labels: pd.DataFrame, truth: pd.Series, rated: pd.DataFrame, true: pd.Series) -> Row:
    confidence = labels["confidence"]
    gaps = (confidence - (labels["label"] == truth[labels.index]))[confidence.sort_values().index]
    error = sum(abs(part.sum()) for part in np.array_split(gaps.to_numpy(), _BINS)) / len(gaps)
    return scored(labels["label"], truth) | {
        "confidence": float(confidence.mean()),
        "calibration_error": float(error),
        "coverage": float(true.between(rated["lower"], rated["upper"]).mean()),
        "width": float((rated["upper"] - rated["lower"]).mean()),
    }


def classifier(name: str, seed: int, options: Options) -> Row:
    """Test accuracy of a classifier fitted on the votes, and of one fitted on their majority."""
    trial, truth = _real.trial(name, seed, options), _real.load(name, options)["label"]
    votes = _real.votes(name, options)
    votes = votes[votes["item"].isin(trial.features.index)]
    # Shuffled, so that ties are broken at random.
    counts = votes.value_counts(["item", "label"]).sample(frac=1, random_state=seed)
    majority = counts.groupby("item").idxmax().str[1][trial.features.index]
    test = trial.test_features
    models = {
        source: pj.PeerClassifier(random_state=seed).fit(trial.features, y)
        for source, y in (("majority", majority), ("votes", votes))
    }
    scores = {source: model.score(test, truth[test.index]) for source, model in models.items()}
    return scores | _share_judged(models["votes"].audit_, truth)


def one_label(name: str, seed: int, options: Options, *, weak: bool) -> Row:
    """The AUC for wrong labels with one vote an item: without names, with them, and shuffled.

    `oracle` tells the first fit every annotator's true accuracy, to show what names could add.
    """
    truth, features = _real.load(name, options)["label"], _real.features(name, options)
    every = _real.votes(name, options)
    votes = rivals.thin(every, 1, seed).set_index("item").loc[truth.index]
    if weak:
        features = features.sample(_WEAK_COLUMNS, axis=1, random_state=seed)
    names, wrong = votes["annotator"], votes["label"] != truth
    shuffled = np.random.default_rng(seed).permutation(names)
    doubts = {
        kind: pj.PeerClassifier(random_state=seed)
        .fit(features, votes["label"], annotator=annotator)
        .label_issues_["p_wrong"]
        for kind, annotator in (("unknown", None), ("known", names), ("shuffled", shuffled))
    }
    errors = every["label"] != truth[every["item"]].to_numpy()
    rates = names.map(errors.groupby(every["annotator"]).mean()).clip(0.01, 0.99)
    doubt = doubts["unknown"].clip(1e-9, 1 - 1e-9)
    doubts["oracle"] = doubt / (1 - doubt) * rates / (1 - rates)
    return {kind: float(roc_auc_score(wrong, doubt)) for kind, doubt in doubts.items()}


def speed(items: int, annotators: int, each: int, classes: int, *, rival: bool) -> Row:
    """CPU seconds of the second call on a table, and the process's peak memory after it."""
    votes = simulate(0, items, annotators, each, classes).votes
    first, again = (_seconds(lambda: pj.aggregate(votes)) for _ in range(2))
    row = {
        "votes": len(votes),
        "first_call": first,
        "seconds": again,
        "peak_gb": peak_host_bytes() / 1e9,
    }
    if rival:
        rivals.crowd_kit("majority", votes.head(each))  # The import is not timed.
        row["dawid_skene"] = _seconds(lambda: rivals.crowd_kit("dawid_skene", votes))
    return row


def _seconds(action: Callable[[], Any]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start
