"""`peerjax fit`: from a table to a model, a list of rows to recheck and a report."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import peerjax
from peerjax.cli._reading import announce, define_reading_flags, say, say_all
from peerjax.cli._rows import row_names
from peerjax.cli._training import Training, prepare
from peerjax.criteria import CRITERIA
from peerjax.files import write_json, write_text
from peerjax.report import wording
from peerjax.report.page import render
from peerjax.report.summary import summarize
from peerjax.storage.outputs import check_writable, written_together
from peerjax.tables import counted, quote, write_csv

USAGE = "peerjax fit TABLE --label=COLUMN [--out=DIR]   (CSV, xlsx, Parquet, npz, or - for stdin)"
EXAMPLE = "peerjax fit data.csv --label=diagnosis --out=run"
ARGUMENTS = ("TABLE",)
MODEL_FILE = "model.npz"
METADATA_VERSION = 1

_FILES = ("report.html", "label_issues.csv", "summary.json", MODEL_FILE)


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("label", None, "Column with the labels, by name or position.", values)
    flags.DEFINE_string("out", "run", "Folder for the results.", values)
    flags.DEFINE_bool("overwrite", False, "Replace earlier results.", values)
    flags.DEFINE_string("id", None, "Column that names the rows; detected if omitted.", values)
    flags.DEFINE_string("group", None, "Column whose rows are held out together.", values)
    flags.DEFINE_string("weight", None, "Column with a weight for each row.", values)
    flags.DEFINE_list("ignore", [], "Columns to leave out, separated by commas.", values)
    flags.DEFINE_enum("criterion", "accuracy", CRITERIA, "The aim.", values)
    flags.DEFINE_float(
        "level", 0.05, "Error allowed on the first class by neyman_pearson.", flag_values=values
    )
    flags.DEFINE_string("trusted_label", None, "A label that is never wrong.", values)
    flags.DEFINE_list("missing_label", [], "Labels that mean no label: NA,None,...", values)
    flags.DEFINE_integer("seed", 0, "Seed of the folds and models.", 0, 2**31 - 1, values)
    define_reading_flags(values)


def run(values: flags.FlagValues, path: str) -> None:
    if not values.label:
        raise flags.Error("--label=COLUMN is required")
    if not 0 < values.level < 1:
        raise flags.Error(f"--level must lie between 0 and 1, found {values.level}")
    targets = [Path(values.out).expanduser() / name for name in _FILES]
    check_writable(targets, values.overwrite, [path])
    training = prepare(values, path)
    announce(training.table)
    say_all("Note", training.notes)
    counts = np.bincount(training.codes)
    say(f"Label {quote(training.label_column)}: {wording.classes(training.labels.names, counts)}.")

    model, cautions = _train(training, values)
    say_all("Note", model.notes_)
    summary = _summary(model, training, values, cautions)
    issues = _issues(model, training)
    page = render(summary, issues, training.codes, model)
    check_writable(targets, values.overwrite, [path])
    with written_together(targets) as (report, issue_list, summary_file, model_file):
        write_text(report, page)
        write_csv(issue_list, issues)
        write_json(summary_file, summary)
        peerjax.save(model, model_file)
    _print(summary, targets)


def _train(training: Training, values: flags.FlagValues) -> tuple[Any, list[str]]:
    """The fitted model, ready to save, and the warnings that it raised."""
    classes = training.labels.values
    model = peerjax.PeerClassifier(
        criterion=values.criterion,
        level=values.level,
        trusted_label=None if training.trusted is None else classes.tolist()[training.trusted],
        random_state=values.seed,
        verbose=sys.stderr.isatty(),
    )
    say(f"Training on {counted(len(training.codes), 'row')}...")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", peerjax.NoiseWarning)
        model.fit(
            training.features,
            classes[training.codes],
            sample_weight=training.weights,
            groups=training.groups,
        )
    if not (used := model.encoder_.columns):
        raise ValueError(
            f"{training.table.source}: no column is left to learn from. "
            + " ".join(model.notes_[:2])
        )
    model.metadata_ = {
        "version": METADATA_VERSION,
        "table": training.schema(used),
        "id_column": training.id_column,
        "class_names": training.labels.names,
    }
    return model, [str(one.message) for one in raised if one.category is peerjax.NoiseWarning]


def _summary(
    model: Any, training: Training, values: flags.FlagValues, cautions: list[str]
) -> dict[str, Any]:
    table = training.table
    return summarize(model, training.labels.names, training.codes) | {
        "file": Path(table.source).name.encode(errors="replace").decode(),
        "detected": table.description,
        "label_column": training.label_column,
        "id_column": training.id_column,
        "features": list(model.metadata_["table"]["columns"]),
        "rows_without_label": len(table.frame) - len(training.codes),
        "criterion": values.criterion,
        "level": values.level if values.criterion == "neyman_pearson" else None,
        "trusted_label": values.trusted_label,
        "seed": values.seed,
        "notes": [*table.notes, *training.notes, *model.notes_],
        "warnings": cautions,
    }


def _issues(model: Any, training: Training) -> pd.DataFrame:
    """The audit in the file's own ids and spellings, worst first."""
    issues = model.label_issues_.copy()
    names = np.array(training.labels.names, dtype=object)
    for column in ("given_label", "suggested_label"):
        issues[column] = names[pd.Index(model.classes_).get_indexer(issues[column])]
    ids = row_names(training.table, training.id_column, issues.columns).loc[issues.index]
    issues.insert(0, ids.name, ids)
    if not ids.is_unique or (ids == "").any():
        issues.insert(issues.shape[1], issues.index.name, issues.index, allow_duplicates=True)
    return issues.iloc[np.lexsort((-issues["p_wrong"], ~issues["flagged"]))]


def _print(summary: dict[str, Any], targets: list[Path]) -> None:
    say_all("Warning", summary["warnings"], sys.stderr)
    say()
    say(wording.noise(summary))
    for line in wording.class_noise(summary, most=6):
        say(f"  {line}")
    say(wording.recheck(summary))
    if summary["status"] != "no_signal":
        say(wording.comparison(summary))
    say()
    say(f"Wrote {', '.join(_FILES[1:])} and {_FILES[0]} to {targets[0].parent}")
