"""A model's accuracy against the true labels, estimated without them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from peerjax.inference._evidence import ClassNoise, Labels, posterior
from peerjax.inference._ranges import Noise
from peerjax.kappa import tally, wilson_interval

_TINY = 1e-9
# In simulations the wrong share comes out too high by about this multiple of the squared overlap.
# That matters little for learning, but would flatter a model's accuracy.
_ABSORBED = 0.7


def plausible_truths(
    belief: np.ndarray, labels: np.ndarray, noise: Noise, *, by_class: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's chance of each true class: as estimated, with the least noise, and with the most.

    Less noise moves the truth towards the labels, and more moves it towards the likeliest class.
    `by_class` takes each class to the end of its own range, and otherwise only the wrong share.
    """
    truth = posterior(belief, ClassNoise(noise.transition).likelihood(labels))
    rows, likeliest = np.arange(len(labels)), belief.argmax(axis=1)
    rates, least, most = 1 - np.diag(noise.transition), 1 - np.diag(noise.upper), noise.most_random
    sizes = np.bincount(likeliest, minlength=len(rates))
    disagreement = np.bincount(likeliest, likeliest != labels, len(rates)) / np.maximum(sizes, 1)
    down = np.clip(1 - least / (rates + _TINY), 0, 1)
    up = np.clip((most - rates) / np.maximum(disagreement - rates, _TINY), 0, 1)
    if not by_class:
        share, lower, _ = noise.wrong_share
        down[:] = 1 - lower / (share + _TINY)
        # The classes' errors are independent, so they partly cancel.
        excess = np.linalg.norm(sizes * (most - rates))
        up[:] = min(excess / max(sizes @ (disagreement - rates), _TINY), 1)

    def towards(target: np.ndarray, shares: np.ndarray) -> np.ndarray:
        moved = truth * (1 - shares[likeliest, None]).astype(truth.dtype)
        moved[rows, target] += shares[likeliest]
        return moved

    hidden = min(_ABSORBED * noise.overlap**2 / (noise.wrong_share[0] + _TINY), 1)
    return towards(labels, np.minimum(down, hidden)), towards(labels, down), towards(likeliest, up)


def metric_range(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% range of a share of `rows`, from its `values` `[3, ...]` under `plausible_truths`."""
    values = np.clip(values, 0, 1)
    return wilson_interval(values.min(axis=0), rows)[0], wilson_interval(values.max(axis=0), rows)[
        1
    ]


def evaluate(
    predictions: Mapping[str, np.ndarray], belief: np.ndarray, labels: Labels, noise: Noise
) -> pd.DataFrame:
    """Scores each model's held-out predictions on the same rows, none of them filtered out."""
    classes, names = len(labels.classes), labels.classes.tolist()
    counts = {}
    for by_class in (False, True):
        truths = plausible_truths(belief, labels.codes, noise, by_class=by_class)
        for model, predicted in predictions.items():
            counts[model, by_class] = [tally(truth, predicted) for truth in truths]
    tables = []
    for model, predicted in predictions.items():
        whole, parts = (np.array(list(map(_metrics, counts[model, one]))) for one in (False, True))
        values, rows = np.concatenate([whole[..., :1], parts[..., 1:]], axis=-1).swapaxes(0, 1)
        lower, upper = metric_range(values, rows.min(axis=0))
        if noise.status == "no_signal":
            lower, upper = np.zeros_like(lower), np.ones_like(upper)
        given = np.bincount(labels.codes * classes + predicted, minlength=classes**2)
        columns = {
            "model": model,
            "metric": ["accuracy", *np.repeat(["error", "precision", "recall"], classes).tolist()],
            "label": pd.Series([None, *names * 3], dtype=object),
            "noisy": _metrics(given.reshape(classes, classes))[0],
            "estimate": values[0],
            "lower": lower,
            "upper": upper,
        }
        tables.append(pd.DataFrame(columns))
    # Every model's accuracy and errors come first.
    ordered = [table[: classes + 1] for table in tables] + [
        table[classes + 1 :] for table in tables
    ]
    return pd.concat(ordered, ignore_index=True)


def _metrics(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Accuracy, errors, precisions and recalls of counts `[class, prediction]`, and their rows."""
    right, sizes, called = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    rows = np.concatenate([[sizes.sum()], sizes, called, sizes])
    hits = np.concatenate([[right.sum()], sizes - right, right, right])
    return np.clip(hits / np.maximum(rows, _TINY), 0, 1), rows
