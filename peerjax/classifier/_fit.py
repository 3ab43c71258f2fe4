"""One fit, from a frame and its labels to the fitted record."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from peerjax.classifier import _cautions, _inputs
from peerjax.classifier._checked import FirstFit, with_checks
from peerjax.classifier._decide import decide
from peerjax.classifier._leaks import REASON, find_groups, find_leaks
from peerjax.classifier._learn import STEPS, Learned, Learner
from peerjax.classifier._likeness import near_copies, similar_rows
from peerjax.classifier._votes import GivenVotes, as_votes
from peerjax.features import Encoded, Encoder, Settings, as_names, sort_columns
from peerjax.inference import ClassNoise, Labels, count_patterns, evaluate, label_issues, posterior
from peerjax.inference.checks import Checks, read_checks
from peerjax.pool import Pool, blas_threads, draw_sample, find_copies, join_groups
from peerjax.storage import Fitted
from peerjax.tables import listing

_BAR = "{desc:<22}{bar:20} {elapsed}"


def fit(
    settings: Any,
    frame: pd.DataFrame,
    y: Any,
    sample_weight: Any,
    groups: Any,
    checked: Any,
    annotator: Any,
) -> Fitted:
    """`settings` has the parameters of `PeerClassifier`."""
    votes = as_votes(y, frame, annotator)
    labels = _inputs.as_labels(y, frame.index) if votes is None else votes.labels
    checks = None
    if checked is not None:
        checks = read_checks(checked, frame.index, labels.classes, labels.codes)
    rng = np.random.default_rng(check_random_state(settings.random_state).randint(2**31))
    first = first_fit(settings, frame, labels, sample_weight, groups, rng, votes, checks)
    fitted = first.fitted if checks is None else with_checks(first, checks, rng)
    if votes is None:
        _cautions.warn_of_status(fitted.status, fitted.basis)
    else:
        votes.warn(fitted)
    if notes := fitted.encoder.notes:
        more = f" See notes_ for {len(notes) - 1} more." if notes[1:] else ""
        _cautions.caution(notes[0] + more, UserWarning)
    return similar_rows(fitted, first.features)


def first_fit(
    settings: Any,
    frame: pd.DataFrame,
    labels: Labels,
    sample_weight: Any,
    groups: Any,
    rng: np.random.Generator,
    votes: GivenVotes | None = None,
    checks: Checks | None = None,
) -> FirstFit:
    """The fit without checks. `checks` only keep their rows in the pool, and rate annotators."""
    aim = _inputs.as_aim(settings, labels.classes if checks is None else checks.classes)
    estimators = _inputs.as_estimators(settings.estimators)
    weights = _inputs.as_weights(sample_weight, frame.index)
    groups = None if groups is None else _inputs.as_groups(groups, len(frame))
    known = _inputs.as_known(
        labels.classes, settings.transition_matrix, settings.prior, settings.trusted_label
    )
    if votes is not None:
        groups, known = votes.grouped(groups), votes.known(known)
    encoder, features, groups, copies = _safe_features(settings, frame, labels, groups)
    weights = np.where(features.unreadable, 0, weights)
    keep = None if checks is None else checks.rows
    rows, sample = draw_sample(features, labels.codes, weights, groups, rng, copies, keep=keep)

    bar = tqdm(total=STEPS + 1, disable=not settings.verbose, leave=False, bar_format=_BAR)
    with bar, blas_threads(sample):

        def report(step: str) -> None:
            bar.update()
            bar.set_description_str(f"Fitting {step}")

        pool = Pool(sample, rng, estimators, report)
        learner = Learner(pool, known, count_patterns(features.dense), report)
        weigh = None if votes is None else functools.partial(votes.likelihood, rows)
        learned = learner.learn(weigh)
        seen = labels._replace(codes=sample.labels[sample.distinct])
        if (
            tested := _cautions.tested_trust(learned.scores[sample.distinct], seen, known)
        ) is not known:
            known = tested
            learner = Learner(pool, known, count_patterns(features.dense))
            learned = learner.learn(weigh)
        plain = learner.learn_plain(learned.noise)
        clean, audited = _for_all_rows(learned, features, rows, learned.held_out, learned.for_audit)

    noise, evidence, voted, record = learned.noise, sample.distinct, None, None
    if votes is not None:
        voted, noise, record = votes.weigh(audited, noise, checks)
    class_weights, stand_in = decide(aim, learned, evidence)
    plain_stand_in = decide(aim, plain, evidence)[1]
    predictions = {
        "peerjax": (learned.held_out[evidence] * stand_in).argmax(axis=1),
        "plain": (plain.held_out[evidence] * plain_stand_in).argmax(axis=1),
    }
    plain_chances = plain.held_out
    if checks is not None:  # Only checks score the rows that a large table left out of the pool.
        (plain_chances,) = _for_all_rows(plain, features, rows, plain_chances)
    plain_labels = (plain_chances * plain_stand_in).argmax(axis=1)
    del plain, plain_chances
    likelihood = ClassNoise(noise.transition).likelihood(labels.codes) if voted is None else voted
    prior = np.average(posterior(clean, likelihood), 0, weights)

    _cautions.warn_of_rare_classes(labels)
    fitted = Fitted(
        column_names=[str(name) for name in frame.columns],
        has_names=all(isinstance(name, str) for name in frame.columns),
        encoder=encoder,
        posterior=learned.posterior,
        class_weights=class_weights,
        classes=labels.classes,
        status=noise.status,
        transition_matrix=noise.transition,
        transition_lower=noise.lower,
        transition_upper=noise.upper,
        wrong_share=noise.wrong_share,
        class_prior=prior if known.prior is None else known.prior,
        label_issues=label_issues(audited, labels, noise, frame.index, voted),
        evaluation=evaluate(predictions, learned.held_out[evidence], seen, noise),
        oof_proba=clean,
        pool_weights=learned.weights,
        near_copies=near_copies(copies, labels, frame.index),
        votes=record,
    )
    return FirstFit(fitted, pool, features, rows, audited, likelihood, plain_labels, aim.weights)


def _safe_features(
    settings: Any, frame: pd.DataFrame, labels: Labels, groups: np.ndarray | None
) -> tuple[Encoder, Encoded, np.ndarray | None, np.ndarray]:
    """The encoding without the columns that leak, and the rows' groups and copies."""
    chosen = Settings(
        **{field.name: getattr(settings, field.name) for field in dataclasses.fields(Settings)}
    )
    columns, kept = sort_columns(frame, chosen), as_names(settings.keep_columns)
    if unknown := [name for name in kept if name not in columns.table]:
        raise ValueError(f"keep_columns names {listing(unknown)}, which X lacks.")
    grouping = find_groups(columns, labels) if groups is None else None
    if grouping is not None:
        groups = _inputs.as_groups(grouping, len(frame))
    encoder, features = Encoder.of_columns(columns, chosen)
    copies = find_copies(features, labels.codes)
    together = copies if groups is None else join_groups(groups, copies)
    if (leaks := find_leaks(columns, chosen, kept, labels, together)).columns:
        if groups is None and (grouping := leaks.groups) is not None:
            groups = _inputs.as_groups(grouping, len(frame))
        encoder, features = Encoder.of_columns(columns.without(leaks.columns, REASON), chosen)
        copies = find_copies(features, labels.codes)
    if grouping is not None:
        encoder.notes.append(f"Rows that share a value of {grouping.name!r} are held out together.")
    return encoder, features, groups, copies


def _for_all_rows(
    learned: Learned, features: Any, rows: np.ndarray, *held_out: np.ndarray
) -> list[np.ndarray]:
    """Extends chances of the sample's `rows` by the model's own for the rows that it never saw."""
    unseen = np.setdiff1d(np.arange(len(features)), rows, assume_unique=True)
    if not len(unseen):
        return list(held_out)
    order, predicted = np.argsort(np.r_[rows, unseen]), learned.posterior(features[unseen])
    return [np.concatenate([chances, predicted])[order] for chances in held_out]
