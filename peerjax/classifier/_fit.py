"""One fit, from a frame and its labels to the fitted record."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from peerjax.classifier import _inputs
from peerjax.classifier._audit import warn_of_status
from peerjax.classifier._decide import decide
from peerjax.classifier._learn import STEPS, Learner
from peerjax.features import Encoder
from peerjax.inference import ClassNoise, Labels, evaluate, label_issues, posterior
from peerjax.pool import Pool, draw_sample
from peerjax.storage import Fitted

_BAR = "{desc:<22}{bar:20} {elapsed}"


def fit(
    settings: Any, frame: pd.DataFrame, labels: Labels, sample_weight: Any, groups: Any
) -> Fitted:
    """`settings` has the parameters of `PeerClassifier`."""
    weights = _inputs.as_weights(sample_weight, frame.index)
    groups = None if groups is None else _inputs.as_groups(groups, len(frame))
    known = _inputs.as_known(
        labels.classes, settings.transition_matrix, settings.prior, settings.trusted_label
    )
    rng = np.random.default_rng(check_random_state(settings.random_state).randint(2**31))
    encoder = Encoder.fit(frame)
    features = encoder.transform(frame)
    rows, sample = draw_sample(features, labels.codes, weights, groups, rng)

    with tqdm(total=STEPS + 1, disable=not settings.verbose, leave=False, bar_format=_BAR) as bar:

        def report(step: str) -> None:
            bar.update()
            bar.set_description_str(f"Fitting {step}")

        learner = Learner(Pool(sample, rng, settings.estimators or (), report), known, report)
        learned, plain = learner.learn(), learner.learn_plain()
        del learner
        clean = np.empty((len(frame), sample.classes))
        unseen = np.setdiff1d(np.arange(len(frame)), rows, assume_unique=True)
        clean[rows], clean[unseen] = learned.held_out, learned.posterior(features[unseen])

    noise, evidence = learned.noise, sample.distinct
    decisions, predictions = {}, {}
    for name, model in (("peerjax", learned), ("plain", plain)):
        decisions[name], predictions[name] = decide(
            settings.criterion, settings.level, model, sample.labels, evidence
        )
    seen = labels._replace(codes=sample.labels[evidence])
    soft = posterior(clean, ClassNoise(noise.transition).likelihood(labels.codes))
    audited = clean.copy()
    audited[rows] = learned.for_audit

    _inputs.warn_of_rare_classes(labels)
    _inputs.warn_of_label_copies(frame, encoder.columns, labels)
    warn_of_status(noise)
    if notes := encoder.notes:
        more = f" See notes_ for {len(notes) - 1} more." if notes[1:] else ""
        warnings.warn(notes[0] + more, stacklevel=3)
    return Fitted(
        column_names=[str(name) for name in frame.columns],
        has_names=all(isinstance(name, str) for name in frame.columns),
        encoder=encoder,
        posterior=learned.posterior,
        class_weights=decisions["peerjax"],
        classes=labels.classes,
        status=noise.status,
        transition_matrix=noise.transition,
        transition_lower=noise.lower,
        transition_upper=noise.upper,
        class_prior=np.average(soft, 0, weights) if known.prior is None else known.prior,
        label_issues=label_issues(audited, labels, noise, frame.index),
        evaluation=evaluate(predictions, learned.held_out[evidence], seen, noise, rng),
        oof_proba=clean,
        pool_weights=learned.weights,
    )
