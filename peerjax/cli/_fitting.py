"""The steps of `peerjax fit`: read, train, write and tell."""

import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from absl import flags

import peerjax
from peerjax.cli import _results
from peerjax.cli._reading import announce
from peerjax.cli._sheets import add_stored_answers, check_answers_kept
from peerjax.cli._terminal import say, say_all
from peerjax.cli._training import Training, prepare
from peerjax.cli.fit import METADATA_VERSION
from peerjax.report import wording
from peerjax.storage.outputs import check_writable
from peerjax.tables import counted, listing, quote


def fit_file(values: flags.FlagValues, path: str) -> None:
    def free_targets(with_votes: bool = False, with_sheet: bool = True) -> dict[str, Path]:
        targets = _results.targets(values, with_votes=with_votes, with_sheet=with_sheet)
        _refuse_blank(targets.get("sheet"), values.checked)
        check_writable(list(targets.values()), values.overwrite, [path, *values.checked])
        return targets

    add_stored_answers(values)
    free_targets()
    check_answers_kept(values)
    training = prepare(values, path)
    if with_votes := isinstance(training.given, pd.DataFrame):
        free_targets(with_votes)
    announce(training.table)
    say_all("Note", training.notes)
    given = f"{'Votes in' if with_votes else 'Label'} {listing(training.label_columns)}"
    say(f"{given}: {wording.classes(*training.label_counts())}.")
    if training.positive is not None:
        say(f"The positive class is {quote(training.spell([training.positive])[0])}.")

    model, cautions = _train(training, values)
    say_all("Note", model.notes_)
    results = _results.gather(model, training, values, cautions)
    # While the model trained, someone may have answered the last sheet or opened a file.
    targets = free_targets(with_votes, with_sheet=results.sheet is not None)
    _results.write(results, targets, values.checked)
    _results.tell(results, targets, values.checked)


def _refuse_blank(sheet: Path | None, checked: list[str]) -> None:
    """The next sheet would never take the place of an answered one, so this one is blank."""
    if sheet and sheet.exists() and any(sheet.samefile(path) for path in checked):
        raise ValueError(
            f"{sheet} holds no answers yet. If you used {sheet.stem}.html, give --checked the file "
            "that it saved, which is among your browser's downloads."
        )


def _train(training: Training, values: flags.FlagValues) -> tuple[Any, list[str]]:
    """The fitted model, ready to save, and the warnings that it raised."""
    model = peerjax.PeerClassifier(
        criterion=values.criterion,
        level=values.level,
        costs=tuple(values.costs) or None,
        positive=training.positive,
        trusted_label=training.trusted,
        random_state=values.seed,
        verbose=sys.stderr.isatty(),
        **training.features.settings,
    )
    say(f"Training on {counted(len(training.features.frame), 'row')}...")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", peerjax.NoiseWarning)
        model.fit(
            training.features.frame,
            training.given,
            sample_weight=training.weights,
            groups=training.groups,
            checked=training.checked,
        )
    if not (used := model.encoder_.columns):
        raise ValueError(
            f"{training.table.source}: no column is left to learn from. "
            + " ".join(model.notes_[:2])
        )
    model.metadata_ = {
        "version": METADATA_VERSION,
        "table": training.schema(used),
        "id_column": training.features.id_column,
        "class_names": training.spell(model.classes_).tolist(),
    }
    return model, [str(one.message) for one in raised if one.category is peerjax.NoiseWarning]
