"""An audit from each source of beliefs: the pool, the user's own model, or nothing at all."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from peerjax.auditing._assume import assume
from peerjax.auditing._audit import Audit
from peerjax.auditing._infer import infer
from peerjax.auditing._notes import warn
from peerjax.evidence import Evidence, chances_of, with_answers
from peerjax.inference import Known, Scores, count_patterns, fit_noise, tested_trust, unknown_noise
from peerjax.inference.evaluation import Prediction
from peerjax.kappa import standard_scores
from peerjax.pool import Described, Predictor, cross_fit, near_copies, refine, similar_rows
from peerjax.storage import FeatureFacts

_SUREST = 1e-4
_NO_SCORES = (
    "Predicted labels alone cannot tell a model's mistakes from those of the labels, so the "
    "estimates put half of the disagreement on each. Read the ranges, or give scores, checked rows "
    "or the noise's matrix."
)


def audit_features(
    evidence: Evidence, table: Described, frame: pd.DataFrame | None
) -> tuple[Audit, Predictor]:
    """`frame` has a row for each of the evidence's, and is only shown."""
    if evidence.groups is None and table.groups is not None:
        groups = np.arange(len(evidence.labelled)) + len(table.groups)
        groups[table.rows] = table.groups
        evidence = dataclasses.replace(evidence, groups=pd.factorize(groups)[0])
    fit = cross_fit(table, evidence)
    assumed = assume(evidence, fit.scores)
    scores, predictor, *_ = refine(fit, evidence, assumed.rows, assumed.chances)
    del fit  # Its kernels are the largest arrays of all.
    findings, chances, advice = infer(evidence, scores, assumed)
    facts = FeatureFacts(
        table.encoder.describe(predictor.column_names),
        table.encoder.notes,
        near_copies(table, evidence),
        similar_rows(table, evidence, advice),
    )
    return Audit(evidence, scores, findings, facts, chances, table, frame), predictor


def audit_scores(evidence: Evidence, scores: Scores, frame: pd.DataFrame | None = None) -> Audit:
    findings, chances, _ = infer(evidence, scores)
    return Audit(evidence, scores, findings, chances=chances, frame=frame)


def audit_again(found: Audit, checked: Any, at_random: bool) -> Audit:
    """With further answers. Only an audit that still has its features is refitted."""
    if found.findings.ratings is not None and found.evidence.voters is None:
        raise ValueError(
            "This model is from a release that did not keep the votes; pass the votes and all "
            "answers to peerjax.audit, or fit again."
        )
    evidence = with_answers(found.evidence, checked, at_random=at_random)
    if found.table is not None:
        return audit_features(evidence, found.table, found.frame)[0]
    findings, chances, _ = infer(evidence, found.scores)
    return dataclasses.replace(found, evidence=evidence, findings=findings, chances=chances)


def scores_of_models(models: Mapping[str, Prediction], evidence: Evidence, known: Known) -> Scores:
    """One belief and one estimate of the noise, from all models, so that they compete evenly."""
    labels, labelled, panel = evidence.given, evidence.labelled, evidence.panel
    classes = len(labels.classes)
    chances = np.mean([chances_of(model, classes) for model in models.values()], axis=0)
    # Chances pile up near 0 and 1, which a link for two classes would take for a gap between them.
    standard = standard_scores(
        logit(chances.clip(_SUREST, 1 - _SUREST)) if classes == 2 else chances
    )
    known = known if panel is None else panel.known(labels.codes, known)
    known, notes = tested_trust(standard[labelled], labels, known)
    fit = fit_noise(standard[labelled], labels.codes, classes, known, count_patterns(chances))
    noise, belief = fit.noise, fit.link(standard)
    is_hard = all(model.scores is None for model in models.values())
    if is_hard and known.transition is None and noise.status != "no_signal":
        halved = (noise.transition + np.eye(classes)) / 2
        noise = dataclasses.replace(noise, transition=halved, overlap=0.0)
        notes += [_NO_SCORES] * (not evidence.checks.is_sample)
    return Scores(
        held_out=belief[labelled],
        noise=noise,
        source="probabilities",
        prior=known.prior,
        unlabelled=belief[evidence.gaps],
        notes=notes,
    )


def scores_of_shares(evidence: Evidence, known: Known) -> Scores:
    codes, classes = evidence.given.codes, len(evidence.labels.classes)
    shares = np.bincount(codes, minlength=classes) / len(codes)
    noise = unknown_noise(codes, classes, known)
    belief = np.tile(shares, (len(codes), 1))
    return Scores(held_out=belief, noise=noise, source="shares", prior=known.prior)


def warned(found: Audit) -> Audit:
    warn(found.notes)
    if found.facts is not None and (notes := found.facts.notes):
        warn([" ".join(notes)], UserWarning)
    return found
