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
    Survey,
    collapse,
    padded_ranges,
    share_ranges,
)
from peerjax.inference.evaluation._metrics import Figure, Prediction, figure
from peerjax.kappa import Z95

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
        if not is_difference:
            return share_ranges(estimate, spread)[0].tolist()
        return padded_ranges(estimate, Z95 * spread.variance**0.5, spread)[0].clip(-1, 1).tolist()

    labels = Labels(survey.checks.classes, survey.checks.given)
    return _table(predictions, wanted, labels, ranged, compare)


def assumed_scores(
    predictions: Mapping[str, Prediction],
    wanted: Wanted,
    labels: Labels,
    belief: np.ndarray,
    noise: Noise,
    checks: Checks | None = None,
) -> pd.DataFrame:
    """Scores and differences whose ranges span the noise that one label per row allows.

    Rows in `checks` count as known, and say nothing about the others.
    """
    whole, by_class = (
        list(plausible_truths(belief, labels.codes, noise, by_class=one)) for one in (False, True)
    )
    if checks is not None:
        labels = Labels(checks.classes, checks.given)
        whole, by_class = (
            [checks.certain(checks.widened(truth)) for truth in one] for one in (whole, by_class)
        )
    given = np.eye(len(labels.classes))[labels.codes]

    def ranged(under: Callable[[np.ndarray], Figure], is_difference: bool) -> Sequence[float]:
        noisy, least = under(given), -1.0 * is_difference
        found = [under(truth) for truth in (whole if noisy.of is None else by_class)]
        values = np.clip([one.value for one in found], least, 1)
        size = min(one.size for one in found)
        if size < LEAST_ROWS or noise.status == "no_signal":
            return values[0], least, 1.0
        if not is_difference:
            return values[0], *map(float, metric_range(values, np.asarray(size)))
        # Noise shrinks a difference, and undoing that stretches its sampling error as much.
        error = np.sqrt((np.square(noisy.slopes) * collapse(given, noisy.of)).sum() + size**-2)
        kept = (np.trace(noise.transition) - 1) / (len(noise.transition) - 1)
        reach = Z95 * error / max(kept, 1 / size)
        return values[0], max(values.min() - reach, -1), min(values.max() + reach, 1)

    return _table(predictions, wanted, labels, ranged, compare=True)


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
