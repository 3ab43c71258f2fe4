"""From a table to an audit, its folder of results and perhaps a model."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peerjax import auditing
from peerjax.auditing import Audit
from peerjax.classifier import PeerClassifier
from peerjax.evidence import Evidence, with_groups
from peerjax.pool.leaks import repeats_as_group
from peerjax.report import shares, wording
from peerjax.report.cleaned import Cleaned
from peerjax.report.content import Content
from peerjax.report.folder import Results, check_model_kept, next_sheet, targets, write_folder
from peerjax.report.summary import Summary
from peerjax.storage import Ledger
from peerjax.storage.outputs import check_writable, claimed
from peerjax.tables import Table, counted, listing, looks_like_id, quote
from peerjax.workflow._classes import named_class
from peerjax.workflow._cleaned import cleaned_table
from peerjax.workflow._echoes import Echoes, consensus_columns, known_echoes, left_out
from peerjax.workflow._features import Features, choose_features, detect_id, shown_beside
from peerjax.workflow._given import Given, label_names, positive_class, read_given
from peerjax.workflow._ledger import Marked, Relabelled, from_folder, take_over, with_sheet
from peerjax.workflow._marks import marked
from peerjax.workflow._options import Options, UsageError
from peerjax.workflow._predict import metadata
from peerjax.workflow._predictions import model_columns, probabilities
from peerjax.workflow._reading import announce, declared_roles, read, title
from peerjax.workflow._rounds import answer_files, asked_columns, cells_of, notes_as_data
from peerjax.workflow._stated import groups_to_report


class Audited(NamedTuple):
    """`summary` is that of `summary.json`."""

    found: Audit
    summary: Summary
    folder: Path
    shares: pd.DataFrame


class _Job(NamedTuple):
    """A table, split up for `pj.audit`. `model` has the settings."""

    table: Table
    evidence: Evidence
    relabelled: Relabelled
    features: Features
    probabilities: Any
    weights: np.ndarray | None
    model: PeerClassifier
    asked: list[str]
    by: pd.DataFrame | None
    about: Summary
    cleaned: Cleaned


def audit_file(path: str, options: Options, *, keep_model: bool = False) -> Audited:
    """Does what `peerjax audit` does or, with `keep_model`, `peerjax fit`."""
    path, names = str(path), label_names(options, str(path))
    with claimed(options.folder("run")) as folder:
        answers = answer_files(options, folder)
        planned = targets(
            folder, sheet=options.recheck > 0, model=keep_model, label_studio=options.label_studio
        )
        _refuse_blank(planned.get("sheet"), answers)
        check_writable(list(planned.values()), options.overwrite, [path, *answers])
        if not keep_model:
            check_model_kept(folder)
        job = _prepare(options, path, names, folder, keep_model)
        fresh = _ledger(options, job, path, folder, keep_model)
        evidence, ledger = take_over(job.evidence, job.relabelled, fresh, answers, folder, options)
        job = job._replace(evidence=evidence)
        _introduce(options, job)
        found = _audit(options, job, keep_model)
        notes = [*job.table.notes, *found.evidence.notes, *getattr(job.model, "notes_", [])]
        goal = options.goal or auditing.next_goal(found)
        drawn = next_sheet(found, options.recheck, options.seed, goal)
        results = Results(
            found=found,
            content=Content.of(found, cells_of(job.table, found.evidence.index), job.asked),
            cleaned=job.cleaned,
            shares=shares.table(found, job.by),
            drawn=drawn,
            goal=goal,
            about=job.about | {"command": "fit" if keep_model else "audit", "notes": notes},
            inputs=[path, *answers],
            label_studio=options.label_studio,
            model=job.model if keep_model else None,
            ledger=with_sheet(ledger, found.evidence, drawn),
        )
        # While the model trained, someone may have answered the last sheet or opened a file.
        summary = write_folder(results, folder, options.overwrite)
    return Audited(found, summary, folder, results.shares)


def _ledger(options: Options, job: _Job, path: str, folder: Path, keep_model: bool) -> Marked:
    frame, labels = job.features.frame, job.about["label_columns"]
    images = frame[job.features.settings.get("image_columns", [])]
    others = [name for name in job.table.names if name not in (*labels, job.features.id_column)]
    # Where each line is a vote, its own cells are not the item's. With no cells, votes stand in.
    cells = list(frame) if job.about["annotator_column"] else [*others, *images]
    fresh = Ledger(
        project="",
        table=[] if path == "-" else [from_folder(path, folder), str(Path(path).resolve())],
        settings=options.settings() | {"keep_model": keep_model},
        labels=labels,
        cells=cells or labels * (len(labels) > 1),
        content=list(frame),
        marks=np.empty(0),
        lines=[],
        drawn={},
        answered=[],
        files={},
    )
    return functools.partial(marked, fresh, job.table, job.evidence, images)


def _refuse_blank(sheet: Path | None, answers: list[str]) -> None:
    """The next sheet would never take the place of an answered one, so this one is blank."""
    if sheet and sheet.exists() and any(sheet.samefile(path) for path in answers):
        raise ValueError(
            f"{sheet} holds no answers yet. If you used {sheet.stem}.html, name the file "
            "that it saved, which is among your browser's downloads."
        )


def _prepare(options: Options, path: str, names: list[str], folder: Path, keep_model: bool) -> _Job:
    table, label_columns, roles = _read(options, path, names)
    given = read_given(table, options, label_columns, roles)
    chances = [
        one
        for own in model_columns(table, options.probabilities, label_columns).values()
        for one in own
    ]
    kin = _echoes(table, given, [*label_columns, *filter(None, [roles.get("annotator")])], folder)
    echoes, on_echoes = left_out(table, [*kin.vote_columns, *kin.consensus_columns], options.keep)
    taken = {*roles.values(), given.id_column, *chances, *given.stated.values(), *echoes}
    frame = table.frame.drop(columns=[name for name in table.frame if name in taken])
    frame = frame if len(given.rows) == len(frame) else frame.loc[given.rows]
    if chances:
        id_column = given.id_column or detect_id(frame)
        features = Features(shown_beside(table, frame, id_column), id_column, [], {})
    else:
        features = choose_features(
            options, table, frame, given.id_column, are_spare=given.votes is not None
        )
    if keep_model and features.frame.columns.empty:
        raise ValueError(
            f"{table.source}: it has no column to learn from besides {listing(table.names)}; "
            "add features, or check the --separator."
        )
    rows = features.frame.index
    groups, notes = _groups(options, table, rows, roles.get("group"), features.id_column)
    given = given._replace(notes=[*given.notes, *on_echoes, *features.notes, *notes])

    def evidence_of(said: Given) -> Evidence:
        return with_groups(
            said.evidence(table, options, features.frame, features.id_column), groups
        )

    def relabelled(spelt: pd.Series) -> Evidence:
        if spelt.empty or cleaned.column not in label_columns:
            return evidence
        return evidence_of(given.relabelled(table, spelt, options.match_case))

    evidence = evidence_of(given)
    cleaned = cleaned_table(table, given, label_columns, evidence)
    if cleaned.column not in label_columns:
        kin.consensus_columns.append(cleaned.column)
    model = PeerClassifier(
        criterion=options.criterion or "",
        level=options.level,
        costs=tuple(options.costs) or None,
        positive=positive_class(options, given.labels),
        trusted_label=named_class(options, "trusted_label", given.labels),
        random_state=options.seed,
        **features.settings,
    )
    return _Job(
        table=table,
        evidence=evidence,
        relabelled=relabelled,
        features=features,
        probabilities=probabilities(table, given.labels, rows, chances) if chances else None,
        weights=_weights(table, roles.get("weight"), rows),
        model=model,
        asked=asked_columns(options, table, label_columns),
        by=groups_to_report(table, options, rows),
        about={
            "file": title(table),
            "detected": table.description,
            "label_column": label_columns[0],
            "label_columns": label_columns,
            "annotator_column": roles.get("annotator"),
            **kin._asdict(),
            "id_column": features.id_column,
            "positive": _as_in_summary(given, model.positive),
            "criterion": options.criterion,
            "level": options.level if options.criterion == "neyman_pearson" else None,
            "costs": options.costs or None,
            "trusted_label": options.trusted_label,
            "seed": options.seed,
        },
        cleaned=cleaned,
    )


def _echoes(table: Table, given: Given, said: list[str], folder: Path) -> Echoes:
    """`said` has the columns of the labels or votes, and that of the annotators."""
    if given.votes is not None:
        return Echoes(said, consensus_columns(table, given.labels, folder))
    known = known_echoes(table, folder)
    return known if said[0] in known.consensus_columns else Echoes([], [])


def _as_in_summary(given: Given, value: Any) -> Any:
    names, values = given.labels.names, given.labels.values.tolist()
    return value if value is None or names == list(map(str, values)) else names[values.index(value)]


def _introduce(options: Options, job: _Job) -> None:
    announce(options, job.table)
    options.note(job.evidence.notes)
    labels, voters = job.evidence.given, job.evidence.voters
    counts = np.bincount(labels.codes if voters is None else voters.votes.label)
    classes = wording.classes(job.evidence.spell(labels.classes), counts)
    kind = "Label" if voters is None else "Votes in"
    options.tell(f"{kind} {listing(job.about['label_columns'])}: {classes}.")
    if (positive := job.about["positive"]) is not None:
        options.tell(f"The positive class is {quote(positive)}.")


def _audit(options: Options, job: _Job, keep_model: bool) -> Audit:
    frame, evidence, model = job.features.frame, job.evidence, job.model
    with notes_as_data():
        if job.probabilities is not None or frame.columns.empty:
            shown = None if frame.columns.empty else frame
            found = auditing.audit(evidence, shown, probabilities=job.probabilities, model=model)
        else:
            options.tell(f"Training on {counted(len(evidence.labelled), 'row')}...")
            found = model.fit(frame, evidence, sample_weight=job.weights).audit_
    options.note([*found.evidence.notes[len(evidence.notes) :], *getattr(model, "notes_", [])])
    if keep_model:
        if not model.encoder_.columns:
            cause = " ".join(model.notes_[:2])
            raise ValueError(f"{job.table.source}: no column is left to learn from. {cause}")
        model.metadata_ = metadata(
            job.table, job.features, model.encoder_, evidence.spell(model.classes_)
        )
    return found


def _read(options: Options, path: str, names: list[str]) -> tuple[Table, list[str], dict[str, str]]:
    """The table, its label columns, and the column for each other role that an option names."""
    label, others = next(iter(names), None), names[1:]
    roles = {
        role: name for role in ("id", "group", "annotator") if (name := getattr(options, role))
    }
    table = read(options, path, label=label, aside=[*others, *roles.values(), *options.ignore])
    if (label := table.schema["label"]) is None:
        raise UsageError("--label=COLUMN is required")
    label_columns = list(dict.fromkeys(map(table.find, [label, *others])))
    roles = {role: table.find(name) for role, name in roles.items()}
    roles = declared_roles(table, options, [*label_columns, *roles.values()], not others) | roles
    if options.weight:
        roles["weight"] = table.find(options.weight)
    for role, name in roles.items():
        if name in label_columns:
            raise UsageError(f"--label and --{role} both name the column {quote(name)}")
    if "annotator" in roles and label_columns[1:]:
        raise UsageError("with --annotator, --label names the one column that holds the votes")
    return table, label_columns, roles


def _weights(table: Table, name: str | None, rows: pd.Index) -> np.ndarray | None:
    if name is None:
        return None if table.weights is None else table.weights.loc[rows].to_numpy()
    if name not in table.frame:
        raise UsageError(f"--weight names the column {quote(name)}, which has another role")
    column = table.frame[name].loc[rows]
    weights = column.to_numpy() if column.dtype.kind == "f" else np.full(len(column), np.nan)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        line = column.index[bad.argmax()]
        raise ValueError(
            f"{table.source}: the weight on {column.index.name} {line} is "
            f"{quote(table.written(name)[line])}; column {quote(name)} needs numbers from 0 up."
        )
    return weights


def _groups(
    options: Options, table: Table, rows: pd.Index, named: str | None, id_column: str | None
) -> tuple[pd.Series | None, list[str]]:
    """The column that is `named`, or else an id that repeats. A blank is a group of its own."""
    ignored = filter(looks_like_id, map(table.find, options.ignore))
    for name in [named] if named else filter(None, [id_column, *ignored]):
        ids = table.written(name).loc[rows].replace("", None)
        if named or repeats_as_group(ids):
            note = f"Rows that share a value of {quote(name)} are held out together."
            return ids.str.casefold(), [note] * (not named)
    return None, []
