"""The work of `peerjax aggregate`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import peerjax
from peerjax.classifier import Consensus, row_counters, vote_columns
from peerjax.cli._reading import announce, read
from peerjax.cli._rows import choose_features
from peerjax.cli._terminal import say, say_all
from peerjax.cli._votes import Cast, check_ids, read_votes
from peerjax.files import write_text
from peerjax.report import annotators
from peerjax.storage.outputs import check_writable, written_together
from peerjax.tables import (
    Labels,
    Table,
    listing,
    looks_like_id,
    quote,
    schema_of,
    write_csv,
)

_FILES = ("consensus.csv", "annotators.csv", "annotators.html")
_ANSWER = "checked_label"


def aggregate_file(values: flags.FlagValues, path: str) -> None:
    targets = [Path(values.out).expanduser() / name for name in _FILES]
    inputs = [name for name in (path, values.features, values.checked) if name]
    check_writable(targets, values.overwrite, inputs)
    named = [name for name in (*values.label, values.annotator, values.id) if name]
    if not values.features:
        named += values.ignore
    table = _read_cells(values, path, named)
    cast, ids = _find_votes(table, values)
    say_all("Note", cast.notes)
    votes = cast.votes.assign(
        item=ids.loc[cast.votes["item"]].to_numpy(),
        label=cast.votes["label"].cat.rename_categories(cast.labels.names),
    )
    # Items that nobody voted on are kept, as rows with no label.
    silent = ids[~ids.isin(votes["item"]) & (ids != "")].unique()
    if len(silent):
        votes = pd.concat([votes, pd.DataFrame({"item": silent})], ignore_index=True)
    votes = votes.astype({"label": "category"})
    features, settings = _read_features(values, str(ids.name)) if values.features else (None, {})
    checked = _read_checked(values, str(ids.name), cast.labels) if values.checked else None

    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", peerjax.NoiseWarning)
        model = peerjax.PeerClassifier(**settings, verbose=sys.stderr.isatty())
        found = peerjax.aggregate(votes, features, checked=checked, model=model)
    notes = [str(one.message) for one in raised if issubclass(one.category, UserWarning)]
    say_all("Note", notes)
    in_order = pd.Index(ids.unique()).append(found.labels.index).unique()
    items = found.labels.loc[in_order[in_order.isin(found.labels.index)]]
    crowd = annotators.section(
        found.annotators,
        found.pair_agreement,
        items,
        votes.astype({"label": object}),
        id_name=str(ids.name),
        notes=notes,
    )
    page = annotators.render(crowd, Path(table.source).name.encode(errors="replace").decode())
    with written_together(targets) as (consensus_file, annotator_file, report):
        write_csv(consensus_file, _with_ids(items, str(ids.name)))
        write_csv(annotator_file, _by_accuracy(found))
        write_text(report, page)
    say()
    for sentence in annotators.sentences(crowd):
        say(sentence)
    say()
    say(f"Wrote {', '.join(_FILES[:-1])} and {_FILES[-1]} to {targets[0].parent}")


def _read_cells(values: flags.FlagValues, path: str, named: list[str]) -> Table:
    """Converts no column, so that a column of timestamps, say, cannot stop the command."""
    table = read(values, path, aside=named, like=schema_of([], {}, True))
    announce(table)
    return table


def _find_votes(table: Table, values: flags.FlagValues) -> tuple[Cast, pd.Series]:
    """The votes, and each row's item: its id, or else its line."""
    columns = [table.find(name) for name in values.label]
    ignored = [] if values.features else list(map(table.find, values.ignore))
    counters = row_counters(table.excerpt(table.names[:2], table.frame.index))
    free = [name for name in table.names if name not in (*columns, *ignored, *counters)]
    known = vote_columns(free)
    annotator = table.find(values.annotator) if values.annotator else None
    annotator = annotator or (known.get("annotator") if len(columns) < 2 else None)
    like_ids = [name for name in free if looks_like_id(name) and name != annotator]
    id_column = table.find(values.id) if values.id else known.get("item")
    id_column = id_column or (like_ids[0] if len(like_ids) == 1 else None)
    if annotator is None:
        id_column = id_column or next((name for name in counters if name not in columns), None)
        columns = columns or [name for name in free if name != id_column]
        if not columns:
            raise ValueError(f"{table.source}: it has no column of votes; check the --separator.")
        say(f"Taking each of {listing(columns, 8)} as an annotator.")
    else:
        columns = columns or [known[role] for role in ("label",) if role in known]
        if not columns or id_column is None:
            raise ValueError(
                f"{table.source}: {quote(annotator)} names the annotators, but which of "
                f"{listing(table.names, 12)} holds the {'item' if columns else 'vote'}s? Pass "
                f"--{'id' if columns else 'label'}=COLUMN."
            )
    roles = [name for name in (*columns, annotator, id_column) if name]
    if len(set(roles)) < len(roles):
        raise flags.Error(f"--label, --annotator and --id name a column twice: {listing(roles, 9)}")

    cast = read_votes(table, values, columns, annotator, id_column)
    if (ids := cast.ids) is None:
        if values.features or values.checked:
            raise ValueError(f"{table.source}: name the items with --id, to match the other table.")
        return cast, table.frame.index.to_series()
    check_ids(table, ids if annotator is None else ids[cast.labels.codes >= 0], unique=True)
    return cast, ids


def _read_features(values: flags.FlagValues, id_name: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The features by item, and the classifier's settings for them."""
    table = read(values, values.features, aside=[id_name, *values.ignore])
    announce(table)
    ids = table.written(id_name)
    check_ids(table, ids, unique=True)
    chosen = choose_features(values, table, table.frame, id_name)
    say_all("Note", chosen.notes)
    say(f"Learning from {listing(chosen.frame.columns, 8)}...")
    return chosen.frame.set_axis(ids.loc[chosen.frame.index].to_numpy()), chosen.settings


def _read_checked(values: flags.FlagValues, id_name: str, labels: Labels) -> pd.Series:
    table = _read_cells(values, values.checked, [id_name, _ANSWER])
    answers = table.written(_ANSWER)
    answers = answers[answers != ""]
    codes = {answer: labels.find(answer) for answer in answers.unique()}
    if unknown := [answer for answer, code in codes.items() if code is None]:
        raise ValueError(
            f"{table.source}: the {_ANSWER} {quote(unknown[0])} on {answers.index.name} "
            f"{(answers == unknown[0]).idxmax()} is not one of {listing(labels.names, 12)}."
        )
    spelt = np.array(labels.names, object)[answers.map(codes).to_numpy(int)]
    return pd.Series(spelt, table.written(id_name).loc[answers.index].to_numpy())


def _with_ids(items: pd.DataFrame, id_name: str) -> pd.DataFrame:
    return items.rename_axis(f"{id_name}_id" if id_name in items else id_name).reset_index()


def _by_accuracy(found: Consensus) -> pd.DataFrame:
    return found.annotators.sort_values("accuracy", kind="stable").reset_index()
