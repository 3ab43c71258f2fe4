"""Scores the predictions of any model on a test set whose labels are noisy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from peerjax.classifier._cautions import caution, tested_trust
from peerjax.classifier._inputs import as_known, as_labels
from peerjax.classifier._probabilities import check_order
from peerjax.features import has_names
from peerjax.inference import ClassNoise, Labels, Noise, count_patterns, fit_noise, label_issues
from peerjax.inference.checks import Checks, Rows, Survey, draw_sheet, read_checks
from peerjax.inference.evaluation import Prediction, as_predictions, assumed_scores, measured_scores
from peerjax.kappa import standard_scores

_NO_SCORES = (
    "Predicted labels alone cannot tell a model's mistakes from those of the labels, so the "
    "estimates put half of the disagreement on each. Read the ranges, or give scores, checked rows "
    "or the noise's matrix."
)
_NO_SIGNAL = (
    "The predictions agree with the labels no better than chance, so nothing is known of the noise "
    "or of the true scores. Check which class the scores are for."
)


def evaluate(
    labels: Any,
    predictions: Any,
    checked: Any = None,
    *,
    checked_at_random: bool = False,
    positive: Any = None,
    threshold: float | None = None,
    trusted_label: Any = None,
    transition_matrix: Any = None,
) -> pd.DataFrame:
    """Accuracy, precision, recall, F1 and AUC against the *true* labels, with 95% ranges.

    With a sample of checked rows the figures are measured. Without one they assume that a wrong
    label depends on the true class alone, and their ranges are wider.

    Args:
        labels: The test set's noisy labels. A Series lends the rows its index.
        predictions: Predicted labels, a row of scores for each label or, for two classes, one
            score. A dict of those by name compares models. AUC needs scores.
        checked: Filled sheets from `recheck_sheet`, a Series of true labels for rows that you
            chose, or a list of those.
        checked_at_random: Whether the checked rows are a plain random sample of all rows.
        positive: The class that a single score is for. It is asked for unless the score's name or
            direction shows it.
        threshold: The score above which that class is predicted; by default 0.5 for chances and
            0 for scores of both signs.
        trusted_label: A label that is never wrong.
        transition_matrix: The noise, if it is known; rows are true classes.

    Returns:
        A row for each `model`, `metric` and `label`, with the figure against the `noisy` labels,
        its `estimate`, `lower` and `upper` against the true ones, and their `basis`. Accuracy comes
        first. A row with no label is about all classes, and the model `b - a` is a difference.

    >>> truth = np.tile([0, 1], 500)
    >>> given = np.where(np.arange(1000) % 10 < 2, 1 - truth, truth)
    >>> sheet = recheck_sheet(given, truth, 100)
    >>> sheet["checked_label"] = truth[sheet.index]
    >>> accuracy = evaluate(given, truth, sheet).iloc[0]
    >>> print(round(accuracy.noisy, 2), round(accuracy.estimate, 2), accuracy.basis)
    0.8 1.0 checked
    """
    index, found = _read_labels(labels)
    checks = None if checked is None else read_checks(checked, index, found.classes, found.codes)
    if checks is not None and checked_at_random:
        checks = checks.as_plain_sample()
    models = _models(predictions, index, found, positive, threshold)
    belief, noise = _noise(models, found, trusted_label, transition_matrix)
    wanted = _wanted(len(found.classes), checks)
    if checks is not None:
        models = {name: model.among(checks) for name, model in models.items()}
        for note in checks.notes:
            caution(note)
    if checks is not None and checks.is_sample:
        likelihood = ClassNoise(noise.transition).likelihood(found.codes)
        rows = Rows(checks.widened(belief), checks.widened(likelihood), checks.given)
        table = measured_scores(models, wanted, Survey(checks, rows), compare=True)
        return table.assign(basis="checked")
    undone = noise.transition
    if noise.status == "no_signal":
        caution(_NO_SIGNAL)
    elif transition_matrix is None and all(model.scores is None for model in models.values()):
        caution(_NO_SCORES)
        undone = (undone + np.eye(len(undone))) / 2
    table = assumed_scores(models, wanted, found, belief, noise, undone, checks)
    return table.assign(basis="assumed")


def recheck_sheet(
    labels: Any,
    predictions: Any,
    n: int = 200,
    *,
    checked: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """`n` rows of a test set to recheck, in order. Fill in `checked_label` for `evaluate`.

    The arguments are those of `evaluate`. Rows in `checked` are not asked for again.
    """
    index, found = _read_labels(labels)
    checks = None if checked is None else read_checks(checked, index, found.classes, found.codes)
    models = _models(predictions, index, found, positive, threshold)
    belief, noise = _noise(models, found, None, None)
    doubt = label_issues(belief, found, noise, index)["p_wrong"].to_numpy()
    # A row on which a model and the label differ decides who is right, however sure the guess.
    disputed = np.any([model.codes != found.codes for model in models.values()], axis=0)
    return draw_sheet(
        n,
        index,
        found.codes,
        np.where(disputed, (doubt + 0.5) / 2, doubt),
        known=None if checks is None else np.isin(np.arange(len(index)), checks.rows),
        rounds=0 if checks is None else checks.rounds,
        random_state=random_state,
    )


def _read_labels(labels: Any) -> tuple[pd.Index, Labels]:
    if not hasattr(labels, "__len__") or isinstance(labels, str):
        raise ValueError(f"labels must hold a label for each row, found {labels!r}.")
    is_indexed = isinstance(labels, pd.Series | pd.DataFrame)
    index = labels.index if is_indexed else pd.RangeIndex(len(labels))
    return index, as_labels(labels, index)


def _models(
    predictions: Any, index: pd.Index, labels: Labels, positive: Any, threshold: float | None
) -> dict[str, Prediction]:
    models = as_predictions(predictions, index, labels, positive, threshold)
    for name, values in (
        predictions if isinstance(predictions, Mapping) else {"model": predictions}
    ).items():
        if np.ndim(values) == 2 and np.shape(values)[1] > 1 and not has_names(values):
            check_order(_chances(models[str(name)], len(labels.classes)), labels)
    return models


def _noise(
    models: dict[str, Prediction], labels: Labels, trusted_label: Any, transition: Any
) -> tuple[np.ndarray, Noise]:
    """One belief and one estimate of the noise, from all models, so that they compete evenly."""
    classes = len(labels.classes)
    chances = np.mean([_chances(model, classes) for model in models.values()], axis=0)
    scores = standard_scores(chances)
    known = tested_trust(scores, labels, as_known(labels.classes, transition, None, trusted_label))
    fit = fit_noise(scores, labels.codes, classes, known, count_patterns(chances))
    return fit.link(scores), fit.noise


def _chances(model: Prediction, classes: int) -> np.ndarray:
    if model.scores is None:
        return 1.0 * (model.codes[:, None] == np.arange(classes))
    if model.scores.min() >= 0 and model.scores.max() <= 1:
        return model.scores
    centred = model.scores - model.scores.mean(axis=0)
    return softmax(centred / (centred.std() or 1.0), axis=1)


def _wanted(classes: int, checks: Checks | None) -> list[tuple[str, int | None]]:
    """Figures about all classes, then each one's. Of two classes, one AUC says it all."""
    every = range(classes if checks is None else len(checks.classes))
    if len(every) == 2:
        by_class = [(metric, of) for of in every for metric in ("precision", "recall", "f1")]
        return [("accuracy", None), ("auc", None), *by_class]
    by_class = [(metric, of) for of in every for metric in ("precision", "recall", "f1", "auc")]
    return [("accuracy", None), ("auc", None), ("f1", None), *by_class]
