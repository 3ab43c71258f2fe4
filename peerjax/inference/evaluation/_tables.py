"""Tables of models' scores with 95% ranges: measured on checks, or under an assumed noise."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from peerjax.inference._accuracy import metric_range, plausible_truths
from peerjax.inference._evidence import Labels
from peerjax.inference._ranges import Noise
from peerjax.inference.checks import (
    LEAST_ROWS,
    Checks,
    Spread,
    Survey,
    collapse,
    padded_ranges,
    share_ranges,
)
from peerjax.inference.evaluation._metrics import Figure, Prediction, figure
from peerjax.kappa import Z95

# Classes that the labels tell apart more weakly than this are not told apart at all.
_SINGULAR = 0.02
# A metric, and the class that it is of. None stands for all classes.
Wanted = Sequence[tuple[str, int | None]]
# From a figure as a function of the truth, and whether it is a difference, to its three numbers.
_Ranger = Callable[[Callable[[np.ndarray], Figure], bool], Sequence[float]]


def measured_scores(
    predictions: Mapping[str, Prediction], wanted: Wanted, survey: Survey, *, compare: bool = False
) -> pd.DataFrame:
    """Scores whose ranges rest on the draw of the checks. `compare` adds the differences."""

    def ranged(under: Callable[[np.ndarray], Figure], is_difference: bool) -> Sequence[float]:
        found, least = under(survey.truth), -1.0 * is_difference
        estimate = np.clip([found.value], least, 1)
        if found.size < LEAST_ROWS:
            return estimate.item(), least, 1.0
        spread = survey.spread_for_new_rows(found.slopes, found.size, found.of)
        return _sampling_range(estimate, spread, is_difference)

    labels = Labels(survey.checks.classes, survey.checks.given)
    return _table(predictions, wanted, labels, ranged, compare)


def assumed_scores(
    predictions: Mapping[str, Prediction],
    wanted: Wanted,
    labels: Labels,
    belief: np.ndarray,
    noise: Noise,
    transition: np.ndarray,
    checks: Checks | None = None,
) -> pd.DataFrame:
    """Scores and differences whose ranges span the noise that one label per row allows.

    The estimate undoes `transition`, so it does not need `belief` to suit every model. The
    range adds the classifier's own, unless the noise is known. Rows in `checks` count as known,
    and say nothing about the others.
    """

    def settled(truth: np.ndarray) -> np.ndarray:
        return truth if checks is None else checks.certain(checks.widened(truth))

    unmixed = settled(unmix(labels.codes, transition))
    is_known = np.array_equal(noise.lower, noise.upper)
    whole, by_class = (
        [settled(truth) for truth in plausible_truths(belief, labels.codes, noise, by_class=one)]
        for one in (False, True)
    )

    def ranged(under: Callable[[np.ndarray], Figure], is_difference: bool) -> Sequence[float]:
        found, least = under(unmixed), -1.0 * is_difference
        estimate = np.clip([found.value], least, 1)
        if found.size < LEAST_ROWS or noise.status == "no_signal":
            return estimate.item(), least, 1.0
        errors = (found.slopes * collapse(unmixed, found.of)).sum(axis=1)
        spread = Spread.of_rows(np.square(errors).sum(), found.size)
        _, lower, upper = _sampling_range(estimate, spread, is_difference)
        if not is_known:
            others = [under(truth) for truth in (whole if found.of is None else by_class)]
            ends = values = np.array([one.value for one in others])
            if not is_difference:
                ends = np.array(metric_range(values, np.asarray(min(one.size for one in others))))
            lower, upper = min(lower, ends.min()), max(upper, ends.max())
        return estimate.item(), float(lower), float(upper)

    shown = labels if checks is None else Labels(checks.classes, checks.given)
    return _table(predictions, wanted, shown, ranged, compare=True)


def unmix(labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """Weights on the classes, `[N, K]`, whose mean over the noise marks each row's true class."""
    weights = np.linalg.pinv(transition, rcond=_SINGULAR)
    return (weights + (1 - weights.sum(axis=1, keepdims=True)) / len(weights))[labels]


def _sampling_range(estimate: np.ndarray, spread: Spread, is_difference: bool) -> list[float]:
    if not is_difference:
        return share_ranges(estimate, spread)[0].tolist()
    return padded_ranges(estimate, Z95 * spread.variance**0.5, spread)[0].clip(-1, 1).tolist()


def _table(
    predictions: Mapping[str, Prediction],
    wanted: Wanted,
    labels: Labels,
    ranged: _Ranger,
    compare: bool,
) -> pd.DataFrame:
    given, names = np.eye(len(labels.classes))[labels.codes], labels.classes.tolist()
    rows = []
    for model, compared in _models(predictions, compare):
        for metric, of in wanted:
            if metric == "auc" and any(one.scores is None for one in compared):
                continue
            under = _as_function(metric, of, compared)
            label = None if of is None else names[of]
            rows.append(
                (model, metric, label, under(given).value, *ranged(under, len(compared) > 1))
            )
    columns = ["model", "metric", "label", "noisy", "estimate", "lower", "upper"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(label=pd.Series([row[2] for row in rows], dtype=object))


def _models(
    predictions: Mapping[str, Prediction], compare: bool
) -> Iterator[tuple[str, list[Prediction]]]:
    """Each model alone, and then each later one against each earlier one."""
    yield from ((name, [prediction]) for name, prediction in predictions.items())
    for first, second in itertools.combinations(predictions if compare else (), 2):
        yield f"{second} - {first}", [predictions[second], predictions[first]]


def _as_function(
    metric: str, of: int | None, compared: list[Prediction]
) -> Callable[[np.ndarray], Figure]:
    def under(truth: np.ndarray) -> Figure:
        first, *rest = (figure(metric, of, one, truth) for one in compared)
        return first.minus(*rest) if rest else first

    return under
