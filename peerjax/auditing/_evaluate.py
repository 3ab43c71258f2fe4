"""`pj.evaluate` and its sheet: an audit of a test set, by the very models that are scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from peerjax.auditing._assume import assume
from peerjax.auditing._audit import Audit
from peerjax.auditing._notes import OVERLAP, warn
from peerjax.auditing._scoring import score_models
from peerjax.auditing._sheets import draw
from peerjax.auditing._sources import audit_scores, scores_of_models
from peerjax.evidence import Evidence, as_known, as_predictions, gather_rows, with_answers
from peerjax.inference.evaluation import Prediction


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
    evidence = _evidence(labels, checked, checked_at_random)
    found, models = audit_models(
        evidence, predictions, positive, threshold, trusted_label, transition_matrix
    )
    warn(about_scores(found))
    return evaluate_models(found, models)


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
    found, models = audit_models(_evidence(labels, checked), predictions, positive, threshold)
    drawn = sheet_for_models(found, models, n, random_state)
    return drawn.set_axis(found.evidence.index[drawn.index])


def audit_models(
    evidence: Evidence,
    predictions: Any,
    positive: Any,
    threshold: float | None,
    trusted_label: Any = None,
    transition: Any = None,
) -> tuple[Audit, dict[str, Prediction]]:
    models = as_predictions(predictions, evidence, positive, threshold)
    known = as_known(evidence.labels.classes, transition, None, trusted_label)
    own = {name: model.within_labels(evidence.checks) for name, model in models.items()}
    return audit_scores(evidence, scores_of_models(own, evidence, known)), models


def about_scores(found: Audit) -> list[str]:
    """Its notes, but for the one on overlap, which is about flags and is in the ranges."""
    return [note for note in found.notes if note != OVERLAP]


def evaluate_on(found: Audit, predictions: Any, positive: Any, threshold: float | None) -> Any:
    return evaluate_models(found, as_predictions(predictions, found.evidence, positive, threshold))


def evaluate_models(found: Audit, models: Mapping[str, Prediction]) -> pd.DataFrame:
    evidence, scores = found.evidence, found.scores
    assumed = assume(evidence, scores)
    return score_models(models, evidence, scores, assumed.noise, assumed.survey(evidence, scores))


def sheet_for_models(
    found: Audit, models: Mapping[str, Prediction], n: int, random_state: Any
) -> pd.DataFrame:
    """By position. A row on which a model and the label differ decides who is right."""
    checks, given = found.evidence.checks, found.evidence.labels.codes
    differ = [model.within_labels(checks).codes != given for model in models.values()]
    return draw(found, n, random_state, disputed=np.any(differ, axis=0))


def _evidence(labels: Any, checked: Any, at_random: bool = False) -> Evidence:
    return with_answers(gather_rows(labels)[0], checked, at_random=at_random)
