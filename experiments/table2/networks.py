"""Trains networks for every seed, noise rate and setting of a set of trials in one job."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from experiments.table2.plan import Plan
from experiments.table2.trials import Scores, Trials
from peerjax import losses, noise, train

# Cross-entropy is the logistic peer loss at α = 0.
LOSSES: dict[str, Any] = {
    "logistic": functools.partial(losses.expected_peer_loss, base=losses.logistic),
    "sigmoid": functools.partial(losses.expected_peer_loss, base=losses.sigmoid),
    "surrogate": losses.backward_corrected,
}


class Candidates(NamedTuple):
    """Networks that share a loss from `LOSSES`. Settings broadcast to `[seeds, rates, many]`."""

    loss: str
    learning_rate: Any
    alpha: Any = 1.0


def score(trials: Trials, candidates: Candidates, plan: Plan, folds: list[slice]) -> Scores:
    """Trains each candidate once without each fold."""
    model, by_fold = train.MLP(plan.hidden), []
    for fold in folds:
        result = fit(trials, candidates, plan, fold)
        by_seed = [
            train.predict(model, jax.tree.map(functools.partial(_flat, seed), result), features)
            for seed, features in enumerate(trials.features)
        ]
        by_fold.append(np.reshape(by_seed, (*result.diverged.shape, -1)))
    return Scores.gather(by_fold, folds, trials.test)


def fit(
    trials: Trials,
    candidates: Candidates,
    plan: Plan,
    fold: slice,
    *,
    truth: np.ndarray | None = None,
    records: int = 1,
) -> train.Result:
    """Runs `[seeds, rates, candidates]` on the labelled rows outside `fold`.

    With the clean test labels `truth`, the curves hold the test accuracy.
    """
    learning_rate, alpha, _ = np.broadcast_arrays(
        candidates.learning_rate, candidates.alpha, trials.noisy[..., :1]
    )
    shape = alpha.shape
    seed, rate, _ = np.indices(shape).reshape(3, -1)
    settings = train.Settings(learning_rate=learning_rate.ravel(), split=seed * shape[1] + rate)
    if candidates.loss == "surrogate":
        transitions = np.stack([noise.binary(*pair) for pair in trials.rates])
        settings = settings._replace(loss_args={"transition": transitions[rate]})
    else:
        settings = settings._replace(alpha=alpha.ravel().astype(float))
    config = train.Config(
        check_collapse=False,  # Some candidates are bound to, and the validation rows reject them.
        model=train.MLP(plan.hidden),
        loss=LOSSES[candidates.loss],
        steps=plan.steps,
        batch_size=plan.batch_size,
        records=records,
    )
    # Candidates of one trial share their initial weights and batches.
    keys = jax.vmap(jax.random.key)(trials.seeds[seed] * shape[1] + rate)
    result = train.run_many(keys, _data(trials, fold, truth), settings, config, progress=False)
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), result)


def _data(trials: Trials, fold: slice, truth: np.ndarray | None) -> train.Data:
    """One table for all trials, with a split for each.

    The runs of a job share their labels, so every row appears once with each label, and a trial's
    mask keeps the copy that has its noisy label.
    """
    seeds, rates, labelled = trials.noisy.shape
    _, size, columns = trials.features.shape
    first = 2 * size * np.arange(seeds)
    rows = first[:, None, None] + size * trials.noisy + np.arange(labelled)
    mask = np.zeros((seeds * rates, 2 * size * seeds), bool)
    np.put_along_axis(mask, np.delete(rows, fold, axis=2).reshape(len(mask), -1), True, axis=1)
    test_rows = None
    if truth is not None:
        test_rows = (first[:, None] + size * truth + np.arange(size)[trials.test]).repeat(rates, 0)
    return train.Data(
        features=trials.features.repeat(2, axis=0).reshape(-1, columns),
        labels=np.tile(np.repeat([0, 1], size), seeds),
        weights=mask,
        test_rows=test_rows,
    )


def _flat(seed: int, leaf: np.ndarray) -> np.ndarray:
    return np.concatenate(leaf[seed])
