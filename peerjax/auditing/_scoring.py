"""Any model's scores against the true labels, by one estimator for the audit's own and others."""

from collections.abc import Mapping

import pandas as pd

from peerjax.evidence import Evidence
from peerjax.inference import Labels, Noise, Scores
from peerjax.inference.checks import Survey
from peerjax.inference.evaluation import Prediction, Wanted, assumed_scores, measured_scores


def score_models(
    models: Mapping[str, Prediction],
    evidence: Evidence,
    scores: Scores,
    noise: Noise,
    survey: Survey | None,
) -> pd.DataFrame:
    """What `Audit.evaluate` returns, for predictions of every row in the checks' classes."""
    checks = evidence.checks
    models = {name: one.take(evidence.labelled) for name, one in models.items()}
    classes = range(len(checks.classes))
    # Of two classes, one AUC says it all.
    whole = ("accuracy", "auc", "f1")[: 2 + (len(classes) > 2)]
    each = ("precision", "recall", "f1", "auc")[: 3 + (len(classes) > 2)]
    wanted = [*((one, None) for one in whole), *((one, of) for of in classes for one in each)]
    table = _table(models, wanted, evidence, scores, noise, survey, compare=True)
    return table.assign(basis="assumed" if survey is None else "checked")


def own_scores(
    evidence: Evidence, scores: Scores, noise: Noise, survey: Survey | None
) -> pd.DataFrame | None:
    """Every model's accuracy and errors, and then every model's precisions and recalls."""
    checks = evidence.checks
    rows = scores.counting if survey is None else slice(None)
    models = {
        name: Prediction(codes).among(checks)
        for name, codes in scores.predictions.items()
        if codes[rows].min() >= 0
    }
    if not models:
        return None
    each = [(metric, of) for of in range(len(checks.classes)) for metric in ("precision", "recall")]
    wanted, refit = [("accuracy", None), *each], scores.refit
    if refit is not None:
        models["peerjax"] = Prediction(checks.codes_of(refit.classes)[refit.predicted])
    if refit is None or survey is None:
        table = _table(models, wanted, evidence, scores, noise, survey)
    else:
        # The checked rows score fits that lack a fold of the checks. With the refit's own guess,
        # they only correct its view of itself, and so the last fold's gain is not lost.
        own = Survey(checks, checks.widened(refit.guess, refit.classes), evidence.groups)
        table = pd.concat(
            measured_scores(
                {name: model}, wanted, own if name == "peerjax" else survey, compare=False
            )
            for name, model in models.items()
        )
    parts = dict(list(table.groupby(["model", "metric"])))
    for name in models:
        found = parts[name, "recall"]
        ends = {"lower": 1 - found["upper"], "upper": 1 - found["lower"]}
        parts[name, "error"] = found.assign(
            metric="error", **1 - found[["noisy", "estimate"]], **ends
        )
    pairs = (("accuracy", "error"), ("precision", "recall"))
    ordered = [parts[name, metric] for pair in pairs for name in models for metric in pair]
    return pd.concat(ordered, ignore_index=True)


def first_accuracy(evidence: Evidence, scores: Scores, survey: Survey | None) -> list[float] | None:
    """The measured accuracy of the model before its refit, which shows what the checks added."""
    if survey is None or scores.refit is None:
        return None
    model = {"first": Prediction(scores.predictions["peerjax"]).among(evidence.checks)}
    found = measured_scores(model, [("accuracy", None)], survey, compare=False)
    return found[["estimate", "lower", "upper"]].iloc[0].tolist()


def _table(
    models: Mapping[str, Prediction],
    wanted: Wanted,
    evidence: Evidence,
    scores: Scores,
    noise: Noise,
    survey: Survey | None,
    compare: bool = False,
) -> pd.DataFrame:
    if survey is not None:
        return measured_scores(models, wanted, survey, compare=compare)
    rows, checks = scores.counting, evidence.checks
    models = {name: one.take(rows) for name, one in models.items()}
    related = None if evidence.groups is None else evidence.groups[rows]
    labels = Labels(checks.classes, checks.given[rows])
    return assumed_scores(models, wanted, labels, noise, related, compare=compare)
